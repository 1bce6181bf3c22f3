"""Run by path, to start a worker. It loads this one package, and none of the packages installed beside it."""

import os
import sys

# Under "spawn" and "forkserver", multiprocessing runs this file again in each child, which needs the package too.
if __name__ in ("__main__", "__mp_main__") and "ci_eval" not in sys.modules:
    if sys.version_info < (3, 9):  # noqa: UP036
        sys.exit("ci-eval runs agents under Python 3.9 or newer, and this is " + sys.version.split()[0])
    from importlib.machinery import PathFinder

    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if entry not in (here, os.path.realpath(here))]
    spec = PathFinder.find_spec("ci_eval", [os.path.dirname(os.path.dirname(here))])
    assert spec and spec.loader
    package = sys.modules["ci_eval"] = type(sys)("ci_eval")
    vars(package).update(__path__=spec.submodule_search_locations, __spec__=spec, __file__=spec.origin)
    spec.loader.exec_module(package)

    from ci_eval.worker.watched import children

    children.install()

if __name__ == "__main__":
    from ci_eval.worker.serve import serve

    serve(*sys.argv[1:])
