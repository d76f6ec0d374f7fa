"""What pytest calls a case."""

import re
from urllib.parse import quote

_NOT_IN_NODE_IDS = re.compile(
    r"[%\[\]@\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ufffe\uffff]|:(?=:|$)|^:|^g(?=ate$)"
)


def item_name(case: str) -> str:
    """A case id, with whatever pytest or a terminal would take for syntax percent-encoded."""
    return _NOT_IN_NODE_IDS.sub(lambda found: "%67" if found[0] == "g" else quote(found[0], safe=""), case)
