"""How much memory there is for more workers, and how much one takes."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

# For each version of cgroups: where the groups are, and the names of the limit, the usage and the cache within it.
_VERSION_2 = ("sys/fs/cgroup", "memory.max", "memory.current", "inactive_file")
_VERSION_1 = ("sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file")


def free_bytes(root: Path = Path("/")) -> int:
    """The memory that can still be used, on this machine and within every cgroup that this process is in."""
    import psutil

    return max(0, min([psutil.virtual_memory().available, *_free_in_cgroups(root)]))


def largest_size(pids: Iterable[int]) -> int:
    """The resident bytes of the largest of these processes, or 0 if all have gone."""
    import psutil

    sizes = [0]
    for pid in pids:
        with suppress(psutil.Error):
            sizes.append(psutil.Process(pid).memory_info().rss)
    return max(sizes)


def _free_in_cgroups(root: Path) -> Iterator[int]:
    try:
        memberships = (root / "proc/self/cgroup").read_text().splitlines()
    except OSError:
        return
    for membership in memberships:
        _, controllers, path = membership.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        mount, limit, usage, cache = _VERSION_1 if controllers else _VERSION_2
        group = Path(path.lstrip("/"))
        # A container sees its own group at the top of the mount, whatever the path says.
        for folder in (root / mount / each for each in (group, *group.parents)):
            with suppress(OSError, ValueError):  # No such group, or a limit of "max".
                statistics = dict(line.split() for line in (folder / "memory.stat").read_text().splitlines())
                used = int((folder / usage).read_text()) - int(statistics.get(cache, 0))
                yield int((folder / limit).read_text()) - used
