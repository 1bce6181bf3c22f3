"""A real Gitea on loopback, with one pull request."""

import base64
import json
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import requests

from support.project import eventually

USER, PASSWORD = "evals-bot", "only-for-this-test"
SETTINGS = """
RUN_USER = {user}
WORK_PATH = {home}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
PATH = {home}/gitea.db
[security]
INSTALL_LOCK = true
; Each request has the password hashed again.
PASSWORD_HASH_ALGO = pbkdf2$1$50
[cron]
ENABLED = false
[cron.update_checker]
ENABLED = false
"""


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def running(binary):
    import pwd

    # Gitea refuses to run as root.
    account = pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())
    with tempfile.TemporaryDirectory() as home:
        port, settings = free_port(), Path(home, "app.ini")
        settings.write_text(SETTINGS.format(user=account.pw_name, home=home, port=port))
        options = {"cwd": home, "stdout": subprocess.DEVNULL}
        options["env"] = {"HOME": home, "USER": account.pw_name, "PATH": os.path.dirname(shutil.which("git"))}
        options["env"]["PATH"] += os.pathsep + os.defpath
        if os.geteuid() == 0:
            options |= {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}
            for path in home, settings:
                os.chown(path, account.pw_uid, account.pw_gid)
        gitea = [binary, "-w", home, "-c", str(settings)]
        subprocess.run([*gitea, "migrate"], check=True, **options)
        user = [
            "--username",
            USER,
            "--password",
            PASSWORD,
            "--email",
            "bot@example.com",
            "--must-change-password=false",
        ]
        subprocess.run([*gitea, "admin", "user", "create", *user], check=True, **options)
        with subprocess.Popen([*gitea, "web"], **options) as server:
            try:
                yield Gitea(f"http://127.0.0.1:{port}")
            finally:
                server.kill()


class Gitea:
    def __init__(self, url):
        self.url, self.repository = url, f"{USER}/shop"
        assert eventually(self._is_up, 60)
        self.call("POST", "/user/repos", name="shop", auto_init=True, default_branch="main")
        content = base64.b64encode(b"Be brief.").decode()
        self.call("POST", f"/repos/{self.repository}/contents/prompt.txt", content=content, new_branch="topic")
        self.pull = self.call(
            "POST", f"/repos/{self.repository}/pulls", title="Shorten the prompt", head="topic", base="main"
        )

    def _is_up(self):
        with suppress(requests.ConnectionError):
            return requests.get(f"{self.url}/api/v1/version").ok

    def call(self, method, path, **body):
        response = requests.request(method, f"{self.url}/api/v1{path}", json=body or None, auth=(USER, PASSWORD))
        assert response.ok, response.text
        return response.json()

    def comments(self):
        return self.call("GET", f"/repos/{self.repository}/issues/{self.pull['number']}/comments")

    def env(self, folder, scopes=("write:issue", "read:repository", "read:user")):
        token = self.call("POST", f"/users/{USER}/tokens", name=os.urandom(4).hex(), scopes=list(scopes))["sha1"]
        event = Path(folder, "event.json")
        event.write_text(json.dumps({"pull_request": self.pull}))
        return {
            "GITHUB_TOKEN": token,
            "GITHUB_REPOSITORY": self.repository,
            "GITHUB_API_URL": f"{self.url}/api/v1",
            "GITHUB_SERVER_URL": self.url,
            "GITHUB_EVENT_NAME": "pull_request",
            "GITHUB_EVENT_PATH": str(event),
        }
