"""An agent that fills a store as it starts, such as an index of documents, also fills it for the agent beside it.

So a candidate that may use one runs before the baseline is imported, and must not owe a case to the baseline.
"""

import os
from collections.abc import Iterable
from pathlib import Path

from ...agents.git.outside import data_outside
from ...core.hosts import is_local
from ...core.text import some
from ...workers.wire import Sources
from .disk_caches import last_change

_CLIENTS = """
    chromadb qdrant_client weaviate pymilvus elasticsearch opensearchpy meilisearch typesense redis pymongo neo4j
    psycopg psycopg2 asyncpg pgvector lancedb
"""


def local_services(sources: Sources) -> list[str]:
    """Those on this machine or a private network. A hosted one is not made afresh for a run."""
    return sorted(each for each in sources.services if ":" not in each or is_local(each.rpartition(":")[0].strip("[]")))


def possible_stores(at_import: Sources, root: Path, started: float) -> list[str]:
    """Name what an agent may be filling, going by its import. `started` is a time before that."""
    outside = data_outside(at_import.loaded | at_import.made, [str(root)])
    written = [os.path.basename(file) for file in outside if last_change(Path(file)) >= started]
    return [*local_services(at_import), *sorted(written), *sorted(at_import.libraries.intersection(_CLIENTS.split()))]


def owed_to_baseline(ids: Iterable[str], stores: Iterable[str]) -> tuple[str, str]:
    """What to say of cases that the candidate passed only once the baseline had started."""
    return (
        f"The candidate never passed {some(sorted(ids))} until the baseline had started, which always did. "
        f"It may be using what the baseline put in {some(list(stores), 3)}.",
        "Repair the agent. To keep the two apart, give each checkout a store of its own.",
    )
