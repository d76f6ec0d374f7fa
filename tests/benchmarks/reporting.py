"""Time the analysis and each report format: python tests/benchmarks/reporting.py [CASES]

Every other case is lost against a baseline, and there are 500 tags.
"""

import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from pytest_sealed_eval.core.case import Case
from pytest_sealed_eval.reports import json, markdown, terminal
from pytest_sealed_eval.reports.html import page
from pytest_sealed_eval.runs.summary.summarize import summarize
from support.reported import crowd, reported, store_trials


def measure(name, function):
    times = []
    for _ in range(5):
        start = time.process_time()
        result = function()
        times.append(time.process_time() - start)
    size = f"{len(result.encode()) / 1000:10,.0f} kB" if isinstance(result, str) else ""
    print(f"{name:32}{min(times) * 1000:7,.0f} ms{size}")


def main(size):
    with tempfile.TemporaryDirectory() as folder:
        root, (candidate, baseline, cases) = Path(folder), crowd(size)
        alone = store_trials(root, baseline, cases=[Case(case.id) for case in cases], floors={"all": 1})
        paired = store_trials(root, candidate, baseline, cases)
        report, run = reported(root, candidate, baseline, cases)
        measure("analysis, one arm that passes", lambda: summarize(*alone))
        measure("analysis, both arms", lambda: summarize(*paired))
        measure("terminal", lambda: terminal.render(report))
        measure("JSON", lambda: json.render([report]))
        measure("Markdown", lambda: markdown.render([report]))
        measure("HTML", lambda: page.render([report], {report.run: run}))


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 10_000)
