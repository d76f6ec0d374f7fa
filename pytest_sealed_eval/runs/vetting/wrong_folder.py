"""An agent that runs in another folder than its files are in, and does without them in silence."""

from pathlib import Path

from ...core.files import relative
from ...core.text import some
from ..absent_files import find_hidden, has_hidden_names
from ..header import AgentIdentity


def wrong_folder(used: AgentIdentity, root: Path, suite: Path) -> list[str]:
    """A doubt, with advice, if the agent looked for a file where it may have run, and never at the project's own."""
    absent = [root / pattern for pattern in used.listings if has_hidden_names(pattern)]
    read = {*used.files, *used.env_files, *used.left, *used.listings}
    homes = {root, *((root / path).parent for path in used.files)}
    for folder, advice in (
        (suite, "A command in sealed.yaml runs there. Name an agent file with `command` that lies beside its files."),
        (Path.cwd(), f"Run pytest from {root}, or have the agent find its files from its own path."),
    ):
        patterns = [relative(path, folder) for path in absent if folder != root and path.is_relative_to(folder)]
        found = {path for home in homes for pattern in patterns for path in find_hidden(pattern, home, used.salt)}
        if unread := sorted({relative(path, root) for path in found if path.is_file()} - read):
            where = relative(folder, root)
            return [f"The candidate ran without {some(unread)}, since it looked in {where} instead.", advice]
    return []
