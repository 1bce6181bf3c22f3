"""What the benchmarks share: a trivial agent, a slow server, and whole-process timing."""

import json
import os
import statistics
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psutil

ROOT = Path(__file__).resolve().parent.parent
AGENT = """import json
def answer(text):
    return json.dumps({"status": "eligible", "text": f"{text}: a refund takes 30 days"})
"""
# A graph of one node, which waits as it would for a model.
GRAPH = """import asyncio, json
from typing import TypedDict
from langgraph.graph import START, StateGraph
class State(TypedDict):
    text: str
async def model(state):
    await asyncio.sleep(2)
    return {"text": json.dumps({"status": "eligible", "text": f"{state['text']}: a refund takes 30 days"})}
graph = StateGraph(State).add_node(model).add_edge(START, "model").compile()
async def answer(text):
    return (await graph.ainvoke({"text": text}))["text"]
"""
# The usual LangChain agent, with a database that each process must open for itself.
LANGCHAIN = """import sqlite3
from langchain.agents import create_agent
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
orders = sqlite3.connect("orders.db", check_same_thread=False)
orders.execute("create table if not exists orders (id text, status text)")
@tool
def order_status(id: str) -> str:
    "Look up an order."
    return str(orders.execute("select status from orders where id = ?", [id]).fetchone())
agent = create_agent(ChatOpenAI(model="scripted", base_url="%s/v1", api_key="none"), [order_status])
async def answer(text):
    return (await agent.ainvoke({"messages": [text]}))["messages"][-1].content
"""
CHECKS = [
    {"contains": "{{ order }}"},
    {"not_contains": "guarantee"},
    {"regex": r"\d+ days"},
    "json",
    {"json_path": "status", "equals": "eligible"},
]


def write_lines(path, values):
    Path(path).write_text("".join(json.dumps(value) + "\n" for value in values))


def write_suite(count, target=None, checks=CHECKS, **keys):
    """evals.yaml, rows.jsonl and agent.py, in the working directory."""
    Path("agent.py").write_text(AGENT)
    write_lines("rows.jsonl", ({"order": f"A{n}", "question": f"Refund order A{n}"} for n in range(count)))
    case = {"id": "refund", "dataset": "rows.jsonl", "input": "{{ question }}", "checks": checks}
    Path("evals.yaml").write_text(json.dumps({"target": target or {"python": "agent:answer"}, "cases": [case], **keys}))


def _response(agent, request):
    if "messages" not in request:
        return {"reply": agent["answer"](request["input"])}
    message = {"role": "assistant", "content": agent["answer"](request["messages"][-1]["content"])}
    usage = {"prompt_tokens": 20, "completion_tokens": 20, "total_tokens": 40}
    return {"model": "scripted", "choices": [{"index": 0, "message": message, "finish_reason": "stop"}], "usage": usage}


@contextmanager
def serving(body=None, seconds=0.0, media_type="text/plain", tls=None):
    """The agent over HTTP, also as a provider's model, or a fixed body."""
    agent = {}
    exec(AGENT, agent)

    class Handler(BaseHTTPRequestHandler):
        disable_nagle_algorithm = True

        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            time.sleep(seconds)
            data = body or json.dumps(_response(agent, request)).encode()
            self.send_response(200)
            self.send_header("Content-Type", media_type)
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

        def log_message(self, *arguments):
            pass

    ThreadingHTTPServer.request_queue_size = 256
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        server.shutdown()


def _start(command):
    # The agent runs in the environment of the program that is timed.
    environment = os.environ | {"VIRTUAL_ENV": str(Path(command[0]).parent.parent), "DO_NOT_TRACK": "1"}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, env=environment)


def seconds(command, code=0):
    started = time.perf_counter()
    if _start(command).wait() != code:
        sys.exit(f"{command} did not exit with {code}")
    return time.perf_counter() - started


def median_seconds(commands, runs=7):
    """Taking turns, after one run each to warm the caches."""
    times = [[seconds(command) for command in commands] for _ in range(runs + 1)][1:]
    return [statistics.median(column) for column in zip(*times, strict=True)]


def peak_mib(command):
    """The greatest sum of proportional set sizes over the process and its children."""
    process, peak = _start(command), 0
    while process.poll() is None:
        with suppress(psutil.Error):
            parent = psutil.Process(process.pid)
            peak = max(peak, sum(each.memory_full_info().pss for each in [parent, *parent.children(recursive=True)]))
        time.sleep(0.02)
    return peak / 2**20
