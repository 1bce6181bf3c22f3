"""The ci-eval program."""

import gc

from ci_eval.worker.leaving import leave


def main() -> None:
    # Modules, and the records that a run builds, live to its end. Looking through them for garbage is wasted time.
    gc.set_threshold(200_000, 20, 100)
    from ci_eval import cli

    try:
        cli.main()
    except SystemExit as ending:
        if isinstance(ending.code, int):
            leave(ending.code, may_have_files=False)
        raise


if __name__ == "__main__":
    main()
