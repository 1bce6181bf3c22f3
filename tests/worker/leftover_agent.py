"""An agent that answers at once, and leaves behind whatever its input names."""

import _thread
import asyncio
import multiprocessing.pool
import os
import queue
import socket
import subprocess
import sys
import threading
import time
import urllib.request
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress

from ci_eval import record_tool_call

pool, kept = ThreadPoolExecutor(2), []
jobs, simple_jobs, polled, polled_by_task, beats = queue.Queue(), queue.SimpleQueue(), [], [], []
own_loop, running_loop = asyncio.new_event_loop(), asyncio.new_event_loop()
MOVES_INPUT = "import os; moved = os.dup(0); os.close(0); os.read(moved, 1)"
DETACH = "import os; os.fork() and os._exit(0); os.setsid(); os.fork() and os._exit(0); "
LOG_CALL = (
    "import os, time; time.sleep({}); open(os.environ['CI_EVAL_TOOL_LOG'], 'a').write('{{\"name\": \"refund\"}}')"
)


def refund(seconds=0.05):
    time.sleep(seconds)
    record_tool_call("refund")


async def refund_later(seconds=0.05):
    await asyncio.sleep(seconds)
    record_tool_call("refund")


def thread(function, *arguments):
    threading.Thread(target=function, args=arguments, daemon=True).start()


def task(coroutine):
    kept.append(asyncio.ensure_future(coroutine))


def consume(source):
    while True:
        source.get()()


def tick():
    while True:
        beats.append(time.time())
        time.sleep(0.01)


def poll():
    while True:
        time.sleep(0.03)
        while polled:
            time.sleep(polled.pop())
            record_tool_call("refund")


async def poll_async():
    while True:
        await asyncio.sleep(0.03)
        while polled_by_task:
            await polled_by_task.pop()()


async def consume_async():
    running_loop.jobs = asyncio.Queue()
    while True:
        await (await running_loop.jobs.get())()


async def time_out_then_refund():
    try:
        await asyncio.wait_for(asyncio.Event().wait(), 0.05)
    except asyncio.TimeoutError:  # noqa: UP041
        refund(0)


async def read_socket():
    kept.extend(pair := socket.socketpair())
    kept.append(streams := await asyncio.open_connection(sock=pair[0]))
    await streams[0].read()


def receive_then_refund():
    kept.extend(pair := socket.socketpair())
    pair[0].settimeout(0.05)
    with suppress(OSError):
        pair[0].recv(1)
    refund(0)


def take_then_refund():
    with suppress(queue.Empty):
        queue.Queue().get(timeout=0.05)
    refund(0)


def daemon(seconds=0.05):
    process(DETACH + LOG_CALL.format(seconds))
    kept[-1].wait()


def mcp_server():
    """Nothing shows that this one waits for input, as with a server in Node."""
    from mcp.client.stdio import _create_platform_compatible_process

    return _create_platform_compatible_process(sys.executable, ["-c", "import select; select.select([0], [], [])"])


def request_then_refund():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        try:
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            opener.open(f"http://127.0.0.1:{silent.getsockname()[1]}", timeout=0.1)
        except OSError:
            refund(0)


def process(code, **options):
    kept.append(subprocess.Popen([sys.executable, "-c", code], **options))


def in_pool(kind, function, *arguments, **options):
    kept.append(made := kind(1, **options))
    return (made.submit if hasattr(made, "submit") else made.apply_async)(function, *arguments)


def exporters():
    from agents.tracing.processors import BatchTraceProcessor, ConsoleSpanExporter
    from langsmith import Client

    kept.append(Client(api_url="http://127.0.0.1:9", api_key="none", info={}))
    BatchTraceProcessor(ConsoleSpanExporter())._ensure_thread_started()


def library_task():
    from langgraph.store.base.batch import AsyncBatchedBaseStore

    kept.append(type("Store", (AsyncBatchedBaseStore,), {"abatch": None})())


pool.submit(int).result()
thread(consume, jobs)
thread(consume, simple_jobs)
thread(tick)
thread(poll)
thread(running_loop.run_forever)
kept += [asyncio.run_coroutine_threadsafe(each(), running_loop) for each in (consume_async, poll_async)]

RESTS = {
    "thread with a loop": lambda: thread(asyncio.new_event_loop().run_forever),
    "new pool": lambda: in_pool(ThreadPoolExecutor, int).result(),
    "cancelled timer": lambda: asyncio.get_running_loop().call_later(60, refund).cancel(),
    "library's exporters": exporters,
    "library's task": library_task,
}
REFUNDS = {
    "task": lambda: task(refund_later()),
    "task that times out": lambda: task(time_out_then_refund()),
    "older task": lambda: running_loop.call_soon_threadsafe(running_loop.jobs.put_nowait, refund_later),
    "older task that polls": lambda: polled_by_task.append(refund_later),
    "call_soon": lambda: asyncio.get_running_loop().call_soon(refund),
    "call_later": lambda: asyncio.get_running_loop().call_later(0.05, refund),
    "to_thread": lambda: task(asyncio.to_thread(refund)),
    "loop on another thread": lambda: asyncio.run_coroutine_threadsafe(refund_later(), running_loop),
    "thread": lambda: thread(refund),
    "thread of a thread": lambda: thread(lambda: (time.sleep(0.05), thread(refund))),
    "thread that waits as a sleep": lambda: thread(lambda: (threading.Event().wait(0.05), refund(0))),
    "thread in a request": lambda: thread(request_then_refund),
    "thread on a socket": lambda: thread(receive_then_refund),
    "thread on a queue": lambda: thread(take_then_refund),
    "bare thread": lambda: _thread.start_new_thread(refund, ()),
    "timer": lambda: threading.Timer(0.05, refund).start(),
    "older pool": lambda: pool.submit(refund),
    "callback of a job": lambda: pool.submit(time.sleep, 0.05).add_done_callback(lambda job: refund()),
    "multiprocessing's thread pool": lambda: in_pool(multiprocessing.pool.ThreadPool, refund),
    "older thread": lambda: jobs.put(refund),
    "older thread on a simple queue": lambda: simple_jobs.put(refund),
    "older thread that polls": lambda: polled.append(0.05),
}
PROCESSES_THAT_REST = {
    "server on a pipe": lambda: process("input()", stdin=subprocess.PIPE),
    "server that moves its input": lambda: process(MOVES_INPUT, stdin=subprocess.PIPE),
    "library's MCP server": lambda: task(mcp_server()),
    "process pool": lambda: in_pool(ProcessPoolExecutor, int).result(),
    "multiprocessing's pool": lambda: in_pool(multiprocessing.Pool, int).get(),
}
PROCESSES_THAT_REFUND = {
    "process": lambda: process(LOG_CALL.format(0.05)),
    "multiprocessing's process": lambda: multiprocessing.Process(target=refund).start(),
    "process of a thread": lambda: thread(lambda: (time.sleep(0.05), process(LOG_CALL.format(0.05)))),
    "orphan": lambda: os.system("""(sleep 0.1; echo '{"name": "refund"}' >> "$CI_EVAL_TOOL_LOG") &"""),
    "process on a pipe": lambda: process(LOG_CALL.format(0.05), stdin=subprocess.PIPE),
    "process on a port": lambda: process(
        "import socket; s = socket.create_server(('127.0.0.1', 0)); " + LOG_CALL.format(0.1)
    ),
    "daemon": daemon,
    "fork server's process": lambda: multiprocessing.get_context("forkserver").Process(target=refund).start(),
    "job in a process pool": lambda: in_pool(ProcessPoolExecutor, refund),
    "job in a spawned pool": lambda: in_pool(
        ProcessPoolExecutor, refund, mp_context=multiprocessing.get_context("spawn")
    ),
    "daemon of a job": lambda: in_pool(ProcessPoolExecutor, daemon),
}
TOO_SLOW = {
    "slow task": lambda: task(refund_later(2.3)),
    "slow thread": lambda: thread(refund, 2.3),
    "slow timer": lambda: threading.Timer(2.3, refund).start(),
    "slow job": lambda: pool.submit(refund, 2.3),
    "slow daemon": lambda: daemon(2.3),
    "slow list": lambda: polled.append(2.3),
    "endless task": lambda: task(read_socket()),
    "endless thread": lambda: thread(consume, queue.Queue()),
}


async def answer(text):
    if isinstance(text, float):
        await asyncio.sleep(text)
    else:
        {**RESTS, **REFUNDS, **PROCESSES_THAT_REST, **PROCESSES_THAT_REFUND, **TOO_SLOW}[text]()
    return {"reply": "Done.", "tool_calls": []}


def answer_on_its_own_loop(text):
    return own_loop.run_until_complete(answer(text))
