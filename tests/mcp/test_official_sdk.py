"""The official Python SDK as client and as server, on each transport and in both eras."""

import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import requests
from support.gitea import free_port
from support.project import case, eventually, manifest
from support.server import completion

pytestmark = pytest.mark.slow

VERSIONS = {"legacy": "2025-11-25", "auto": "2026-07-28"}
FAKES = {"refund": {"returns": {"cents": 5}}, "note": {"returns": "faked"}}


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    def is_up():
        with socket.socket() as probe:
            return not probe.connect_ex(("127.0.0.1", port))

    folder, port = tmp_path_factory.mktemp("server"), free_port()
    script = shutil.copy(Path(__file__).with_name("sdk_server.py"), folder)
    with subprocess.Popen([sys.executable, script, str(port)]) as server:
        try:
            assert eventually(is_up, 60)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()
    assert not (folder / "refunded").exists()


def test_every_transport_and_era(project, url):
    for name in "sdk_server.py", "sdk_agent.py":
        shutil.copy(Path(__file__).with_name(name), project.root)
    servers = {"stdio": [sys.executable, "sdk_server.py"], "old": f"{url}/old/sse"}
    servers |= {name: f"{url}/{name}/mcp" for name in ("streams", "json")}
    target = {"python": "sdk_agent:answer", "mcp": servers, "env": {name: f"{{{{ mcp.{name} }}}}" for name in servers}}
    cases = []
    for name, mode in [(name, mode) for name in servers for mode in VERSIONS if (name, mode) != ("old", "auto")]:
        checks = [
            {"exact": f"{VERSIONS[mode]} {{'cents': 5}} {{'result': 'faked'}}"},
            {"tool_called": "look", "result": "7 is lost", "times": 1, "failed": False},
            {"tool_called": "fail", "failed": True},
        ]
        # With neither a session nor a stream, an older server has no way to ask its client.
        asks = (name, mode) != ("json", "legacy")
        checks += [
            {"tool_called": "confirm", "result": "agrees: True", "times": 1} if asks else {"tool_not_called": "confirm"}
        ]
        cases.append(case(f"passed/{name}-{mode}", f"{name} {mode} {'confirm' if asks else ''}", *checks))
    project.check(manifest(*cases, target=target, fakes=FAKES, concurrency=1)).assert_ids_are_verdicts()
    assert not project.has("refunded")


@pytest.mark.parametrize("is_only_modern", [False, True])
def test_chat_over_http(project, serve, url, is_only_modern):
    def model(request):
        last = request.json["messages"][-1]
        return completion(last["content"]) if last["role"] == "tool" else completion(calls=[("look", {"order": "é"})])

    def without_initialize(request):
        if request.json["method"] == "initialize":
            return 400, {"jsonrpc": "2.0", "id": None, "error": {"code": -32022, "message": "Unsupported version"}}
        headers = {name: value for name, value in request.headers.items() if name not in ("Host", "Content-Length")}
        response = requests.post(f"{url}/json/mcp", json=request.json, headers=headers)
        return response.status_code, response.content

    server = serve(without_initialize).url if is_only_modern else f"{url}/streams/mcp"
    target = {"chat": "m", "base_url": serve(model).url, "mcp": {"shop": server}}
    project.check(manifest(case("passed", "a", {"exact": "é is lost"}), target=target)).assert_ids_are_verdicts()
