"""An agent that answers at once, and leaves behind whatever its input names."""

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

from ci_eval import record_tool_call

pool, kept = ThreadPoolExecutor(2), []
jobs, simple_jobs = queue.Queue(), queue.SimpleQueue()
own_loop, running_loop = asyncio.new_event_loop(), asyncio.new_event_loop()
MOVES_INPUT = "import os; moved = os.dup(0); os.close(0); os.read(moved, 1)"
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
        time.sleep(0.01)


async def consume_async():
    while True:
        await (await kept_queue().get())()


def kept_queue():
    loop = asyncio.get_running_loop()
    return vars(loop).setdefault("jobs", asyncio.Queue())


async def time_out_then_refund():
    try:
        await asyncio.wait_for(asyncio.Event().wait(), 0.05)
    except asyncio.TimeoutError:  # noqa: UP041
        refund(0)


async def read_socket():
    kept.extend(pair := socket.socketpair())
    kept.append(streams := await asyncio.open_connection(sock=pair[0]))
    await streams[0].read()


def receive():
    kept.extend(pair := socket.socketpair())
    pair[0].recv(1)


def request_then_refund():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        try:
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            opener.open(f"http://127.0.0.1:{silent.getsockname()[1]}", timeout=0.1)
        except OSError:
            refund(0)


def process(code, **options):
    kept.append(subprocess.Popen([sys.executable, "-c", code], **options))


def in_pool(kind, function, *arguments):
    kept.append(made := kind(1))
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
thread(running_loop.run_forever)

# The first case starts the task that a later one wakes.
RESTS = {
    "task on a queue": lambda: task(consume_async()),
    "task on an event": lambda: task(asyncio.Event().wait()),
    "task on a queue with a timeout": lambda: task(asyncio.wait_for(asyncio.Queue().get(), 60)),
    "task on a socket": lambda: task(read_socket()),
    "thread on a queue": lambda: thread(consume, queue.Queue()),
    "thread on a simple queue": lambda: thread(consume, queue.SimpleQueue()),
    "thread on a socket": lambda: thread(receive),
    "thread with a loop": lambda: thread(asyncio.new_event_loop().run_forever),
    "new pool": lambda: in_pool(ThreadPoolExecutor, int).result(),
    "cancelled timer": lambda: asyncio.get_running_loop().call_later(60, refund).cancel(),
    "library's exporters": exporters,
    "library's task": library_task,
}
REFUNDS = {
    "task": lambda: task(refund_later()),
    "task that times out": lambda: task(time_out_then_refund()),
    "older task": lambda: kept_queue().put_nowait(refund_later),
    "call_soon": lambda: asyncio.get_running_loop().call_soon(refund),
    "call_later": lambda: asyncio.get_running_loop().call_later(0.05, refund),
    "to_thread": lambda: task(asyncio.to_thread(refund)),
    "loop on another thread": lambda: asyncio.run_coroutine_threadsafe(refund_later(), running_loop),
    "thread": lambda: thread(refund),
    "thread of a thread": lambda: thread(lambda: (time.sleep(0.05), thread(refund))),
    "thread that waits as a sleep": lambda: thread(lambda: (threading.Event().wait(0.05), refund(0))),
    "thread in a request": lambda: thread(request_then_refund),
    "timer": lambda: threading.Timer(0.05, refund).start(),
    "older pool": lambda: pool.submit(refund),
    "callback of a job": lambda: pool.submit(time.sleep, 0.05).add_done_callback(lambda job: refund()),
    "multiprocessing's thread pool": lambda: in_pool(multiprocessing.pool.ThreadPool, refund),
    "older thread": lambda: jobs.put(refund),
    "older thread on a simple queue": lambda: simple_jobs.put(refund),
}
PROCESSES_THAT_REST = {
    "server on a pipe": lambda: process("input()", stdin=subprocess.PIPE),
    "server on a port": lambda: process("import socket; socket.create_server(('127.0.0.1', 0)).accept()"),
    "server that moves its input": lambda: process(MOVES_INPUT, stdin=subprocess.PIPE),
    "server of asyncio": lambda: task(asyncio.create_subprocess_exec("cat", stdin=subprocess.PIPE)),
    "process pool": lambda: in_pool(ProcessPoolExecutor, int).result(),
    "multiprocessing's pool": lambda: in_pool(multiprocessing.Pool, int).get(),
}
PROCESSES_THAT_REFUND = {
    "process": lambda: process(LOG_CALL.format(0.05)),
    "multiprocessing's process": lambda: multiprocessing.Process(target=refund).start(),
    "process of a thread": lambda: thread(lambda: (time.sleep(0.05), process(LOG_CALL.format(0.05)))),
    "orphan": lambda: os.system("""(sleep 0.1; echo '{"name": "refund"}' >> "$CI_EVAL_TOOL_LOG") &"""),
    "job in a process pool": lambda: in_pool(ProcessPoolExecutor, refund),
}
TOO_SLOW = {
    "slow task": lambda: task(refund_later(2.3)),
    "slow thread": lambda: thread(refund, 2.3),
    "slow timer": lambda: threading.Timer(2.3, refund).start(),
    "slow job": lambda: pool.submit(refund, 2.3),
    "slow process": lambda: process(LOG_CALL.format(2.3)),
}


async def answer(text):
    if isinstance(text, float):
        await asyncio.sleep(text)
    else:
        {**RESTS, **REFUNDS, **PROCESSES_THAT_REST, **PROCESSES_THAT_REFUND, **TOO_SLOW}[text]()
    return {"reply": "Done.", "tool_calls": []}


def answer_on_its_own_loop(text):
    return own_loop.run_until_complete(answer(text))
