"""What seeing a model call adds to it.

python tests/benchmarks/seeing_calls.py CALLS [--processor]

Calls go to a server on loopback: in turn untouched, seen as a Python agent's, and through the relay.
Each figure is a difference of medians. As in a worker, a seen call is read, priced and reported down a pipe.
With --processor it counts processor time, which other work on the machine disturbs less.
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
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

CLOCK = time.process_time if "--processor" in sys.argv else time.perf_counter
STREAM = {"stream": True, "stream_options": {"include_usage": True}}
TEXT = "The order has left the warehouse. " * 6


def question(turns):
    return {"model": "gpt-4o", "messages": [{"role": "user", "content": "Where is my order? " * 50}] * turns}


def to_the_end(client, address, body):
    began = CLOCK()
    client.post(address, json=body).raise_for_status()
    return CLOCK() - began


def to_the_first_event(client, address, body):
    began = CLOCK()
    with client.stream("POST", address, json=body) as response:
        chunks = response.iter_raw()
        next(chunks)
        seconds = CLOCK() - began
        list(chunks)
    return seconds


ROWS = {
    "whole, 1 kB request": (to_the_end, question(1)),
    "whole, 100 kB request": (to_the_end, question(100)),
    "stream, to its first event": (to_the_first_event, question(1) | STREAM),
    "stream, to its end": (to_the_end, question(1) | STREAM),
}


def serve(addresses):
    # The pause keeps what is done at a stream's end out of the time to its first event.
    says = Says(TEXT, before_event=lambda number: number == 1 and time.sleep(0.003))
    with serving_models(lambda conversation: says) as server:
        addresses.put(server.url)
        time.sleep(3600)


def compare(client, ways, calls):
    for name, (measure, body) in ROWS.items():
        seconds = {way: [] for way in ways}
        for _ in range(calls):
            for way, (address, log) in ways.items():
                with calls_of(log):
                    seconds[way].append(measure(client, f"{address}/chat/completions", body))
        untouched = median(seconds.pop("untouched"))
        added = (f"{way} {1000 * (median(each) - untouched):+.2f} ms" for way, each in seconds.items())
        print(f"{name}: {', '.join(added)}")


def main(calls):
    os.environ["no_proxy"] = "127.0.0.1"
    addresses = multiprocessing.Queue()
    multiprocessing.Process(target=serve, args=(addresses,), daemon=True).start()
    address = addresses.get()
    CallWatcher()
    reader = subprocess.Popen("cat", stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, bufsize=0)
    with reader, tempfile.TemporaryDirectory() as folder, httpx2.Client() as client:
        log = CallLog(CallSettings(folder, 30), report=lambda *event: reader.stdin.write(encode(event)))
        with calls_of(log), Relay().serving({"relay": address}) as relayed:
            ways = {"untouched": (address, None), "Python": (address, log), "relay": (relayed["relay"], None)}
            compare(client, ways, calls)
    assert len(log.calls) == 2 * calls * len(ROWS)
    assert all(call.cost for call in log.calls)


if __name__ == "__main__":
    main(int(sys.argv[1]))
