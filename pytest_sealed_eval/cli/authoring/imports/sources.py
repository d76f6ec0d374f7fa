"""Which tool a file comes from."""

from glob import escape
from pathlib import Path

from ....core.errors import Invalid
from ....suite.formats.rows import parse_rows, read_file
from .promptfoo import are_tests, import_config, is_config
from .promptfoo_values import read_data
from .pydantic_evals import import_dataset, is_dataset
from .types import Imported


def import_file(path: Path) -> Imported | None:
    """The file in our terms, or None if it is a plain file of cases. Raises `SealedError` if it cannot be read."""
    try:
        source = parse_rows(str(path), read_file(path), None, ("__expected", "__expected1"))
    except Invalid as error:
        if "__expected" in str(error):
            raise
        return None  # A plain table may have its header elsewhere. If not, its own reader says the same.
    document = source.value
    if is_dataset(document):
        return import_dataset(document)
    if is_config(document):
        return import_config(read_data(path), path.parent)
    if not isinstance(document, list):
        return None
    is_sheet = any(column.startswith("__expected") for column in getattr(source, "columns", ()))
    if is_sheet or are_tests(document):
        return import_config({"tests": escape(path.name)}, path.parent)
    return None
