"""Keeping credentials out of whatever is stored or shown. `Secrets.hide` is all that most code needs."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from hashlib import blake2b
from itertools import count, islice
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from ..errors import Invalid, NotRegradable, Problem
from ..record import Record
from ..text import one_line
from ..values import encode, plain
from .forms import SHORTEST, base64_forms, escaped_forms, find_in_base64, find_pieces, plain_forms
from .markers import BY_SHAPE, GRADED, MARKER, map_text, marker_for, substitute, with_markers
from .pattern_set import PatternSet, literal
from .shapes import SHAPES, SecretShape, find_credentials
from .variables import guess_secrets, is_distinct, secret_parts, variables_in

T = TypeVar("T")

_PIECE = re.compile(r"\[(\d+):(\d+)\]")
_AS_LETTERS = str.maketrans("0123456789", "ghijklmnop")
_MOST_SOUGHT_AGAIN = 20
_LONGEST_HINT = 64
_BINARY_FILE = b'"base64":"'
_OUR_WORDS = ("candidate", "baseline", "released", "undecided", "judgment", "evidence")
"""Reports are made of these, so a variable such as CACHE_KEY=baseline must not hide them."""


class Secrets:
    """The values of the `named` variables and of those that look like credentials, and text shaped like a credential.

    Variables come from the environment and from `files`. A guess that `is_public` finds in the suite is left alone,
    since it is committed to the repository. Without `by_shape`, only what variables hold is hidden.
    """

    def __init__(
        self,
        named: Iterable[str] = (),
        is_public: Callable[[bytes], bool] = lambda value: False,
        files: Iterable[Path] = (),
        *,
        by_shape: bool = True,
        environment: Mapping[str, str] | None = None,
    ) -> None:
        self._named, self._is_public = frozenset(named), is_public
        self._shapes = SHAPES if by_shape else ()
        self._values: dict[str, str] = {}
        """Whatever can be put back, by name."""
        self.known: dict[str, str] = {}
        """The secrets of variables and files, by name. Another process can `add` them."""
        self._names: dict[str, str] = {}
        """The name of each form of each variable's secret."""
        self._hints: dict[bytes, set[str]] = {}
        """Text that JSON holds wherever it holds a form or a piece of it, and those forms."""
        self._sought: PatternSet | None = None
        """The hints of the shapes, and then those of the forms."""
        self._cuttable: set[str] = set()
        self._salt = os.urandom(16)
        self.learn((os.environ if environment is None else environment).items())
        self.learn_files(files)

    @property
    def stored(self) -> list[bytes]:
        """Each variable's secret as it would appear inside JSON text."""
        return [_as_stored(value) for value in self._names]

    def learn(self, variables: Iterable[tuple[str, str]]) -> None:
        """Take in more variables, such as those that an agent set for itself."""
        for variable, given in variables:
            name, value = re.sub(r"[^\w.-]", "_", variable), plain(given.strip())
            if variable in self._named and value:
                self.add(name, value)
            guess = secret_parts if variable in self._named else guess_secrets
            for part, secret in guess(name, value):
                if is_distinct(name, secret) and not self._is_public(_as_stored(secret)):
                    self.add(part, secret)

    def learn_files(self, paths: Iterable[Path]) -> None:
        """Take in the variables of those files that are `.env` files, settings or one key. Others are not read."""
        for path in paths:
            self.learn(variables_in(path))

    def occur_in(self, stored: bytes) -> bool:
        """Whether some JSON may hold a secret."""
        return _BINARY_FILE in stored or any(self._suspects(stored))

    def hide(self, value: T) -> T:
        """A copy of text, a JSON value or frozen data, with a marker in place of each secret. Keys count as text.

        Hiding twice changes nothing more. A `Record` also lists in `hidden` what its checks will need back.
        """
        encoded = encode(value)
        forms, shapes = self._suspects(encoded)
        if not forms and not shapes and _BINARY_FILE not in encoded:
            return value
        if isinstance(value, Record):
            return self._hide_record(value, encoded, forms, shapes)  # type: ignore[return-value]
        return self._hide(value, encoded, forms, shapes, marker_for, kept=MARKER.findall(encoded.decode()))

    def behind(self, record: Record) -> dict[str, str]:
        """The secrets that a record's checks need back, by their markers. Raises `Invalid` if one is unknown here."""
        if record.error is not None or record.fault is not None:
            return {}
        return {marker_for(name): self._value_of(name, record) for name in record.hidden}

    def can_restore(self, record: Record) -> bool:
        """Whether all that is `behind` a record's markers is known here."""
        try:
            self.behind(record)
        except Invalid:
            return False
        return True

    def add(self, name: str, secret: str) -> None:
        """Take in a value that is known to be a secret."""
        if secret in _OUR_WORDS:
            return
        if name.startswith(BY_SHAPE):  # A setting such as `secret-key` must not pass for text that a judge may see.
            name = name.replace("-", "_", 1)
        # The environment and each `.env` file may give one name another value.
        names = (name if number == 1 else f"{name}#{number}" for number in count(1))
        name = next(each for each in names if self._values.get(each, secret) == secret)
        self.known[name] = secret
        for suffix, form in plain_forms(secret):
            can_be_cut = len(form) > SHORTEST and "://" not in form
            self._add_form(name + suffix, form, can_be_cut)
            if len(form) >= SHORTEST and not suffix[1:].isdigit():
                for encoding, escaped in escaped_forms(form).items():
                    self._add_form(name + suffix + encoding, escaped, can_be_cut)
                for encoding, encoded in base64_forms(form).items():
                    self._add_form(name + suffix + encoding, encoded, can_be_cut=False)

    def _add_form(self, name: str, form: str, can_be_cut: bool) -> None:
        self._values[name] = form
        self._names.setdefault(form, name)
        if can_be_cut:
            self._cuttable.add(form)
        hints = (form[:SHORTEST], form[-SHORTEST:]) if can_be_cut else (form,)
        for hint in hints:
            if (stored := _as_stored(hint)[:_LONGEST_HINT]) not in self._hints:
                self._sought = None
            self._hints.setdefault(stored, set()).add(form)

    def _suspects(self, stored: bytes) -> tuple[set[str], list[SecretShape]]:
        if self._sought is None:
            self._sought = PatternSet([*(shape.hint.encode() for shape in self._shapes), *map(literal, self._hints)])
        found, first_form = self._sought.found_in(stored), len(self._shapes)
        hinted_forms = list(self._hints.values()) if found else []
        forms = {form for position in found if position >= first_form for form in hinted_forms[position - first_form]}
        if _BINARY_FILE in stored:
            return forms, list(self._shapes)
        return forms, [self._shapes[position] for position in found if position < first_form]

    def _hide_record(self, record: Record, encoded: bytes, forms: set[str], shapes: list[SecretShape]) -> Record:
        written_by_agent = set(MARKER.findall(encoded.decode())).difference(record.hidden)
        used = set()

        def marker(name: str) -> str:
            while name in written_by_agent:
                name += "'"
            used.add(name)
            return marker_for(name)

        ours = {"case": record.case, "faced": record.faced, "hidden": record.hidden, "digests": record.digests}
        hidden = replace(self._hide(record, encoded, forms, shapes, marker, kept=record.hidden), **ours)
        if not used:
            return record
        graded = used.intersection(MARKER.findall(encode([getattr(hidden, part) for part in GRADED]).decode()))
        variables = sorted({_whole(name) for name in graded if not name.startswith(BY_SHAPE)})
        digests = record.digests | {name: _digest(self._values[name]) for name in variables}
        return replace(hidden, hidden=tuple(sorted(graded.union(record.hidden))), digests=digests)

    def _hide(
        self,
        value: T,
        encoded: bytes,
        forms: set[str],
        shapes: list[SecretShape],
        marker: Callable[[str], str],
        kept: Iterable[str],
    ) -> T:
        """Whole values go first, since a later run can put them back. Pieces go last, or they would split keys."""
        found: dict[str, str] = {}
        kept_markers = {marker_for(name): name for name in kept}

        def hide_shapes(text: str, key: str) -> str:
            spans = list(self._shapes_in(text, key, shapes))
            found.update((text[start:end], name) for start, end, name in spans if end - start >= SHORTEST)
            return with_markers(text, spans, marker)

        def hide_whole(value: T, names: Mapping[str, str]) -> T:
            # A short secret may occur inside a marker, which has to stay as it is.
            around = [each for each in kept_markers if any(secret in each for secret in names)]
            return substitute(value, [*names, *around], lambda text: marker(names[text]) if text in names else text)

        def hide_file(text: str, key: str) -> str:
            # A secret cannot be cut out of compressed bytes and put back, so the whole file goes.
            inside = compressed_texts(text)
            is_harmless = inside == [] or (inside is not None and self.hide(inside) == inside)
            return text if is_harmless else marker(self._remember(text))

        if _BINARY_FILE in encoded:
            from .compressed import compressed_texts

            value = map_text(value, hide_file)
        if forms:
            value = hide_whole(value, {form: self._names[form] for form in forms})
        if shapes:
            value = map_text(value, hide_shapes)
        if found:
            # A password that gave itself away in a URL may also stand alone nearby.
            value = hide_whole(value, dict(islice(found.items(), _MOST_SOUGHT_AGAIN)))
        if cuttable := sorted(forms & self._cuttable):
            value = map_text(value, lambda text, key: with_markers(text, self._pieces_in(text, cuttable), marker))
        return value

    def _shapes_in(self, text: str, key: str, shapes: list[SecretShape]) -> Iterator[tuple[int, int, str]]:
        if len(text) < SHORTEST:
            return
        # In a mapping of headers, only the key says that a value is a credential.
        before = f"{key}: " if key.lower().endswith(("authorization", "-key")) else ""
        spans = [(start - len(before), end - len(before)) for start, end in find_credentials(before + text, shapes)]
        found = [(start, end, text[start:end]) for start, end in spans if start >= 0]
        for start, end, credential in [*found, *(find_in_base64(text) if key == "base64" else ())]:
            if not self._is_public(_as_stored(credential)):
                yield start, end, self._remember(text[start:end])

    def _remember(self, secret: str) -> str:
        """A name for text that only this run can put back."""
        # The salt is never stored, so the name tells nothing of the value. A digit in it could be misread.
        letters = blake2b(secret.encode(), key=self._salt, digest_size=6).hexdigest().translate(_AS_LETTERS)
        self._values[BY_SHAPE + letters] = secret
        return BY_SHAPE + letters

    def _pieces_in(self, text: str, forms: list[str]) -> Iterator[tuple[int, int, str]]:
        for form in forms:
            for at, start, end in find_pieces(form, text):
                if not self._is_public(_as_stored(form[start:end])):
                    yield at, at + end - start, f"{self._names[form]}[{start}:{end}]"

    def _value_of(self, name: str, record: Record) -> str:
        whole = _whole(name)
        value = self._values.get(whole)
        if digest := record.digests.get(whole):
            # Which of a name's values gets which number depends on the machine.
            alike = (each for other, each in self._values.items() if _unnumbered(other) == _unnumbered(whole))
            value = next((each for each in alike if _digest(each) == digest), None)
        if value is not None:
            piece = _PIECE.search(name)
            return value[int(piece[1]) : int(piece[2])] if piece else value
        trial = f"the stored trial of {one_line(record.case)}"
        if name.startswith(BY_SHAPE):
            message = f"{trial} held text that looks like a credential, which was not stored, so it cannot be regraded"
            advice = "Run the agent afresh. If the text is a made-up key, put it in the suite, and it will be stored."
            raise NotRegradable(Problem(message, advice=advice))
        state = "has another value now" if _unnumbered(whole) in self._values else "is not set"
        message = f"{trial} holds the secret {re.split('[:#]', whole)[0]}, which {state}"
        advice = "Set that variable as it was, so that the trial is graded as it happened, or run the agent afresh."
        raise Invalid(Problem(message, advice=advice))


def _whole(name: str) -> str:
    """The name of the value that a marker stands for, or for a piece of."""
    return name.rstrip("'").partition("[")[0]


def _unnumbered(name: str) -> str:
    return re.sub(r"#\d+", "", name) if "#" in name else name


def _digest(value: str) -> str:
    """Twelve bits: enough to notice a changed value, and too few to confirm a guess at it."""
    return blake2b(value.encode()).hexdigest()[:3]


def _as_stored(value: str) -> bytes:
    return encode(value)[1:-1]
