"""Starts ci-eval as the owner of the working directory, so that it leaves no file there that only root can remove."""

import os
import sys
import tempfile

# GitLab and Jenkins hand these to an image's entry point, and then run the job's script.
SHELLS = "sh", "bash", "cat"


def become_owner() -> None:
    folder = os.stat(".")
    if os.getuid() != 0 or folder.st_uid == 0:
        return
    os.setgroups([])
    os.setgid(folder.st_gid)
    os.setuid(folder.st_uid)
    if not os.access(os.environ.get("HOME", ""), os.W_OK):
        os.environ["HOME"] = tempfile.mkdtemp()


def main(arguments: list[str]) -> None:
    if arguments and os.path.basename(arguments[0]) in SHELLS:
        os.execvp(arguments[0], arguments)
    become_owner()
    os.execv(sys.executable, [sys.executable, "-I", "-m", "ci_eval", *arguments])


if __name__ == "__main__":
    main(sys.argv[1:])
