"""Looking for many patterns in one pass over a text."""

_MOST_MEMORY = 2**28


class PatternSet:
    """Patterns in the syntax of RE2, which match single bytes."""

    def __init__(self, patterns: list[bytes]) -> None:
        import re2

        options = re2.Options()
        options.encoding, options.max_mem = re2.Options.Encoding.LATIN1, _MOST_MEMORY
        self._set = re2.Set.SearchSet(options)
        for pattern in patterns:
            self._set.Add(pattern)
        self._set.Compile()

    def found_in(self, text: bytes) -> list[int]:
        """The positions, among the patterns, of those that match somewhere in the text."""
        return sorted(self._set.Match(text) or ())


def literal(text: bytes) -> bytes:
    """The pattern that matches just this text."""
    return b"".join(rb"\x%02x" % byte for byte in text)
