"""How long hiding secrets takes for one record, and that it grows in step with the text.

python tests/benchmarks/hiding_secrets.py
"""

import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from pytest_sealed_eval.core.record import Record
from pytest_sealed_eval.core.secrets.hiding import Secrets
from pytest_sealed_eval.core.values import encode
from support.made_up_keys import token


def milliseconds(secrets, answer, repeats):
    record = Record("c1", answer=answer)
    stored = encode(record)
    started = time.process_time()
    for _ in range(repeats):
        if secrets.occur_in(stored):
            secrets.hide(record)
    return (time.process_time() - started) / repeats * 1000


def main():
    secrets = Secrets()
    secrets.learn((f"KEY_{n}", token(n)) for n in range(10))
    prose = "".join(page.read_text() for page in sorted(Path(__file__).parents[2].glob("docs/**/*.md")))
    answers = {
        "short": "42",
        "100 kB": prose[:100_000],
        "100 kB with a key": f"{prose[:100_000]} sk-{token('a')}",
    }
    for name, answer in answers.items():
        print(f"{name}: {milliseconds(secrets, answer, 20):.3f} ms")

    starts = [
        *("sk-", "ghp_", "AKIA", "ABSK", "xoxb-", "/services/T", "/api/webhooks/", "://", "password=", "AccountKey="),
        "eyJ",
        "eyJa-",
        "AIza",
        "SG.",
        "://a:",
        "%3A%2F%2Fa%3A",
        ";pwd={",
        "?key=",
        "Bearer ",
        "[$",
        token(1)[:9],
    ]
    starts += ["BEGIN PRIVATE KEY-----", "authorization: ", "sk-a-", "eyJaaaaaaaaaaa.eyJ"]
    growth = {}
    for start in starts:
        texts = [[start * (size // len(start)), start + "a" * size, start + " " * size] for size in (10_000, 80_000)]
        small, large = (sum(milliseconds(secrets, text, 1) for text in each) for each in texts)
        growth[start] = (round(large / small, 1), round(large))
    for start in sorted(growth, key=lambda start: growth[start][1])[-5:]:
        print(f"{start!r} 8 times as long: {growth[start][0]} times the time, {growth[start][1]} ms")


if __name__ == "__main__":
    main()
