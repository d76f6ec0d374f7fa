"""Recognising a credential by its shape, or by the text around it.

Agents write the text, so every pattern has to take linear time. Repeats are possessive, and a pattern that can fail
after a repeat either bounds it or cannot start again inside it.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import NamedTuple

from .pattern_set import PatternSet

_QUOTE = r"""\\{0,3}["']"""
_TOKEN = r"(?:[\w+/~-]|%[0-9A-Fa-f]{2}|[.:](?=\w)){8,}+=*+"
_SETTING = r"(?i:api_?key|secret(?:_?(?:access_?)?key)?|password|(?:access|refresh|auth|api|session|bearer)_?token)"
_PEM_LINES = r"(?:(?:\s|\\{1,2}[nr])*+[A-Za-z0-9+/=]{16,}+)++(?:(?:\s|\\{1,2}[nr])++[A-Za-z0-9+/=]++(?=[\s\\nr]*+-))?"
_PLACEHOLDER = (
    r"(?i)^[$%]\(?[A-Za-z_]+\)?[%s]?$|\$\{|\[\$|^[<{\[].*[>}\]]$|\*\*\*|\.\.\.|xxxx|example|placeholder|redacted|changeme"
    r"|^(your|my|the|db|test)?[_-]?(pass(word|wd)?|pwd|secret|token|postgres|root|admin|guest|user)(123)?$|^your[_-]"
)
_DOTTED_NAME = re.compile(r"[a-z_-]++(?:\.(?:[a-z_-]++|\d++))++")
_WORDS = re.compile(r"(?:(?:[A-Z]?[a-z]{1,20}+|[A-Z]{1,20}+|\d{1,4}+)\d{0,2}+(?:[-_./ ]++|\Z))++")


def looks_random(text: str) -> bool:
    """Whether text is more than words and small numbers, as `sk-learn-1.5` and `ACCESS_TOKEN` are not."""
    return not _WORDS.fullmatch(text.lstrip("-_./ "))


def _is_password(text: str) -> bool:
    return not re.search(_PLACEHOLDER, text)


def _is_key(text: str) -> bool:
    return looks_random(text) and _is_password(text)


def _is_key_and_no_code(text: str) -> bool:
    return any(map(str.isdigit, text)) and _is_key(text)


class SecretShape(NamedTuple):
    """A kind of credential, which is the only group of `pattern`, if `accepts` agrees.

    Text that holds one also matches `hint`, even as JSON. That is a pattern of RE2, which finds all hints in one pass.
    """

    hint: str
    pattern: str
    accepts: Callable[[str], bool] = _is_key


def _at_word_start(prefix: str) -> str:
    """A pattern for a prefix that starts a word, or follows an escape. Looking behind afterwards is much quicker."""
    text = re.escape(prefix)
    return rf"{text}(?:(?<![A-Za-z0-9]{text})|(?<=\\[nrt]{text})|(?<=%[0-9A-F]{{2}}{text}))"


def _prefixed(prefixes: str, rest: str = r"[A-Za-z0-9]{20,}+") -> SecretShape:
    """Keys that start with one of some words. They may be shorter than their issuer makes them, as when cut off."""
    words = prefixes.split()
    hint = rf"(?:{'|'.join(map(re.escape, words))})[\w.+/-]{{16}}"
    return SecretShape(hint, rf"((?:{'|'.join(map(_at_word_start, words))}){rest})")


SHAPES = (
    _prefixed("sk-", r"(?=[\w-]{0,40}?[A-Za-z0-9]{16})[\w-]{20,}+"),  # OpenAI, Anthropic, OpenRouter, DeepSeek
    _prefixed("gsk_ xai- pplx- hf_ r8_"),  # Groq, xAI, Perplexity, Hugging Face, Replicate
    _prefixed("ghp_ gho_ ghu_ ghs_ ghr_ npm_"),
    _prefixed("github_pat_ glpat- pypi-AgE lsv2_ tvly- nvapi- hvs.", r"[\w-]{20,}+"),
    _prefixed("sk_live_ sk_test_ rk_live_ whsec_ shpat_ dop_v1_ lin_api_ ntn_"),
    _prefixed("AIza ya29. GOCSPX-", r"[\w-]{20,}+"),  # Google
    _prefixed("AKIA ASIA", r"[A-Z2-7]{16}\b")._replace(accepts=_is_password),  # AWS
    _prefixed("ABSK", r"[A-Za-z0-9+/]{40,}+=*+"),  # Bedrock
    _prefixed("dapi", r"[a-f0-9]{32}"),  # Databricks
    _prefixed("SG.", r"[\w-]{22}\.[\w-]{20,}+"),  # SendGrid
    _prefixed("xox xapp", r"[abeoprs]?-\d[A-Za-z0-9-]{16,}+"),  # Slack
    SecretShape(
        r"\.eyJ", rf"({_at_word_start('eyJ')}(?<![_-]eyJ)[\w-]{{10,300}}+\.eyJ[\w-]{{10,}}+(?:\.[\w-]++)?)"
    ),  # JWT
    SecretShape("PRIVATE KEY", rf"BEGIN [A-Z ]{{0,20}}PRIVATE KEY(?: BLOCK)?-----({_PEM_LINES})"),
    SecretShape("PRIVATE KEY", rf"\A(?:\.\.\. )?({_PEM_LINES})[\s\\nr]*+-----END [A-Z ]{{0,20}}PRIVATE KEY"),
    SecretShape("/services/T", r"/services/(T[A-Z0-9]{8,12}/B[A-Z0-9]{8,12}/[A-Za-z0-9]{8,}+)"),  # Slack's webhooks
    SecretShape(r"hooks\.slack", r"hooks\.slack\.com/(?:workflows|triggers)/([\w/]{20,}+)"),
    SecretShape(
        "/api/webhooks/|/IncomingWebhook/", r"(?:/api/webhooks/\d{10,22}|/IncomingWebhook)/([\w/-]{20,}+)"
    ),  # Discord, Teams
    # The password of a URL, the same inside another URL, and a key in place of the user, as in Sentry's DSN.
    SecretShape("://[^/ ]*@", r"""://[^/:\s"]{0,100}+:(?!\d++[?#,])([^/\s"]{3,200})@(?=[\w\[])""", _is_password),
    SecretShape("%3A%2F%2F", r"%3A%2F%2F[\w.-]{0,100}+%3A((?:(?!%2F)[\w.~%-]){3,200}?)%40", _is_password),
    SecretShape("://[^/ ]*@", r"://([\w-]{20,200}+):?@"),
    SecretShape(
        r"(?i:key|token|secret|sig|signature|credential)(?:=|%3D)[\w+/~%.:-]{8}",
        r"(?:[?&]|&amp;|%3F|%26)(?i:(?:api|access|auth|subscription|client|refresh|private|x-amz-security)?[_-]?"
        rf"(?:key|token|secret)|sig|x-(?:amz|goog)-(?:signature|credential))(?:=|%3D)({_TOKEN})",
    ),
    SecretShape(r"code=[\w+/-]{40}", rf"[?&;]code=((?=[\w+/-]{{40}}){_TOKEN})", _is_key_and_no_code),  # Azure Functions
    SecretShape("(?i:app_?(?:id|key))=[0-9a-f]{32}", r"[?&;](?i:app_?(?:id|key))=([0-9a-f]{32})\b"),
    # Headers, as they are sent and as a mapping prints.
    SecretShape(r"[Bb]earer(?: |%20)[\w+/~%.:-]{8}", rf"[Bb]earer(?: |%20)({_TOKEN})"),
    SecretShape(
        r"""(?i:authorization|api-key|subscription-key)[\\"']*[:=,]""",
        rf"(?i:authorization|api-key|subscription-key)(?:{_QUOTE})?[:=,] ?(?:b?{_QUOTE})?"
        rf"(?:[A-Za-z-]{{3,10}} )?({_TOKEN})",
    ),
    SecretShape(
        r"""(?i:cookie)[\\"']*[:=,]""",
        rf"(?i:cookie)(?:{_QUOTE})?[:=,] ?(?:b?{_QUOTE})?[\w.-]{{1,60}}+=((?=[^\s;]{{20}}){_TOKEN})",
        _is_key_and_no_code,
    ),
    SecretShape(
        r"; [\w.-]*(?i:session|sessionid|sid|token)=",
        rf"; [\w.-]{{0,40}}?(?i:session|sessionid|sid|token)=((?=[^\s;]{{20}}){_TOKEN})",
        _is_key_and_no_code,
    ),  # A cookie after the first.
    # Settings and keyword arguments, as they print.
    SecretShape(
        rf"""{_SETTING}[\\"']*[:=] ?[\\"']""",
        rf"{_SETTING}(?:{_QUOTE})?[:=] ?{_QUOTE}([\w+/.~-]{{20,2000}}+=*+){_QUOTE}",
        lambda text: _is_key_and_no_code(text) and not _DOTTED_NAME.fullmatch(text),
    ),
    # Connection strings of Azure, ODBC and libpq. The last look much like keyword arguments.
    SecretShape("(?i:AccountKey|AccessKey)=", rf"(?i:AccountKey|AccessKey)=({_TOKEN})"),
    SecretShape(
        "(?i:password|pwd)=",
        r"""[;?&](?i:password|pwd)=(\{[^{}\n]{3,200}+(?=\})|[^\s;&"'\\]{3,}+)""",
        _is_password,
    ),
    SecretShape(
        "(?i:password|pwd)=",
        r"""(?i:password|pwd)=(?!/)([^\s;&"'\\(),\[\]]{8,200}+)(?![(\[])""",
        _is_key_and_no_code,
    ),
)


@cache
def _hints() -> PatternSet:
    return PatternSet([shape.hint.encode() for shape in SHAPES])


def hinted(text: str) -> list[SecretShape]:
    """The shapes that may occur in text."""
    return [SHAPES[position] for position in _hints().found_in(text.encode(errors="replace"))]


def find_credentials(text: str, shapes: Iterable[SecretShape]) -> Iterator[tuple[int, int]]:
    """Where each credential of these shapes starts and ends, from left to right. None overlaps another."""
    spans = []
    for shape in shapes:
        spans += [found.span(1) for found in re.finditer(shape.pattern, text, re.ASCII) if shape.accepts(found[1])]
    reached = 0
    for start, end in sorted(spans, key=lambda span: (span[0], -span[1])):
        if end > reached:
            yield max(start, reached), end
            reached = end
