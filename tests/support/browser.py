import json
import os
import subprocess
from contextlib import contextmanager

from playwright.sync_api import sync_playwright
from websockets.sync.client import connect

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
# Or it emulates one, at a third of its time.
NO_GPU = ["--disable-gpu", "--disable-software-rasterizer"]
QUIET_FIREFOX = {
    "app.normandy.enabled": False,
    "app.shield.optoutstudies.enabled": False,
    "app.update.disabledForTesting": True,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "extensions.update.enabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    # With no names to look up, whatever else it would fetch stays on the machine too.
    "network.dns.disabled": True,
    "nimbus.rollouts.enabled": False,
    "toolkit.telemetry.enabled": False,
    "toolkit.telemetry.unified": False,
}


@contextmanager
def chromium(binary):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=binary, args=[*QUIET, *NO_GPU])


@contextmanager
def firefox(binary, profile):
    """Playwright drives only its own build of Firefox, so this one is driven over WebDriver BiDi."""
    profile.mkdir()
    lines = (f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in QUIET_FIREFOX.items())
    (profile / "user.js").write_text("".join(lines))
    command = [binary, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0"]
    environment = os.environ | {"HOME": str(profile), "MOZ_CRASHREPORTER_DISABLE": "1"}
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = next(line.split()[-1] for line in process.stderr if "BiDi listening on" in line)
            with connect(f"{address}/session", proxy=None) as socket:
                yield FirefoxPage(socket)
        finally:
            process.terminate()


class FirefoxPage:
    def __init__(self, socket):
        self.logged, self._socket = [], socket
        self._send("session.new", capabilities={})
        self._context = self._send("browsingContext.create", type="tab")["context"]
        self._send("session.subscribe", events=["log.entryAdded"], contexts=[self._context])

    def goto(self, url):
        self._send("browsingContext.navigate", context=self._context, url=url, wait="complete")

    def type(self, keys):
        presses = [{"type": stroke, "value": key} for key in keys for stroke in ("keyDown", "keyUp")]
        self._send(
            "input.performActions", context=self._context, actions=[{"type": "key", "id": "k", "actions": presses}]
        )

    def evaluate(self, script):
        answer = self._send("script.evaluate", expression=script, target={"context": self._context}, awaitPromise=True)
        assert answer["type"] == "success", answer
        return answer["result"].get("value")

    def _send(self, method, **params):
        self._socket.send(json.dumps({"id": 1, "method": method, "params": params}))
        while (message := json.loads(self._socket.recv(timeout=120)))["type"] == "event":
            self.logged.append(message["params"])
        assert message["type"] == "success", message
        return message["result"]
