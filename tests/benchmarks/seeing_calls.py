"""What seeing a model call adds to it.

python tests/benchmarks/seeing_calls.py [CALLS]

Calls go to a server on loopback in this process: in turn untouched, seen as a Python agent's, and through the relay.
Each figure is a difference of medians. As in a worker, a seen call is read, priced and reported down a pipe.
"""

import os
import sys
import tempfile
import threading
import time
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).parent.parent))

import httpx2

from pytest_sealed_eval.core.values import encode
from pytest_sealed_eval.llm.calls.log import CallLog, calls_of
from pytest_sealed_eval.llm.calls.relay import Relay
from pytest_sealed_eval.llm.calls.types import CallSettings
from pytest_sealed_eval.llm.calls.watcher import CallWatcher
from support.model_server import Says, serving_models

STREAM = {"stream": True, "stream_options": {"include_usage": True}}
TEXT = "The order has left the warehouse. " * 6


def question(turns):
    return {"model": "gpt-4o", "messages": [{"role": "user", "content": "Where is my order? " * 50}] * turns}


def to_the_end(client, address, body):
    began = time.perf_counter()
    client.post(address, json=body).raise_for_status()
    return time.perf_counter() - began


def to_the_first_event(client, address, body):
    began = time.perf_counter()
    with client.stream("POST", address, json=body) as response:
        chunks = response.iter_raw()
        next(chunks)
        seconds = time.perf_counter() - began
        list(chunks)
    return seconds


def drain(pipe):
    while os.read(pipe, 2**16):
        pass


def main(calls):
    CallWatcher()
    incoming, outgoing = os.pipe()
    threading.Thread(target=drain, args=(incoming,), daemon=True).start()
    rows = {
        "whole, 1 kB request": (to_the_end, question(1)),
        "whole, 100 kB request": (to_the_end, question(100)),
        "stream, to its first event": (to_the_first_event, question(1) | STREAM),
        "stream, to its end": (to_the_end, question(1) | STREAM),
    }
    # The pause keeps what is done at a stream's end out of the time to its first event.
    says = Says(TEXT, before_event=lambda number: number == 1 and time.sleep(0.003))
    with serving_models(lambda conversation: says) as server, tempfile.TemporaryDirectory() as folder:
        os.environ["no_proxy"] = "127.0.0.1"
        log = CallLog(
            CallSettings(folder, 30), report=lambda *event: os.write(outgoing, encode(event)), keeps_steps=True
        )
        with calls_of(log), Relay().serving({"relay": server.url}) as relayed, httpx2.Client() as client:
            ways = {"untouched": (server.url, None), "Python": (server.url, log), "relay": (relayed["relay"], None)}
            for name, (measure, body) in rows.items():
                seconds = {way: [] for way in ways}
                for _ in range(calls):
                    for way, (address, seen_by) in ways.items():
                        with calls_of(seen_by):
                            seconds[way].append(measure(client, f"{address}/chat/completions", body))
                untouched = median(seconds.pop("untouched"))
                added = (f"{way} {1000 * (median(each) - untouched):+.2f} ms" for way, each in seconds.items())
                print(f"{name}: {', '.join(added)}")
    assert len(log.calls) == 2 * calls * len(rows)
    assert all(call.cost for call in log.calls)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 200)
