"""An agent that fills a store as it starts, such as an index of documents, also fills it for the agent beside it."""

import os
import re
from functools import lru_cache
from pathlib import Path

from ...agents.git.outside import data_outside
from ...core.hosts import is_local
from ...workers.wire import Sources
from .disk_caches import last_change

_CLIENTS = """
    chromadb qdrant_client weaviate pymilvus elasticsearch opensearchpy meilisearch typesense redis pymongo neo4j
    psycopg psycopg2 asyncpg pgvector lancedb
"""
_EMPTIES = re.compile(
    r"(?i)(delete|recreate|drop|reset)_(collection|table|index|all)|force_recreate|flush(db|all)|indices\.delete"
    r"|\bdrop table "
)
_MAY_EMPTY = re.compile(r"(?i)\.(delete|reset|drop)\(|overwrite['=]|rmtree\(|delete from |truncate (table|\w+['\";])")
"""A tool may do these to a single record, so they count only in what runs on import."""
_ADDS = re.compile(
    r"(?i)\binsert (or \w+ )?into\b|\.(upsert\w*|insert_(one|many)|upload_\w+|(add|from)_(texts|documents))\("
    r"|\.add\(.*\b(ids|documents|embeddings)="
)


def _local_services(sources: Sources) -> list[str]:
    """Those on this machine or a private network. A hosted one is not made afresh for a run."""
    addresses = ((each, each.rpartition(":")[0].strip("[]")) for each in sources.services)
    return sorted(address for address, host in addresses if not host or is_local(host))


def stores_used(sources: Sources, root: Path, started: float) -> list[str]:
    """The local services that an agent has reached, and its data outside the project that changed after `started`."""
    outside = data_outside(sources.loaded | sources.made, [str(root)])
    written = [os.path.basename(file) for file in outside if last_change(Path(file)) >= started]
    return [*_local_services(sources), *sorted(written)]


def store_clients(sources: Sources) -> list[str]:
    """The libraries by which an agent may reach a store later on."""
    return sorted(sources.libraries.intersection(_CLIENTS.split()))


def can_delete(sources: Sources) -> bool:
    """Whether the agent's own code can delete a store's content, as an import does that starts its index afresh."""
    anywhere, on_import = _statements(sources.imported)
    return bool(_EMPTIES.search(anywhere) or _MAY_EMPTY.search(on_import))


def only_adds(sources: Sources) -> bool:
    """Whether its import puts data in a store, and leaves what is there."""
    _, on_import = _statements(sources.imported)
    return bool(_ADDS.search(on_import)) and not can_delete(sources)


@lru_cache(maxsize=4)
def _statements(modules: frozenset[str]) -> tuple[str, str]:
    """The text of all, and of those that run on import."""
    from ...agents.git.programs import read_text  # Slow to import.
    from ...agents.git.statements import PythonCode

    code = PythonCode({path: read_text(Path(path)) for path in modules})
    return "\n".join(each.text for each in code.statements), "\n".join(each.text for each in code.run_on_import())
