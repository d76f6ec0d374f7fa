"""Both sides of the conversations that Sierra recorded with gpt-4o on tau-bench, played again.

The user's first message starts with the recording's number, by which both sides find their place.
"""

import json
import os
import urllib.request
from collections import defaultdict
from contextlib import suppress
from functools import cache
from itertools import cycle
from pathlib import Path

STOP = "###STOP###"


@cache
def rows(name):
    text = Path(os.environ["SEALED_EVAL_DATA"], "tau-bench", name).read_text("utf-8")
    return [json.loads(line) for line in text.splitlines()]


def recordings():
    return rows("gpt-4o_airline_conversations.jsonl")


def number_in(first_message):
    return int(first_message.partition(" ")[0])


def recorded_user():
    """A function from the messages that the user's model is sent to what it says. A task's recordings take turns."""
    numbers = defaultdict(list)
    for number, each in enumerate(recordings()):
        numbers[rows("airline_tasks.jsonl")[each["task_id"]]["instruction"].strip()].append(number)
    upcoming = {persona: cycle(found) for persona, found in numbers.items()}

    def next_message(messages):
        said = [each["content"] for each in messages if each["role"] == "assistant"]
        persona = max((each for each in upcoming if each in messages[0]["content"]), key=len)
        number = number_in(said[0]) if said else next(upcoming[persona])
        lines = [each["content"] for each in recordings()[number]["messages"] if each["role"] == "user"]
        return lines[len(said)] if said else f"{number} {lines[0]}"

    return next_message


def play_turn(input, earlier, call):
    """Make the calls that gpt-4o made after this message, and return its reply."""
    said = [each["content"] for each in earlier if each["role"] == "user"] + [input]
    messages = recordings()[number_in(said[0])]["messages"]
    start = [position for position, each in enumerate(messages) if each["role"] == "user"][len(said) - 1]
    for message in messages[start:]:
        if message["role"] == "assistant" and not message.get("tool_calls"):
            return message["content"]
        for wanted in message.get("tool_calls") or ():
            with suppress(LookupError, TypeError, ValueError, urllib.error.HTTPError):
                call(wanted["function"]["name"], json.loads(wanted["function"]["arguments"]))
    if messages[-1].get("name") != "transfer_to_human_agents":
        raise EOFError("the benchmark cut this conversation off")
    return ""


def agent(input, tools, trial):
    return play_turn(input, trial.messages, lambda name, arguments: tools[name](**arguments))


def serve(request):
    """The same agent, as the behaviour of an HTTP service."""
    sent = request.json
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def call(name, arguments):
        opener.open(f"{sent['tools_url']}/{name}", json.dumps(arguments).encode()).close()

    try:
        request.reply({"answer": play_turn(sent["input"], sent["messages"], call)})
    except EOFError as error:
        request.reply({"error": str(error)}, 400)


def rewards_of(project, report):
    """The verdict on each recording that a run played, by its number."""
    verdicts = report["cases"]
    return {
        number_in(record["transcript"][0]["content"]): verdicts[record["case"]]["candidate"][record.get("trial", 0)]
        for record in project.records(report["run"])
    }
