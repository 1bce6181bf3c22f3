"""Gives the composite action an environment of its own under RUNNER_TEMP. Nothing of the job's is changed."""

import hashlib
import importlib.util
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# A job may set these for its own installs. They would send ours to the same place.
REDIRECTS = ("PIP_TARGET", "PIP_USER", "PIP_PREFIX", "PIP_CONSTRAINT", "PIP_REQUIRE_HASHES", "UV_CONSTRAINT")
# pip's settings that say where packages come from. uv reads none of them.
SOURCES = re.compile(r"(?m)^[^=]*\.(index-url|extra-index-url|no-index|find-links|proxy|cert|client-cert)=")


def install(home: Path, python: str) -> None:
    has_pip = importlib.util.find_spec("pip") is not None
    venv.create(home, clear=True, symlinks=os.name != "nt", with_pip=not has_pip)
    pip = [sys.executable if has_pip else python, "-I", "-m", "pip"]
    uv = shutil.which("uv")
    if uv and not SOURCES.search(subprocess.run([*pip, "config", "list"], capture_output=True, text=True).stdout):
        command = [uv, "--no-config", "pip", "install", "--python", python]
    else:
        into = ["--python", python] if has_pip else []
        command = [*pip, *into, "install", "--no-compile", "--disable-pip-version-check"]
    environment = {name: value for name, value in os.environ.items() if name not in REDIRECTS}
    code = subprocess.call([*command, "--quiet", "--no-deps", "-r", ROOT / "requirements.txt"], env=environment)
    if code:
        sys.exit("::error::ci-eval could not install its dependencies. The installer's message is above.")


def main() -> None:
    identity = hashlib.sha256(f"{ROOT} {sys.executable}".encode()).hexdigest()[:12]
    home = Path(os.environ["RUNNER_TEMP"], f"ci-eval-environment-{identity}")
    paths = sysconfig.get_paths("venv", vars={"base": home, "platbase": home})
    python = os.path.join(paths["scripts"], "python.exe" if os.name == "nt" else "python")
    # The package is used where it lies, which saves a build. A second step in the same job finds it ready.
    link = Path(paths["purelib"], "ci_eval.pth")
    if not link.exists():
        install(home, python)
        link.write_text(f"{ROOT}\n")
    with open(os.environ["GITHUB_OUTPUT"], "a", encoding="utf-8") as outputs:
        outputs.write(f"python={python}\n")


if __name__ == "__main__":
    main()
