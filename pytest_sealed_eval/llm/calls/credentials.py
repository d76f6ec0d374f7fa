"""The credentials that a request carries."""

from urllib.parse import parse_qsl, urlsplit

from ..apis.keys import CREDENTIAL_NAME
from .types import HeaderPairs


def credentials_in(url: str, headers: HeaderPairs, shortest: int) -> list[str]:
    """Those of at least `shortest` characters, each without a scheme such as `Bearer`."""
    address = urlsplit(url)
    values = [value for name, value in (*headers, *parse_qsl(address.query)) if CREDENTIAL_NAME.search(name.lower())]
    credentials = (value.rpartition(" ")[2] for value in (*values, address.password or ""))
    return [each for each in credentials if len(each) >= shortest]
