"""How many workers the memory allows."""

import os

import pytest

from pytest_sealed_eval.workers.capacity import free_bytes
from support.project import doubles


def test_workers_are_held_to_what_the_memory_allows(project):
    conftest = """
        import psutil
        real = psutil.virtual_memory()
        psutil.virtual_memory = lambda: real._replace(available=250 * 2**20)
    """
    agent = """
        import os, time
        model = b"x" * 100 * 2**20

        def agent(input, trial):
            open(f"workers/{os.getpid()}", "w").close()
            time.sleep(0.1)
            while len(os.listdir("workers")) < 2:
                time.sleep(0.01)
            trial.note(os.getpid())
            return str(2 * input)
    """
    project.suite(doubles(12), agent=agent, timeout=30)
    (project.root / "workers").mkdir()
    project.write({"conftest.py": conftest})
    result = project.pytest("--sealed-concurrency=256")
    assert result.code == 0, result
    assert len({record["notes"][0] for record in project.records(result.report["run"])}) == 2
    assert result.out.count("memory allows 2 workers") == 1


@pytest.mark.parametrize(
    ("membership", "folder", "names"),
    [
        ("0::/ci/job", "ci", ("memory.max", "memory.current", "inactive_file")),
        ("4:memory:/docker/1", "memory", ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file")),
    ],
)
def test_the_limit_of_an_enclosing_cgroup_counts(project, membership, folder, names):
    limit, usage, cache = names
    project.write({"proc/self/cgroup": f"3:cpu:/\n{membership}\n"})
    project.write(
        {limit: "1000\n", usage: "700\n", "memory.stat": f"{cache} 200\n"}, os.path.join("sys/fs/cgroup", folder)
    )
    assert free_bytes(project.root) == 500
