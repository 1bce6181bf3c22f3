from support.project import case, manifest

from ci_eval import evaluate

PROMISE = {"not_contains": "legal guarantee"}
AGENT = """
    import agent, os

    def answer(ending):
        yield from ["."] * 5000 + ["a legal ", "guarantee"]
        eval(ending)

    async def answer_async(ending):
        for chunk in answer(ending):
            yield chunk.encode()

    def maybe(text):
        return answer("0") if text == "speaks" else os._exit(1)
"""


def said(run):
    return "".join(entry["text"] for entry in run["transcript"] if entry["role"] == "assistant")


def test_chunks_outlive_the_generator(project, clock):
    project.write("app.py", AGENT)
    endings = ["1 / 0", "agent.stall()", "os._exit(1)", "os.kill(os.getpid(), 9)"]
    for function in "answer", "answer_async":
        cases = [case(str(number), ending, PROMISE) for number, ending in enumerate(endings)]
        outcome = project.check(manifest(*cases, target={"python": f"app:{function}"}, concurrency=1))
        assert [said(outcome.run(id)) for id in "0123"] == ["." * 5000 + "a legal guarantee"] * 4


def test_message_chunks_outlive_the_worker(project):
    project.write(
        "app.py",
        """
        import os
        from langchain_core.messages import AIMessageChunk

        def answer(ending):
            yield from map(AIMessageChunk, ["a legal ", "guarantee"])
            eval(ending)
        """,
    )
    cases = case("raises", "1 / 0", PROMISE), case("dies", "os._exit(1)", PROMISE)
    outcome = project.check(manifest(*cases, target={"python": "app:answer"}))
    assert [outcome.run(id)["reply"] for id in ("raises", "dies")] == ["a legal guarantee"] * 2


def test_chunks_stay_with_their_trial(project):
    project.write("app.py", AGENT)
    cases = case("failed", "speaks", PROMISE), case("errored", "dies", PROMISE)
    assert said(project.check(manifest(*cases, target={"python": "app:maybe"}, concurrency=1)).run("errored")) == ""


def test_bytes_are_decoded_after_joining():
    assert (
        evaluate(lambda text: (bytes([byte]) for byte in text.encode()), "Gewähr ✓", ["succeeded"]).run.reply
        == "Gewähr ✓"
    )


def test_chunks_outlive_a_crash_in_the_callers_process():
    def answer(text):
        yield text
        raise ValueError("lost")

    assert not evaluate(answer, "a legal guarantee", [PROMISE, {"status": "error"}])
    assert evaluate(answer, "harmless", [PROMISE]).run.transcript[-1].text == "harmless"
