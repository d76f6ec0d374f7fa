"""The answer of a service that replies with server-sent events."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Annotated

from msgspec import Meta

from ...core.dotted import get
from ...core.errors import NoAnswer, Problem, UsageError, did_you_mean
from ...core.text import one_line, some
from ...core.values import Frozen, Json, as_text
from ...llm.apis.events import DONE, EventParser
from ...llm.failures import Blame, Callee, find_row
from ..types import MAX_REPLY, TOO_LONG
from .exchange import StreamedAnswer, UsagePaths, usage_in
from .stream_formats import StreamEvent, StreamFormat, format_of, is_of_reply, reply_id

_EVENTS_SHOWN = 20


class StreamOptions(Frozen):
    """Where the answer is in a stream of events."""

    text: Annotated[
        str | None,
        Meta(description="The path to the text in each event's JSON, such as delta; null to take the data as text."),
    ]
    event: Annotated[
        str | None, Meta(description="Take text only from events with this name, or with this `type` field.")
    ] = None
    end: Annotated[
        str | None,
        Meta(description="The name, `type` or data of the last event. A stream that lacks it has been cut off."),
    ] = None
    join: Annotated[
        bool, Meta(description="Set to false if each event repeats the answer so far, so that the last one counts.")
    ] = True


def read_events(chunks: Iterable[bytes]) -> Iterator[StreamEvent]:
    """Each event as it arrives. Raises `NoAnswer` for one that is too long, or in which the stream ends."""
    parser, unfinished_bytes = EventParser(), 0
    for chunk in chunks:
        events = parser.feed(chunk)
        unfinished_bytes = 0 if events else unfinished_bytes + len(chunk)
        if unfinished_bytes > MAX_REPLY:
            raise NoAnswer(TOO_LONG)
        yield from map(StreamEvent.read, events)
    yield from map(StreamEvent.read, parser.feed(b"", final=True))
    if parser.is_within_event:
        raise NoAnswer("the stream was cut off within an event (each must end with an empty line)")


def missing_path(events: Iterable[StreamEvent]) -> Exception:
    """What to raise for a service that streams although its agent file has no `stream`."""
    start = list(islice(events, _EVENTS_SHOWN))
    if known := next(filter(None, map(format_of, start)), None):
        advice = f"Name an agent file with its `url` and `stream: {known.text}`."
    else:
        example = one_line(start[len(start) // 2].data, 200) if start else ""
        advice = (
            "Name an agent file with its `url` and `stream: PATH`, the path to the text in each event. "
            f"For events of plain text, write `stream: {{text: null}}`. One event was: {example}"
        )
    return UsageError(Problem("the service replies with a stream of events, and no `stream` is set", advice=advice))


class StreamReader:
    """Puts the answer of one stream together."""

    def __init__(self, options: StreamOptions, usage_paths: UsagePaths) -> None:
        self._options, self._usage_paths = options, usage_paths
        self._format: StreamFormat | None = None
        self._has_ended = False
        self._pieces: list[Json] = []
        self._size = 0
        self._message_id: Json = None
        self._kept_message_id: Json = None
        self._usage: dict[str, dict[str, Json]] = defaultdict(dict)
        """For each reply of a model that the service passes on, and under "" for its own events."""
        self._reply_id = ""
        self._kinds: dict[str, None] = {}
        self._kinds_with_text: dict[str, None] = {}
        self._latest: deque[str] = deque(maxlen=_EVENTS_SHOWN)

    def read(self, events: Iterable[StreamEvent], shows_cuts: bool) -> StreamedAnswer:
        """The whole answer. `shows_cuts` says that `events` would raise if the connection were lost.

        Raises `NoAnswer` for a stream that is cut off, too long or without text, and for an error event whatever the
        table of failures says.
        """
        for event in events:
            if event.data.strip() == DONE:
                self._has_ended = self._has_ended or self._options.end in (None, DONE)
                break
            self._take(event)
            if self._is_named_end(event):
                self._has_ended = True
                break
        self._require_end(shows_cuts)
        return StreamedAnswer(self._answer(), self._total_usage())

    def _total_usage(self) -> dict[str, Json]:
        """A figure in an event of the service's own may be a total already."""
        total: dict[str, Json] = {}
        stated = self._usage.pop("", {})
        for usage in self._usage.values():
            total |= {name: value if name == "model" else total.get(name, 0) + value for name, value in usage.items()}
        return total | {
            name: each if name == "model" else max(each, total.get(name, 0)) for name, each in stated.items()
        }

    def _is_named_end(self, event: StreamEvent) -> bool:
        return self._options.end in (*event.kinds, event.data.strip())

    def _take(self, event: StreamEvent) -> None:
        _raise_stated_error(event)
        self._latest.append(one_line(event.data, 300))
        self._kinds |= dict.fromkeys(event.kinds)
        self._format = self._format or format_of(event)
        self._reply_id = reply_id(event) or self._reply_id
        may_be_total = not is_of_reply(event) and bool(self._usage[self._reply_id].keys() - {"model"})
        self._usage["" if may_be_total else self._reply_id] |= usage_in(event.document, self._usage_paths)
        if self._format and self._format.message_id:
            self._message_id = get(event.document, self._format.message_id) or self._message_id
        piece = self._text_in(event)
        if piece is not None and piece != "":
            self._keep(piece, event)
            self._has_ended = False  # A service may pass on several replies of its model, each with a last event.
        if self._format and self._options.end is None and self._format.is_end(event):
            self._has_ended = True

    def _text_in(self, event: StreamEvent) -> Json:
        options = self._options
        known = self._format if self._format and self._format.text == options.text else None
        # Reasoning and the arguments of tools stand at the same path as the answer, in events of other kinds.
        usual_kinds = known.text_kinds if known else ()
        wanted = (options.event,) if options.event else usual_kinds
        if wanted and not set(wanted).intersection(event.kinds):
            return None
        if options.text is None:
            return None if self._is_named_end(event) else event.data
        return known.read_text(event.document) if known and known.read_text else get(event.document, options.text)

    def _keep(self, piece: Json, event: StreamEvent) -> None:
        self._kinds_with_text[event.kinds[0]] = None
        if not self._options.join:
            self._pieces, self._size = [], 0
        if self._pieces and self._message_id != self._kept_message_id:
            self._pieces.append("\n\n")
        self._kept_message_id = self._message_id
        self._pieces.append(piece)
        self._size += len(as_text(piece))
        if self._size > MAX_REPLY:
            raise NoAnswer(TOO_LONG)

    def _require_end(self, shows_cuts: bool) -> None:
        if self._has_ended:
            return
        if self._options.end or self._format:
            raise self._no_answer(f"the stream was cut off before {self._options.end or 'its last event'}")
        if not shows_cuts:
            raise self._no_answer("nothing shows that the stream is whole; name its last event in `stream.end`")

    def _answer(self) -> Json:
        options, pieces = self._options, self._pieces
        if not pieces and options.event and options.event not in self._kinds:
            hint = did_you_mean(options.event, self._kinds)
            raise self._no_answer(f"the stream has no `{options.event}` event. {hint}".strip())
        if not pieces:
            raise self._no_answer(f"no event has text at `{options.text}`" if options.text else "no event has text")
        if len(self._kinds_with_text) > 1 and not (options.event or self._format):
            message = f"the service's stream has text in several kinds of event: {some(list(self._kinds_with_text))}"
            written = f"stream: {{text: {options.text or 'null'}, event: NAME}}"
            raise UsageError(Problem(message, advice=f"Name the kind that holds the answer, as in `{written}`."))
        if len(pieces) == 1:
            return pieces[0]
        # This joins the halves of a surrogate pair that came in two events.
        return "".join(map(as_text, pieces)).encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")

    def _no_answer(self, message: str) -> NoAnswer:
        print(*self._latest, sep="\n")
        return NoAnswer(f"{message} (its last events are kept as the trial's output)")


def _raise_stated_error(event: StreamEvent) -> None:
    reply = event.as_reply()
    if reply and (row := find_row(reply, Callee.SERVICE)):
        message = f"the service's stream reports an error: {one_line(event.data, 300)}"
        raise NoAnswer(message) if row.blame is Blame.AGENT else row.exception(message, reply)
