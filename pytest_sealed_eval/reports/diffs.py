"""An edited file as the lines that changed."""

from difflib import Match, SequenceMatcher

from ..core.text import count, shared_start
from .blocks import clip

_CONTEXT_LINES = 3
_LEAD_CHARACTERS = 40
_WINDOW_LINES = 2_000


class _LineMatcher(SequenceMatcher[str]):
    """Compares long files a window at a time. Whole, 50,000 lines with many edits would take difflib minutes."""

    def __init__(self, old: list[str], new: list[str]) -> None:
        super().__init__()
        self._old, self._new = old, new

    def get_matching_blocks(self) -> list[Match]:
        blocks = [Match(0, 0, 0)]
        old_at = new_at = 0
        while old_at < len(self._old) and new_at < len(self._new):
            windows = self._old[old_at : old_at + _WINDOW_LINES], self._new[new_at : new_at + _WINDOW_LINES]
            *found, whole = SequenceMatcher(None, *windows).get_matching_blocks()
            for block in found:
                last, start = blocks[-1], (old_at + block.a, new_at + block.b)
                if start == (last.a + last.size, last.b + last.size):
                    blocks[-1] = last._replace(size=last.size + block.size)
                else:
                    blocks.append(Match(*start, block.size))
            end = found[-1] if found else whole
            old_at, new_at = old_at + end.a + end.size, new_at + end.b + end.size
        return [*blocks, Match(len(self._old), len(self._new), 0)]


def file_diff(before: str, after: str, most_lines: int, width: int) -> tuple[str, list[str]]:
    """How many lines were added and removed, as in "+1 -1", and the first lines of a unified diff.

    A line of more than `width` characters is cut around the place where it changed.
    """
    if "\r\n" in before and "\r\n" in after:
        before, after = before.replace("\r\n", "\n"), after.replace("\r\n", "\n")
    old, new = _lines(before), _lines(after)
    lines = []
    for hunk in _LineMatcher(old, new).get_grouped_opcodes(_CONTEXT_LINES):
        (_, old_start, _, new_start, _), (_, _, old_end, _, new_end) = hunk[0], hunk[-1]
        lines.append(f"@@ -{old_start + 1},{old_end - old_start} +{new_start + 1},{new_end - new_start} @@")
        for change, old_from, old_to, new_from, new_to in hunk:
            removed, added = old[old_from:old_to], new[new_from:new_to]
            if change == "equal":
                lines += (f" {clip(line, width)}" for line in removed)
            else:
                lines += _changed("-", removed, added, width) + _changed("+", added, removed, width)
    signs = [line[0] for line in lines]
    if len(lines) > most_lines:
        lines[most_lines:] = [f"... and {count(len(lines) - most_lines, 'more line')}"]
    return f"+{signs.count('+'):,} -{signs.count('-'):,}", lines


def _lines(text: str) -> list[str]:
    *whole, rest = text.split("\n")
    return [*whole, f"{rest}   (no newline at the end)"] if rest else whole


def _changed(sign: str, lines: list[str], others: list[str], width: int) -> list[str]:
    shown = []
    for position, line in enumerate(lines):
        if len(line) > width and position < len(others):
            unchanged = shared_start(line, others[position])
            if unchanged > _LEAD_CHARACTERS:
                line = "..." + line[unchanged - _LEAD_CHARACTERS :]
        shown.append(sign + clip(line, width))
    return shown
