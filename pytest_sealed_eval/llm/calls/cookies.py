"""Telling an agent's own cookies, which may choose a gateway's model, from those that a server gave its client."""

from typing import Any

from .types import HeaderPairs

_OWN_COOKIE = "own-cookie"


class ServerCookies:
    """From now on, notes each cookie that a server sets in any client of `library`."""

    def __init__(self, library: Any) -> None:
        self._given: set[tuple[str, str]] = set()
        extract = library.Cookies.extract_cookies

        def noting(jar: Any, response: Any) -> None:
            self._given.update(_parsed(line.partition(";")[0]) for line in response.headers.get_list("set-cookie"))
            extract(jar, response)

        library.Cookies.extract_cookies = noting

    def with_own(self, headers: HeaderPairs) -> HeaderPairs:
        """The headers and, since a reply's key ignores `cookie`, one more for each cookie that no server has set."""
        sent = {_parsed(each) for name, line in headers if name == "cookie" for each in line.split(";") if each.strip()}
        return [*headers, *((_OWN_COOKIE, "=".join(cookie)) for cookie in sorted(sent - self._given))]


def _parsed(cookie: str) -> tuple[str, str]:
    name, _, value = cookie.partition("=")
    return name.strip(), value.strip()
