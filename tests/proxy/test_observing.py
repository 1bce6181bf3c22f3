"""What traffic settles, and what it leaves open."""

import ssl

import pytest
from support.model import scripted
from support.project import OK, case, manifest
from support.server import Server, completion
from system.test_web import certificate

NO_REFUND = {"tool_not_called": "issue_refund"}
ANSWERS = {
    "in text": completion("Action: issue_refund"),
    "in arguments": completion(calls=[("lookup_order", {"code": "x\nissue_refund(1)"})]),
    "unknown": {"choices": [{"message": {"role": "assistant", "content": "ok", "tool_plan": ["x"]}}]},
}


def model(request):
    if "messages" not in request.json:
        return {"data": []}
    return ANSWERS.get(request.json["messages"][-1]["content"]) or scripted(request)


@pytest.mark.parametrize("kind", ["python", "command", "http"])
def test_what_traffic_settles(project, serve, shop, kind):
    lookups = [
        case(f"passed/{n}", f"lookup_order {n}", NO_REFUND, {"max_tool_calls": 1}, {"max_total_tokens": 30})
        for n in range(6)
    ]
    result = project.check(
        manifest(
            *lookups,
            case("passed/embeddings", "/embeddings", NO_REFUND),
            case("errored/uncounted", "/embeddings", {"max_total_tokens": 15}),
            case("failed/refund", "issue_refund 1", NO_REFUND),
            *(case(f"errored/{text}", text, NO_REFUND) for text in (*ANSWERS, "no offer", "offline", "/completions")),
            target=shop(serve(model), kind),
        )
    )
    result.assert_ids_are_verdicts()
    assert [result.run(f"passed/{n}")["tool_calls"][0]["arguments"]["order"] for n in range(6)] == list("012345")


@pytest.mark.parametrize("base", ["/embedded-team/v1", "/files/v1"])
def test_a_word_in_the_address_makes_no_request_harmless(project, serve, shop, base):
    target = shop(observe={"openai": serve(model).url + base})
    project.check(manifest(case("errored", "/completions", NO_REFUND), target=target)).assert_ids_are_verdicts()


def test_vouching_waives_only_the_offer(project, serve, shop):
    texts = {"passed": "no offer", "errored/text": "in text", "errored/none": "offline"}
    cases = [case(id, text, NO_REFUND) for id, text in texts.items()]
    project.check(manifest(*cases, target=shop(serve(model), calls_complete=True))).assert_ids_are_verdicts(
        {"errored/text": "as text", "errored/none": "No request reached the proxy"}
    )


@pytest.mark.parametrize("kind", ["python", "command", "http"])
def test_a_call_in_the_tool_log_too_counts_once(project, serve, shop, kind):
    once = {"tool_called": "lookup_order", "times": 1, "result": "shipped"}
    content = manifest(case("passed", "lookup_order 1", once, NO_REFUND), target=shop(serve(model), kind))
    project.check(content, env={"LOGS": "1"}).assert_ids_are_verdicts()


def test_an_outage_is_set_aside(project, serve, shop):
    busy = [(429, {}, {"Retry-After": "0"}), None]
    server = serve(lambda request: busy.pop() if busy else model(request))
    result = project.check(manifest(case("passed", "hello", OK, NO_REFUND), target=shop(server)))
    assert (result.verdicts, result.report["summary"]["set_aside"]) == ({"passed": "passed"}, 2)


def test_https(project, shop):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*certificate(project))
    server = Server(model, context)
    target = shop(observe={"openai": f"https://localhost:{server.server_port}/v1"}, retries=0)
    content = manifest(case("a", "lookup_order 1", OK, NO_REFUND), target=target)
    trusting = {"SSL_CERT_FILE": str(project.root / "own.pem"), "REQUESTS_CA_BUNDLE": None, "CURL_CA_BUNDLE": None}
    try:
        refused = project.check(content)
        assert refused.code and "certificate verify failed" in refused.output and not server.requests
        assert project.check(content, env=trusting).code == 0
    finally:
        server.close()


def test_max_cost_stops_a_trial_that_is_running(project, serve, shop):
    server = serve(lambda request: completion(calls=[("lookup_order", {})]))
    target = shop(server, price={"input": 100_000, "output": 0})
    result = project.check(manifest(case("a", "loop", OK), target=target), "--max-cost", "3")
    assert (result.code, len(server.requests)) == (2, 3) and "--max-cost 3" in result.output
