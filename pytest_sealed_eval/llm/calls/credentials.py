"""The credentials that a request carries."""

from urllib.parse import parse_qsl, urlsplit

from ...core.secrets.names import is_credential_header, is_credential_option
from .types import HeaderPairs


def credentials_in(url: str, headers: HeaderPairs, shortest: int, *, only_certain: bool = False) -> list[str]:
    """Those of at least `shortest` characters, each without a scheme such as `Bearer`.

    `only_certain` leaves out such names as `Idempotency-Key`.
    """
    is_credential = is_credential_option if only_certain else is_credential_header
    address = urlsplit(url)
    values = [value for name, value in (*headers, *parse_qsl(address.query)) if is_credential(name)]
    credentials = (value.rpartition(" ")[2] for value in (*values, address.password or ""))
    return [each for each in credentials if len(each) >= shortest]
