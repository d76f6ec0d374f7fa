"""Whether a name says that its value is a credential.

A name can only hint at that, and the safe way to be wrong depends on what follows from the answer. So there is one
test for each use, and a word that suits one may not suit the others.
"""

import re

_MAY_HOLD = (
    r"(?i)(KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL|COOKIE|AUTHORIZATION|BEARER|_PWD|_SK$"
    r"|(^|_)(JWT|SAS|SALT)$"
    r"|(?-i:^[Pp]wd)|(^|_)(PAT|PASS|PW|AUTH))S?\d*($|[_.-])"
)
_ONLY_HOLDS = (
    r"(?i)(KEY|KEY_ID|TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|PWD|CREDENTIALS?|(^|_)(PAT|PASS|AUTH|DSN|LOGIN|COOKIE))$"
)
_IN_AGENT_FILE = r"(?i)(^key|(api|access|subscription).?key|authorization|cookie|token|secret|password)$"
_IN_HEADER = r"auth|key|token|secret|cookie"
_IN_BODY = r"(?i).*(key|token|secret|password|credentials?|authorization|connection_string)"
_KEYS_OF_DATA = ("cache", "idempotency", "sort", "partition", "primary", "foreign", "public", "row", "object")
_KEY_OF_DATA = rf"(?i)(?:{'|'.join(_KEYS_OF_DATA)})[_.-]*keys?\d?$"
_NAMES_NO_VALUE = r"(?i)(?:^|_)(?:id|name|file|path|dir|url|uri|endpoint|model|version|arn|env|var|sha\d*)s?$"
_NAMES_DATA = (
    r"(?i)(?:^|_)(?:hash|digest|checksum|md5|etag|integrity|fingerprint|thumbprint|commit|rev|revision|ref|image"
    r"|[ug]uid|kid|tenant|audience|deployment|example)(?:e?s)?$"
)


def may_hold_credential(name: str) -> bool:
    """For hiding a variable or a setting. A miss would leak it, so the word may stand anywhere, as in `API_KEY_2`."""
    return any(re.search(_MAY_HOLD, each) for each in (name, words_apart(name)))


def ends_in_credential(name: str) -> bool:
    """Whether that word is the name's last, as in `smtp_pass` and unlike in `token_url`."""
    return bool(re.search(f"{_MAY_HOLD}$", words_apart(name)))


def is_key_of_data(name: str) -> bool:
    """As `cache_key` is."""
    return bool(re.search(_KEY_OF_DATA, name))


def names_no_credential(name: str) -> bool:
    """Whether the name says that its value is something else, as `key_id` and `token_url` do."""
    return bool(re.search(_NAMES_NO_VALUE, words_apart(name))) or is_key_of_data(name)


def names_data(name: str) -> bool:
    """For text that is only near a credential's name. A wrong hit hides a hash or an id, so more names are spared."""
    return names_no_credential(name) or bool(re.search(_NAMES_DATA, words_apart(name)))


def as_variable(name: str) -> str:
    """The name of a setting or an option, with underscores for its dots and dashes."""
    return name.replace("-", "_").replace(".", "_")


def words_apart(name: str) -> str:
    """The name with an underscore between its words, in whichever style it is written."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)


def only_holds_credential(variable: str) -> bool:
    """For overlooking a change to a variable. A wrong hit would mix two agents' trials, so `MAX_TOKENS` is none."""
    return bool(re.search(_ONLY_HOLDS, variable))


def is_credential_option(name: str) -> bool:
    """For refusing a value that is written out in an agent file. A wrong hit bars the run, so `Cache-Key` is none."""
    return bool(re.search(_IN_AGENT_FILE, name))


def is_credential_header(name: str) -> bool:
    """For keeping a header or parameter of a model call out of what is stored. A miss would leak, so any part fits."""
    return bool(re.search(_IN_HEADER, name.lower()))


def is_credential_field(name: str) -> bool:
    """For not quoting a field of a model call's body. A miss would show it, but users need to see `max_tokens`."""
    return bool(re.fullmatch(_IN_BODY, name))
