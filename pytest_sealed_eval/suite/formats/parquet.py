"""Parquet files. A row's line is its number, from 1."""

import io
import math
from collections.abc import Iterator
from datetime import datetime, time
from itertools import accumulate
from typing import Any

import msgspec

from ...core.errors import Invalid, Problem
from ...core.text import one_line
from ...core.values import Json
from .limits import MAX_FILE, check_unpacked
from .parsed_file import ParsedFile

_BATCH_ROWS = 64
_POINTER_SIZE = 8


def read_parquet(name: str, data: bytes) -> ParsedFile:
    """The rows with their nested values, and without their nulls. Raises `Invalid`, or `ImportError`."""
    import pyarrow
    from pyarrow import parquet

    rows: list[dict[str, Json]] = []
    try:
        file = parquet.ParquetFile(io.BytesIO(data))
        groups = [file.metadata.row_group(index) for index in range(file.num_row_groups)]
        chunks = [group.column(index) for group in groups for index in range(group.num_columns)]
        check_unpacked(name, sum(chunk.total_uncompressed_size + chunk.num_values * _POINTER_SIZE for chunk in chunks))
        # A repeated value is stored once, so only a first reading, of which nothing is kept, shows the true size.
        largest_row = max([1, *(group.total_byte_size for group in groups)])
        batch_rows = max(1, min(_BATCH_ROWS, MAX_FILE // largest_row))
        for size in accumulate(batch.nbytes for batch in _batches(file, batch_rows)):
            check_unpacked(name, size)
        for batch in _batches(file, batch_rows):
            for row in batch.to_pylist(maps_as_pydicts="strict"):
                cells = {key: _as_json(value) for key, value in row.items() if not key.startswith("__index_level_")}
                rows.append({key: value for key, value in cells.items() if value is not None})
    except UnicodeDecodeError:
        raise Invalid(
            Problem("the row holds bytes that are not text", name, len(rows) + 1, "Drop that column.")
        ) from None
    except (pyarrow.ArrowException, OSError, ValueError, KeyError, OverflowError) as error:
        message = f"this cannot be read as Parquet: {one_line(str(error))}"
        raise Invalid(Problem(message, name, advice="Export or download it again.")) from None
    return ParsedFile(name, rows, range(1, len(rows) + 1))


def _batches(file: Any, size: int) -> Iterator[Any]:
    for batch in file.iter_batches(size, use_threads=False):
        for index, field in enumerate(batch.schema):
            if field.type == "float32":
                # By way of text, since 0.1 would otherwise become 0.10000000149.
                batch = batch.set_column(index, field.name, batch[index].cast("string").cast("float64"))
            elif hasattr(batch[index], "dictionary_decode"):
                batch = batch.set_column(index, field.name, batch[index].dictionary_decode())
        yield batch


def _as_json(value: object) -> Json:
    match value:
        case dict():
            return {str(key): _as_json(item) for key, item in value.items()}
        case list():
            return [_as_json(item) for item in value]
        case bytes():
            return value.decode()
        case float() if not math.isfinite(value):
            # A data frame marks a missing value with NaN.
            return None if math.isnan(value) else str(value)
        case datetime():
            is_date = value.time() == time() and not value.tzinfo
            return str(value.date() if is_date else value)
    return msgspec.to_builtins(value, enc_hook=str)
