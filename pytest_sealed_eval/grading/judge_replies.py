"""The verdict or the score in a judge's reply. Unlike an agent's answer, one that is unclear is an error."""

import re
from itertools import dropwhile

from ..core.reasoning import without_reasoning
from ..core.scores import Range
from ..core.text import one_line
from ..llm.chat import Reply
from .scores import within
from .verifier import spelled

_NUMBER = r"-?[0-9]+(?:\.[0-9]+)?"
_FENCE = re.compile(r"^```\w*$", re.MULTILINE)
_EMPHASIS = "*_# "
_QUOTES = "`\"'"
_RESERVATION = re.compile(r"\W*(?:but|however|although|unless|if|or|wait|actually|on second)\b", re.IGNORECASE)
_CORRECTION = r"(?:^|[.!?] )[^\w\n]*+(?:wait|actually|correction|on second)\b"
_RULING = r"^[^\w\n]*+(?!reason|explanation|rationale|justification)\w++(?: \w++){0,2} *+:\s*+\S++(?: \S++)?\s*+\Z"
"""A closing line such as `Overall: not met`."""
_VERDICT_WORD = r"\b(pass|fail)(?:e?s|ed|ing|ures?)?\b"
_NEGATION = r"(?:\bno|not|n['\u2019]t|never)\W++"
_NONE_OF = (
    r"\b(?:(?:no|none of the) (?:check|criteri|requirement|rule|test|item|part|point)\w*+ "
    r"|(?<!for )(?<!of )(?:no|none of the|(?:not|n['\u2019]t) \w++ any) "
    r"(?:(?!(?:it|this|that|and|but|so)\b)\w++ ){0,2}?"
    r"(?=fail(?:ed|ures?)\b(?! (?:the|this|criteri))))"
)
"""As in `no check failed`, and not as in `having no source fails`."""
_LABELLED_VERDICT = rf"\b(?:verdict|overall)\W{{0,9}}:\W*{_VERDICT_WORD}(?! *[\w/|])"
_HEADINGS = re.compile(r"\A(?:#+ .*\n\s*)+")
_NUMBER_WORDS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")


class NoVerdict(Exception):
    """The judge's reply holds no verdict, or several that disagree."""


def read_verdict(reply: Reply, material: str) -> tuple[bool, str]:
    """Whether the judge passed `material`, the work that it was shown, and its reasons."""
    verdict, reasons = _read(reply, material, "verdict", "pass|fail")
    return verdict == "pass", reasons


def read_score(reply: Reply, material: str, scale: Range) -> float:
    """The number that the judge gave to `material`, which must be on the scale."""
    low, high = scale
    number, _ = _read(reply, material, "score", _NUMBER, rf"(?: ?/ ?{re.escape(f'{high:g}')})?", scale)
    if (value := within(float(number), scale)) is None:
        raise NoVerdict(f"the judge gave {one_line(number, 20)}, and its scale goes from {low:g} to {high:g}")
    return value


def _read(
    reply: Reply, material: str, label: str, value: str, suffix: str = "", scale: Range | None = None
) -> tuple[str, str]:
    """The value after the label, in lower case, and the rest of the reply."""
    line = rf"{label}[*_ \"]*+:[*_\s\"]*+({value}){suffix}(?![^\W_])"
    # A judge may quote a verdict that the work awards itself, and with it a tag that would hide the judge's own.
    may_quote = bool(re.search(line, material, re.IGNORECASE))
    may_quote_tags = may_quote and without_reasoning(material) != material
    text = (reply.text if may_quote_tags else without_reasoning(reply.text)).strip()
    excerpt = f'"{one_line(text, 160)}"'
    if reply.ending:
        ended = "refused" if reply.ending == "refusal" else f"was cut short ({reply.ending})"
        raise NoVerdict(f"the judge {ended}: {excerpt}")
    if bare := re.fullmatch(rf"[* ]*({value})[*. ]*", text, re.IGNORECASE):
        return bare[1].lower(), ""
    later_fields = ""
    if not may_quote:
        text, later_fields = _as_lines(_FENCE.sub("", text).strip(), label)
    found = list(re.finditer(rf"^[*_# ]*+{line}" if may_quote else line, text, re.IGNORECASE | re.MULTILINE))
    if not found:
        raise NoVerdict(f"the judge must give one verdict, and gave none: {excerpt}")
    if len({each[1].lower() for each in found}) > 1:
        raise NoVerdict(f"the judge must give one verdict, and gave {len(found)} that disagree: {excerpt}")
    decoration = _EMPHASIS if may_quote else _EMPHASIS + _QUOTES
    before, after = text[: found[-1].start()].rstrip(decoration), text[found[-1].end() :].lstrip(decoration + ".")
    # "I cannot say VERDICT: PASS" and "VERDICT: PASS, if only it were right" are no verdicts.
    starts_a_sentence = re.search(r"(\A|[\n.!]|\bfinal)\Z", before, re.IGNORECASE)
    lines_follow = not may_quote and after.startswith(("\n", "\r\n")) and not _RESERVATION.match(after)
    if not starts_a_sentence or (after and not lines_follow):
        raise NoVerdict(f"the judge's verdict does not stand alone: {excerpt}")
    has_parts = bool(re.search(r"(?m)^#+ ", text[found[-1].end() :]))
    opening = before if has_parts else _HEADINGS.sub("", f"{before}\n")
    stands_first = opening.strip().lower() in ("", "final")
    if not stands_first and after.strip(decoration + "\r\n}-"):
        raise NoVerdict(f"the judge's verdict must stand first or last, and stands in the middle: {excerpt}")
    given = found[-1][1].lower()
    later = re.sub(rf"({value}){suffix}", r"\1", after + later_fields, flags=re.IGNORECASE)
    earlier = re.findall(_LABELLED_VERDICT, before.lower()) if not may_quote else []
    if scale is None and set(earlier) - {given}:
        raise NoVerdict(f"the judge must give one verdict, and gave several that disagree: {excerpt}")
    if _may_overturn(later, label, given, scale):
        raise NoVerdict(f"the judge's verdict is followed by what may be another: {excerpt}")
    return given, (before + after).strip()


def _may_overturn(later: str, label: str, given: str, scale: Range | None) -> bool:
    """Whether the text after a verdict or a score can be read as giving another."""
    later = later.lower().replace("_", " ").replace("*", "")
    if re.search(rf"\b{label}[^\w\n]*(?:[:=-]|$)|{_CORRECTION}|{_RULING}", later, re.MULTILINE):
        return True
    if scale is None:
        mentions = re.findall(f"({_NEGATION}|{_NONE_OF})?{_VERDICT_WORD}", later)
        affirmed = {word for negation, word in mentions if not negation}
        maybe_denied = re.findall(rf"(?:{_NEGATION}|\bnone of )(?:\w++\W++){{0,2}}?{_VERDICT_WORD}", later)
        return bool(affirmed - {given}) or given in maybe_denied
    numbers = [float(each) for each in re.findall(_NUMBER, later)]
    words = re.findall(r"\w+", re.sub(r"\bone (?!out\b)(?=\w)", "", later))  # As in "one detail", it is no score.
    numbers += [_NUMBER_WORDS.index(word) for word in words if word in _NUMBER_WORDS]
    return any(each != float(given) and (each == 0 or within(each, scale) is not None) for each in numbers)


def _as_lines(text: str, label: str) -> tuple[str, str]:
    """A reply in JSON as its reasons and then its verdict, and the fields after the verdict. Any other as it is."""
    fields = spelled(text)
    if not isinstance(fields, dict) or len(re.findall(f'"{label}"', text, re.IGNORECASE)) != 1:
        return text, ""
    reasons = [str(each) for name, each in fields.items() if name.lower() != label]
    verdicts = [f"{label}: {each}" for name, each in fields.items() if name.lower() == label]
    later = list(dropwhile(lambda name: name.lower() != label, fields))[1:]
    return "\n".join([*reasons, *verdicts]), "".join(f"\n{name} = {fields[name]}" for name in later)
