"""The parent's end of a real worker's pipes."""

import json
import subprocess
import sys

from support.project import ROOT, clean_environment

START = str(ROOT / "ci_eval/worker/start.py")


class Pipe:
    def __init__(self, folder, entry_point, *flags, python=sys.executable):
        environment = clean_environment() | {"CI_EVAL_TOOL_LOG": str(folder / "tools.log")}
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.process = subprocess.Popen(
            [python, START, folder, entry_point, folder / "spool", *flags], cwd=folder, env=environment, **streams
        )
        self.ready = self._read()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.process.kill()
        self.process.communicate()

    def ask(self, fake='{"returns": "faked"}', **request):
        """`fake` is the line that answers each question. What was observed is left in `seen`."""
        print(json.dumps(request), file=self.process.stdin, flush=True)
        return self._read(fake)

    def begin(self, *fakes, context=None, session_id="1"):
        return self.ask(op="begin", session_id=session_id, context=context, folder=None, fakes=fakes)

    def hook(self, function, context=None, session_id="1", **more):
        extras = {"context": context, "session_id": session_id, "folder": "."}
        return self.ask(op="hook", function=function, extras=extras, **more)

    def _read(self, fake=None):
        self.seen = []
        while True:
            kind, _, text = self.process.stdout.readline().partition(" ")
            if kind == "seen":
                self.seen.append(json.loads(text))
            elif kind == "fake":
                self.seen.append({"kind": "fake", **json.loads(text)})
                print(fake, file=self.process.stdin, flush=True)
            elif kind == "fronted":
                print("[]", file=self.process.stdin, flush=True)
            elif kind not in ("variables", "code"):
                return kind, json.loads(text)
