"""Parquet files. A row's line is its number, from 1."""

import io
import math
from datetime import datetime, time

import msgspec

from ...core.errors import Invalid, Problem
from ...core.text import one_line
from ...core.values import Json
from .limits import MAX_FILE, check_unpacked
from .parsed_file import ParsedFile

_BATCH_ROWS = 1024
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
        # A repeated value is stored once, so only reading shows the true size. No one batch may go far past the limit.
        largest_row = max([1, *(group.total_byte_size for group in groups)])
        batches, size = [], 0
        for batch in file.iter_batches(max(1, min(_BATCH_ROWS, MAX_FILE // largest_row)), use_threads=False):
            size += batch.nbytes
            check_unpacked(name, size)
            batches.append(batch)
        for batch in batches:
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
