"""Stored answers of every kind, through the proxy and a baseline's file."""

import json

from support.project import OK, case, manifest
from support.server import completion

AGENT = """
    import os, urllib.request, uuid

    def post(url, body, **headers):
        return urllib.request.urlopen(urllib.request.Request(url, body, headers))

    def answer(text):
        openai, boundary = os.environ["OPENAI_BASE_URL"], uuid.uuid4().hex
        form = f"--{boundary}\\r\\n\\r\\n{os.environ['POLICY']}\\r\\n--{boundary}--".encode()
        post(openai + "/files", form, **{"Content-Type": f"multipart/form-data; boundary={boundary}"}).read()
        start = post(os.environ["GOOGLE_GEMINI_BASE_URL"] + "/upload/v1beta/files", b"{}")
        post(start.headers["X-Goog-Upload-URL"], b"\\xff\\xd8").read()
        assert post(openai + "/audio/speech", b"{}").read() == b"\\xff\\xfb"
        prompt = "Be brief. " * 100 + " ".join(set("abcdefghij"))
        body = '{"messages": [{"content": "%s"}, {"content": "%s"}]}' % (prompt, text)
        said = post(openai + "/chat/completions", body.encode())
        assert said.headers["x-ratelimit-remaining-tokens"] == "9"
        return said.read() and "ok"
"""


def test_every_request_is_reused_and_a_large_value_is_stored_once(project, serve):
    def provider(request):
        if request.path.endswith("/speech"):
            return 200, b"\xff\xfb", {"Content-Type": "audio/mpeg"}
        if request.path.endswith("/completions"):
            return 200, completion("ok"), {"X-RateLimit-Remaining-Tokens": "9", "Set-Cookie": "a=chocolate"}
        return 200, {}, {"X-Goog-Upload-URL": f"{server.url}/upload/v1beta/files?upload_id=1"}

    def check(*flags, policy="30 days", **options):
        server.requests.clear()
        outcome = project.check(content, *flags, env={"POLICY": policy, "PYTHONHASHSEED": None}, **options)
        assert outcome.code == 0, outcome.output
        return outcome.output, len(server.requests)

    server = serve(provider)
    project.write("uploading.py", AGENT)
    target = {"python": "uploading:answer", "observe": {"openai": server.url, "gemini": server.url}}
    content = manifest(case("a", "one", OK), case("b", "two", OK), target=target, reuse=True)
    output, sent = check("--as-baseline", report="base.json")
    assert sent == 10 and "10 sent" in output
    stored = project.read("base.json")
    assert json.loads(stored) and stored.count("Be brief. " * 100) == 1 and "chocolate" not in stored
    output, sent = check("--baseline", "base.json")
    assert sent == 0 and "10 reused" in output
    output, sent = check("--baseline", "base.json", policy="TODO")
    assert sent == 10 and "+ TODO" in output
