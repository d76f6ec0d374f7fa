"""Values as YAML that reads back the same."""

import re

import yaml

from ...core.values import Json
from .yaml import NUMBER


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


def _represent_text(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    # YAML counts these rare characters as line breaks, and only an escape keeps them apart from `\n`.
    if re.search("[\x85\u2028\u2029]", text):
        style = '"'
    elif "\n" in text:
        style = "|"
    else:
        style = None
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _represent_text)
# PyYAML would leave the text 1e5 unquoted, since it is no number in YAML 1.1.
_Dumper.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(f"(?:{NUMBER.pattern})$"), list("-+.0123456789"))


def to_yaml(value: Json) -> str:
    """`value` as a YAML document, with its keys in order, and with no aliases and no end marker."""
    text: str = yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=120)
    return text.removesuffix("...\n") if text.endswith("\n...\n") else text
