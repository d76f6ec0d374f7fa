"""A world whose state is a SQLite database."""

import math
import sqlite3
from contextlib import closing
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import NamedTemporaryFile

from ..core.errors import did_you_mean
from ..core.values import Json, as_text, canonical
from .folders import inside


class SQLiteWorld:
    """Subclass it, set `schema`, and write `@tool` methods that use `self.db`.

        class Filings(SQLiteWorld):
            schema = "CREATE TABLE revenue (company TEXT, usd INTEGER)"

            @tool
            def file_revenue(self, company: str, usd: int) -> None:
                self.db.execute("INSERT INTO revenue VALUES (?, ?)", (company, usd))

    The fixture is one of:

    - nothing, for empty tables;
    - `{table: [rows]}`, each row a mapping of column to value or a list of values;
    - the name of a `.sql` file in the suite, which runs after `schema`;
    - the name of a database file in the suite, which is copied and takes the place of `schema`.

    `self.db` is a `sqlite3.Connection` that any thread may use. It gives rows as dicts and enforces foreign keys. Each
    statement commits at once, unless it follows a `BEGIN`. A subclass's `__init__` passes on the arguments it takes.
    """

    schema = ""
    """The SQL that creates the tables."""

    def __init__(self, fixture: Json, folder: Path | None = None, scratch: Path | None = None) -> None:
        file = None
        if isinstance(fixture, str) and fixture:
            if folder is None:
                raise ValueError("the fixture names a file, so __init__ must take `folder` and pass it on")
            file = inside(folder, fixture)
        copied = file is not None and file.suffix.lower() != ".sql"
        with NamedTemporaryFile(suffix=".db", dir=scratch, delete=False) as database:
            self._path = Path(database.name)
            if file and copied:
                database.write(file.read_bytes())
        self.db = sqlite3.connect(self._path, isolation_level=None, check_same_thread=False)
        # Without spilling, the file holds only what is committed, and a large transaction locks no reader out.
        self.db.executescript("PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY; PRAGMA cache_spill = OFF")
        if not copied:
            self.db.executescript(self.schema)
        if file and not copied:
            self.db.executescript(file.read_text("utf-8-sig"))
        elif fixture and not file:
            self._insert(fixture)
        self.db.execute("PRAGMA foreign_keys = ON")
        self.db.row_factory = _named
        # A connection of its own cannot see a transaction that was left open.
        self._reader = sqlite3.connect(self._path, timeout=0.2, check_same_thread=False)

    def state(self) -> dict[str, list[dict[str, Json]]]:
        """Each table's committed rows, as dicts, in the order of their row ids. A blob is `{"hex": ...}`."""
        try:
            return _contents(self._reader)
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
        # An exclusive transaction keeps readers out, but it has not touched the file yet.
        with closing(sqlite3.connect(f"{self._path.as_uri()}?immutable=1", uri=True)) as reader:
            return _contents(reader)

    def close(self) -> None:
        """Close the database and delete its file."""
        self._reader.close()
        self.db.close()
        self._path.unlink(missing_ok=True)

    def _insert(self, fixture: Json) -> None:
        if not isinstance(fixture, dict):
            raise ValueError(f"the fixture must be {{table: [rows]}} or a file's name, but is {as_text(fixture):.60}")
        tables = _tables(self.db)
        self.db.execute("BEGIN")
        for table, rows in fixture.items():
            if table.lower() not in map(str.lower, tables):
                raise ValueError(f"the fixture fills {table!r}, which `schema` lacks. {did_you_mean(table, tables)}")
            if not isinstance(rows or [], list) or not all(isinstance(row, dict | list) for row in rows or ()):
                raise ValueError(f"the fixture must give {table!r} a list of rows, but gives {as_text(rows):.60}")
            for row in rows or ():
                _insert_row(self.db, table, row)
        self.db.execute("COMMIT")


def _insert_row(db: sqlite3.Connection, table: str, row: dict[str, Json] | list[Json]) -> None:
    columns = f"({', '.join(map(_quoted, row))})" if isinstance(row, dict) else ""
    given = row.values() if isinstance(row, dict) else row
    values = [canonical(value).decode() if isinstance(value, dict | list) else value for value in given]
    placeholders = ", ".join("?" * len(values))
    db.execute(f"INSERT INTO {_quoted(table)} {columns} VALUES ({placeholders})", values)


def _tables(db: sqlite3.Connection) -> list[str]:
    names = db.execute("SELECT name FROM sqlite_master WHERE type = 'table' ORDER BY name")
    return [name for (name,) in names if not name.startswith("sqlite_")]


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _named(cursor: sqlite3.Cursor, row: tuple[Json, ...]) -> dict[str, Json]:
    return {column[0]: value for column, value in zip(cursor.description, row, strict=True)}


def _contents(db: sqlite3.Connection) -> dict[str, list[dict[str, Json]]]:
    db.text_factory = partial(str, encoding="utf-8", errors="replace")
    with db:
        db.execute("BEGIN")  # One lock for all the tables.
        return {table: _rows(db, table) for table in _tables(db)}


def _rows(db: sqlite3.Connection, table: str) -> list[dict[str, Json]]:
    cursor = db.execute(f"SELECT * FROM {_quoted(table)} NOT INDEXED")
    names, rows = [column[0] for column in cursor.description], cursor.fetchall()
    # Converting each value is slow, and few tables hold a type that might need it.
    types = set(map(type, chain.from_iterable(rows)))
    if bytes in types or float in types:
        rows = [tuple(map(_as_json, row)) for row in rows]
    return [dict(zip(names, row, strict=False)) for row in rows]


def _as_json(value: Json) -> Json:
    if isinstance(value, bytes):
        return {"hex": value.hex()}
    return str(value) if isinstance(value, float) and math.isinf(value) else value
