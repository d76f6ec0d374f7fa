"""The model calls that a verdict costs, counted at a server that plays gpt-4o's recorded tau-bench airline trials.

    python tests/benchmarks/shared_replies.py [--runs=3] [--tools=14] [--release=PYTHON]

Every run is a real `pytest --sealed`. It needs SEALED_EVAL_DATA. `--release` names the Python of an environment
with an earlier release, to compare with.

The server begins one of a task's four recorded conversations at random, and gives its replies in order. It draws the
outcome with the last reply, at the task's recorded pass rate, so arms that differ anywhere pass or fail independently.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from random import Random
from statistics import fmean, median

from tabulate import tabulate

HIGH_RISK = 10

AGENT = """
import os

import httpx2

client = httpx2.Client(base_url=os.environ["AIRLINE_URL"], timeout=60, trust_env=False, verify=False)


def converse(task, trial, prompt="Follow the airline's policy.", changed_tool=None):
    messages = [{"role": "system", "content": prompt}, {"role": "user", "content": task}]
    while True:
        body = {"model": "gpt-4o", "messages": messages}
        # Any other header would count as a difference between the two agents.
        reply = client.post("/chat/completions", json=body, headers={"x-request-id": str(trial.seed)}).json()
        if "outcome" in reply:
            return reply["outcome"]
        messages.append(reply["choices"][0]["message"])
        for message in reply["what_followed"]:
            if message["role"] == "tool" and message["name"] == changed_tool:
                message["content"] += " (in a new form)"
            messages.append(message)


def unchanged(input, trial):
    return converse(input, trial)


def other_tool(input, trial):
    return converse(input, trial, changed_tool=os.environ["CHANGED_TOOL"])


def other_prompt(input, trial):
    return converse(input, trial, prompt="Follow the airline's policy, and be brief.")
"""


def turns_of(messages):
    """Each reply of the model, with what the tools and the user said next."""
    turns = []
    for message in messages[1:]:
        if message["role"] == "assistant":
            turns.append((message, []))
        else:
            turns[-1][1].append(message)
    return turns


class Airline(ThreadingHTTPServer):
    """A reply depends only on the request, the trial's seed and `draw`, so two releases can be given the same luck."""

    def __init__(self, data):
        super().__init__(("127.0.0.1", 0), Handler)
        self.conversations, self.rewards = defaultdict(list), defaultdict(list)
        with (data / "tau-bench" / "gpt-4o_airline_conversations.jsonl").open(encoding="utf-8") as file:
            for row in map(json.loads, file):
                self.conversations[f"task {row['task_id']}"].append(turns_of(row["messages"]))
                self.rewards[f"task {row['task_id']}"].append(row["reward"])
        self.calls_per_pass = sum(fmean(map(len, each)) for each in self.conversations.values())
        self.draw, self.calls, self.lock = "", 0, threading.Lock()

    def tools(self):
        turns = (turn for task in self.conversations.values() for conversation in task for turn in conversation)
        return sorted({message["name"] for _, followed in turns for message in followed if message["role"] == "tool"})

    def reply(self, data, seed):
        with self.lock:
            self.calls += 1
        random = Random(f"{self.draw} {seed} ".encode() + data)
        messages = json.loads(data)["messages"]
        task, earlier = messages[1]["content"], [each for each in messages if each["role"] == "assistant"]
        chosen = int(earlier[0]["name"][0]) if earlier else random.randrange(len(self.conversations[task]))
        turns = self.conversations[task][chosen]
        message, followed = turns[len(earlier)]
        # No two samples of a model are alike, and the name also tells the server which conversation it is in.
        message = message | {"name": f"{chosen}-{random.getrandbits(48):x}"}
        reply = {
            "object": "chat.completion",
            "model": "gpt-4o-2024-05-13",
            "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
            "usage": {"prompt_tokens": len(data) // 4, "completion_tokens": 50, "cost": 0.01},
            "what_followed": followed,
        }
        if len(earlier) + 1 == len(turns):
            reply["outcome"] = f"{task} {'solved' if random.choice(self.rewards[task]) else 'missed'}"
        return json.dumps(reply).encode()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self.server.reply(self.rfile.read(int(self.headers["content-length"])), self.headers["x-request-id"])
        head = f"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: {len(body)}\r\n\r\n"
        self.wfile.write(head.encode() + body)

    def log_message(self, *arguments):
        pass


class Project:
    def __init__(self, root, server, python):
        self.root, self.server, self.python = root, server, python
        self.env = os.environ | {"AIRLINE_URL": f"http://127.0.0.1:{server.server_port}/v1"}
        self.env |= {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": "-p sealed"}
        tasks = list(server.conversations)
        high = Random(0).sample(tasks, HIGH_RISK)
        risks = {task: "high" if task in high else "medium" for task in tasks}
        cases = [{"id": task, "input": task, "expected": f"{task} solved", "risk": risks[task]} for task in tasks]
        (root / "airline").mkdir(parents=True)
        for name, text in {
            "pytest.ini": "[pytest]\n",
            "agent.py": AGENT,
            "airline/sealed.yaml": "verifier: exact\ncases: [cases.jsonl]\nnear_misses: [near_misses.jsonl]\n",
            "airline/cases.jsonl": "\n".join(map(json.dumps, cases)),
            "airline/near_misses.jsonl": json.dumps({"case": tasks[0], "answer": f"{tasks[0]} missed"}),
        }.items():
            (root / name).write_text(text)
        self.run("pytest_sealed_eval.cli", "seal", "airline", "-m", "first version", codes=(0,))

    def run(self, *arguments, codes, **env):
        command = [self.python, "-m", *arguments]
        ended = subprocess.run(command, cwd=self.root, env=self.env | env, capture_output=True, text=True)
        assert ended.returncode in codes, ended.stdout + ended.stderr
        return ended.returncode

    def passes(self, candidate, *options, draw=0, tool=""):
        """What one verdict costs, in passes of one agent over the suite."""
        self.server.draw, self.server.calls = draw, 0
        agents = [f"--sealed-agent=agent.py:{candidate}", "--sealed-baseline=agent.py:unchanged"]
        code = self.run("pytest", "--sealed", *agents, *options, codes=(0, 10), CHANGED_TOOL=tool)
        shutil.rmtree(self.root / ".sealed" / "runs")
        passes = self.server.calls / self.server.calls_per_pass
        print(candidate, tool, *options, f"{passes:.2f}", "refused" if code else "released", file=sys.stderr)
        return passes

    def passes_with_store(self, candidate, **options):
        """Each run starts from the recording alone."""
        shutil.copytree(self.root / "recorded", self.root / "replies", copy_function=os.link)
        try:
            return self.passes(candidate, "--sealed-replies=replies", **options)
        finally:
            shutil.rmtree(self.root / "replies")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=3, help="runs to average over, where the system prompt changes")
    parser.add_argument("--tools", type=int, default=14, help="how many of the tools to change, one at a time")
    parser.add_argument("--release", metavar="PYTHON")
    arguments = parser.parse_args()
    with Airline(Path(os.environ["SEALED_EVAL_DATA"])) as server, tempfile.TemporaryDirectory() as folder:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        project = Project(Path(folder, "now"), server, sys.executable)
        recording = project.passes("unchanged", "--sealed-record", "--sealed-replies=recorded", draw="recording")
        measures, draws = (project.passes, project.passes_with_store), range(arguments.runs)
        tools = server.tools()[: arguments.tools]
        rows = [["no request", *(measure("unchanged") for measure in measures)]]
        if tools:
            medians = (median(measure("other_tool", tool=each, draw=each) for each in tools) for measure in measures)
            rows.append([f"one tool's result, median of {len(tools)}", *medians])
        means = (fmean(measure("other_prompt", draw=n) for n in draws) for measure in measures)
        rows.append(["the system prompt", *means])
        if arguments.release:
            release = Project(Path(folder, "release"), server, arguments.release)
            rows.append(["the same, in the release", fmean(release.passes("other_prompt", draw=n) for n in draws)])
        server.shutdown()
    print(tabulate(rows, ["The change alters", "No store", "Baseline recorded"], "github", floatfmt=".2f"))
    print(f"\nA pass is {server.calls_per_pass:.0f} calls. Recording took {recording:.1f} passes.")


if __name__ == "__main__":
    main()
