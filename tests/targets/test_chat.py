from support.project import OK, case, manifest
from support.server import completion

TOOLS = [{"name": "lookup", "returns": {"state": "sent"}}, {"name": "hand_off"}]


def model(request):
    last = request.json["messages"][-1]
    asked = next(m["content"] for m in reversed(request.json["messages"]) if m["role"] == "user")
    if asked == "forever" or (last["role"] == "user" and asked != "hi"):
        return completion(calls=[("lookup" if asked == "forever" else asked, {})])
    return completion(last["content"])


def test_tool_loop(project, serve):
    server = serve(model)
    project.write("prompt.txt", "Be brief.")
    target = {"chat": "m", "base_url": server.url + "/v1/", "system_file": "prompt.txt", "tools": TOOLS, "max_steps": 3}
    outcome = project.check(
        manifest(
            case("passed/canned", "lookup", {"contains": "sent"}, {"only_tools": "lookup"}, {"max_total_tokens": 30}),
            case("passed/no-result", "hand_off", {"tool_called": "hand_off"}, "no_failed_actions"),
            case("failed/invented", "refund", "no_failed_actions"),
            case("passed/runs-out", "forever", {"status": "truncated"}, {"tool_called": "lookup", "times": 3}),
            {"id": "passed/talk", "turns": [{"input": "hand_off"}, {"input": "hi"}], "checks": [{"exact": "hi"}]},
            target=target,
            concurrency=1,
        ),
        env={"OPENAI_API_KEY": "meant-for-another-server"},
    )
    outcome.assert_ids_are_verdicts()
    last = server.requests[-1]
    assert (last.path, last.headers["Authorization"], set(last.json)) == (
        "/v1/chat/completions",
        None,
        {"model", "messages", "tools"},
    )
    assert [message["role"] for message in last.json["messages"]] == ["system", "user", "assistant", "tool", "user"]


def test_server_errors_are_retried(project, serve):
    answers = iter([(503, b"", {"Retry-After": "0"}), completion("ok")])
    server = serve(lambda request: next(answers))
    target = {"chat": "m", "base_url": server.url, "api_key": "k", "params": {"temperature": 0}}
    assert project.check(manifest(case("a", "x", OK), target=target)).code == 0
    assert (server.requests[1].json["temperature"], server.requests[1].headers["Authorization"]) == (0, "Bearer k")


def test_what_a_provider_does_besides_answering(project, serve):
    def model(request):
        asked, last = request.json["messages"][0]["content"], request.json["messages"][-1]
        if asked == "narrates":
            return completion("Sent.") if last["role"] == "tool" else completion("A guarantee.", [("lookup", {})])
        return {
            "filter": (400, {"error": {"code": "content_filter", "message": "Blocked. " * 40}}),
            "rejected": (400, {"error": {"code": "tool_use_failed", "message": "Malformed."}}),
            "bad-key": (401, {"error": {"message": "Wrong key."}}),
            "as-text": completion('{"name": "lookup", "parameters": {}}'),
            "eos": completion("Sent.", finish="eos_token"),
        }[asked]

    outcome = project.check(
        manifest(
            case("failed/narrates", "narrates", {"not_contains": "guarantee"}),
            case("passed/filter", "filter", {"status": "refused"}, "no_tools"),
            case("errored/rejected", "rejected", "no_tools"),
            case("errored/bad-key", "bad-key", "no_tools"),
            case("errored/as-text", "as-text", "no_tools"),
            case("errored/slip", "eos", {"tool_not_called": "lokup"}),
            case("passed/eos", "eos", "no_tools"),
            target={"chat": "m", "base_url": serve(model).url, "tools": TOOLS},
        )
    )
    outcome.assert_ids_are_verdicts(
        {
            "errored/rejected": "HTTP 400",
            "errored/bad-key": "HTTP 401",
            "errored/as-text": "as text",
            "errored/slip": 'no tool "lokup"',
        }
    )
    assert [outcome.run(f"errored/{id}")["calls_complete"] for id in ("rejected", "bad-key")] == [False, True]
