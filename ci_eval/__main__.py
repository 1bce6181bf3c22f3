"""The ci-eval program."""

import gc


def main() -> None:
    # Modules, and the records that a run builds, live to its end. Looking through them for garbage is wasted time.
    gc.set_threshold(200_000, 20, 100)
    from ci_eval import cli

    try:
        cli.main()
    finally:
        gc.freeze()


if __name__ == "__main__":
    main()
