from support.project import case, manifest

GRAPH = """
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.config import get_store
    from langgraph.graph import MessagesState, StateGraph
    from langgraph.store.memory import InMemoryStore

    def remember(state):
        store = get_store()
        store.put(("notes",), state["messages"][-1].content, {})
        return {"messages": [("ai", " ".join(sorted(item.key for item in store.search(("notes",)))))]}

    builder = StateGraph(MessagesState).add_node(remember).set_entry_point("remember")
    plain, saving = builder.compile(), builder.compile(checkpointer=InMemorySaver())
    own = builder.compile(store=InMemoryStore())
    own.store.put(("notes",), "old", {})
"""


def test_a_store_lasts_one_trial_unless_the_graph_has_its_own(project):
    project.write("app.py", GRAPH)
    for name in "plain", "saving":
        turns = [{"input": "a", "checks": [{"exact": "a"}]}, {"input": "b", "checks": [{"exact": "a b"}]}]
        talk = {"id": f"passed/{name}", "turns": turns, "repeat": 2}
        project.write(f"evals/{name}.evals.yaml", manifest(talk, target={"python": f"../app.py:{name}"}, concurrency=1))
    own = manifest(case("passed/own", "a", {"exact": "a old"}), target={"python": "../app.py:own"})
    project.write("evals/own.evals.yaml", own)
    project.check().assert_ids_are_verdicts()
