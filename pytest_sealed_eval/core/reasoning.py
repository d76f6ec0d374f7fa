"""The reasoning that a model writes between tags before it replies."""

import re

_NAMES = ("think", "thinking", "thought", "reasoning")
_TAG = rf"<(/?)({'|'.join(_NAMES)})>|\[(/?)THINK\]"


def without_reasoning(text: str, names: tuple[str, ...] = _NAMES) -> str:
    """The text outside the tags with these names.

    A chat template may have written the opening tag, so all before a lone closing tag is reasoning. So is all after an
    opening tag that starts a line and is never closed, since the reply was cut off.
    """
    if "<" not in text and "THINK]" not in text:
        return text
    kept: list[str] = []
    start, opened = 0, None
    for tag in re.finditer(_TAG, text):
        if (tag[2] or "think") not in names:
            continue
        if tag[1] or tag[3]:
            if opened:
                kept.append(text[start : opened.start()])
            else:
                kept.clear()
            start, opened = tag.end(), None
        elif not opened:
            opened = tag
    is_cut_off = opened and not text[start : opened.start()].rpartition("\n")[2].strip()
    if not start and not is_cut_off:
        return text
    return "".join([*kept, text[start : opened.start() if opened and is_cut_off else None]]).lstrip()
