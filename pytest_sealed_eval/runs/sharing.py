"""Shared replies, as a run sees them: which trials share, what the store gives and gets, and what to report."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from msgspec.structs import replace

from ..agents.types import UNRELATED
from ..core.errors import Finding, Problem, UsageError
from ..core.files import relative
from ..core.record import Arm, Grades, Record
from ..core.secrets.hiding import Secrets
from ..core.text import count, one_line, some
from ..gate.decision import Verdict
from ..llm.replies.types import ReplySettings
from ..suite.types import Suite
from ..workers.executor import EndedTrials
from .request import Request
from .resolve import ResolvedAgent, agent_use, live_agents
from .round_numbers import RoundNumbers, RoundOf
from .runner import WantedTrial
from .store import Run, decode_record

if TYPE_CHECKING:
    from ..llm.replies.rounds import RoundFolder
    from ..llm.replies.store import ReplyStore
    from ..llm.replies.store_copy import StoreCopy


class ReplySharing:
    """Call `start`, and then inside `running` for each batch: `prepare`, `admit` as trials end, `settle`,
    and once they are graded `settle_judges`.

    Making one raises `UsageError` if the request's store cannot be used.
    """

    def __init__(self, suite: Suite, agents: Mapping[Arm, ResolvedAgent], request: Request) -> None:
        self._suite, self._request = suite, request
        self._agents, self._live = agents, live_agents(agents)
        # A stored arm's trials are paired by their own count, so the live arm must not get the replies that they had.
        stored = [each.stored_run or each.identity.spec for arm, each in agents.items() if arm not in self._live]
        self._series = "".join(stored)
        can_share = self._live and not request.debug
        self._store = _open_store(request.replies, suite, request) if request.replies and can_share else None
        self._is_on = bool(can_share and not request.cluster and (self._store or len(self._live) > 1))
        self._copy: StoreCopy | None = None
        self._held: list[tuple[Arm, bytes, Record]] = []
        self._unrepeatable: set[tuple[str, int]] = set()
        self._findings: list[Finding] = []
        self._ungraded: set[RoundFolder] = set()
        self.numbers = RoundNumbers()

    def start(self, run: Run, secrets: Secrets) -> None:
        """Call it once `run` holds the trials that it resumes."""
        self._run, self._secrets = run, secrets
        if self._store:
            from ..llm.replies.store_copy import StoreCopy

            self._copy = StoreCopy(self._store, secrets)
        if not self._is_on:
            return
        for arm in self._live:
            for record in run.records(arm):
                self.numbers.note(arm, record.case, record.trial, record.round)

    @contextmanager
    def running(self) -> Iterator[dict[Arm, ReplySettings]]:
        """Gives the settings of each arm that shares. The replies of this run alone last as long as the block."""
        if not self._is_on:
            yield {}
            return
        named = tuple(name for agent in self._live.values() for name in agent.secrets)
        with TemporaryDirectory(prefix="sealed-", ignore_cleanup_errors=True) as folder:
            self._settings = ReplySettings(folder, "candidate", self._series, named, len(self._live) > 1)
            yield {arm: replace(self._settings, caller=arm) for arm in self._live}
            if any(Path(folder).iterdir()):
                from ..llm.replies.unshared import why_little_is_shared

                first_rounds = {case.id: self._folder(case.id, 1) for case in self._suite.cases}
                self._findings += why_little_is_shared(first_rounds, self._secrets)

    def prepare(self, trials: Sequence[WantedTrial], round_of: RoundOf | None) -> None:
        """Number the trials that are about to run, and fetch their replies. Without `round_of` they share nothing."""
        if not self._is_on or round_of is None:
            return
        self.numbers.assign(((arm, case.id, trial) for arm, case, trial in trials), round_of)
        if self._copy:
            for arm, case, trial in trials:
                self._copy.load(self._folder(case.id, self.numbers.of(arm, case.id, trial)))

    def admit(self, ended: EndedTrials) -> EndedTrials:
        """Save the new replies, and return the trials that count. Those that may rest on the store await `settle`."""
        if self._copy is None:
            return ended
        admitted = []
        for arm, encoded in ended:
            record = decode_record(encoded)
            if record.round:
                folder = self._folder(record.case, record.round)
                self._copy.save(folder)
                self._ungraded.add(folder)
                # The cause of a new error may be mended outside the request, as by a change to an account.
                met_new_error = any(call.error and not call.shared for call in record.calls)
                if arm == "candidate" and (met_new_error or folder.has_withheld()):
                    self._unrepeatable.add((record.case, record.trial))
                if any(call.shared for call in record.calls) and self._copy.was_given_replies(folder):
                    self._held.append((arm, encoded, record))
                    continue
            admitted.append((arm, encoded))
        return admitted

    def settle(self) -> tuple[EndedTrials, set[tuple[Arm, str, int]]]:
        """After a batch: the held trials that count, and those to run again since their model has been replaced."""
        stale = self._copy.expire_changed() | self._expire_own_servers(self._copy) if self._copy else ()
        held, self._held = self._held, []
        admitted, again = [], set()
        for arm, encoded, record in held:
            if self._folder(record.case, record.round) in stale:
                again.add((arm, record.case, record.trial))
            else:
                admitted.append((arm, encoded))
        return admitted, again

    def _expire_own_servers(self, copy: "StoreCopy") -> set["RoundFolder"]:
        """A gateway may be set up from the repository, and keep its models' names while a change makes it worse."""
        checkouts = [agent.checkout for agent in self._agents.values() if agent.checkout]
        if not copy.of_own_servers or not checkouts:
            return set()
        use = agent_use(self._agents, self._run, self._request.root)
        # The stored replies are then older than a commit whose edits no job has looked at.
        was_skipped = self._request.record and not all(each.is_recorded for each in checkouts)
        stale = set()
        for is_local in set(copy.of_own_servers.values()):
            files = sorted({path for checkout in checkouts for path in checkout.server_changes(use, is_local)})
            if not files and not was_skipped:
                continue
            server = "a local model server" if is_local else "a model gateway"
            cause = some(files, 3) if files else "a commit that was not recorded"
            message = f"The stored replies of {server} were dropped, since {cause} may change it."
            advice = f"If no edit to a file ever can, give it the attribute `{UNRELATED}` in .gitattributes."
            self._findings.append(Finding("replies-expired", message, advice if files else ""))
            stale |= copy.expire([name for name, local in copy.of_own_servers.items() if local == is_local])
        return stale

    def for_judges(self, arm: Arm) -> ReplySettings | None:
        """What lets judges share, as they grade the trials that an arm has just run."""
        if not self._is_on or arm not in self._live:
            return None
        return replace(self._settings, caller=f"checks-of-{arm}", notes_requests=False)

    @property
    def has_store(self) -> bool:
        """Whether replies are kept between runs."""
        return self._store is not None

    def settle_judges(self) -> bool:
        """Save the judges' replies. False if the batch must be graded again, since a judge's model was replaced."""
        if self._copy is None:
            return True
        for folder in self._ungraded:
            self._copy.save(folder)
        if self._copy.expire_changed():
            return False
        self._ungraded.clear()
        return True

    def conclude(self, verdict: Verdict, candidate: Grades) -> tuple[Finding, ...]:
        """Leave the store fit for the next run, and return what the user should hear of shared replies."""
        if self._copy is None or self._request.replies is None:
            return tuple(self._findings)
        store = one_line(relative(self._request.replies))
        may_be_tried_again = verdict == "refused" or (verdict == "undecided" and not self._request.record)
        if may_be_tried_again and (cases := self._failed_unrepeatably(candidate)) and self._copy.take_back():
            message = (
                f"This run's replies were not kept in {store}, since the candidate failed after a call that cannot be "
                "kept. Another run would repeat its passes and try its failures again."
            )
            self._findings.append(Finding("replies-not-kept", message, cases=cases))
        return (*self._findings, *self._store_findings(self._copy, store))

    def _store_findings(self, copy: "StoreCopy", store: str) -> Iterator[Finding]:
        for earlier, present in copy.changed_models:
            message = f"{one_line(present)} now answers in place of {one_line(earlier)}, whose replies were dropped."
            yield Finding("replies-expired", message)
        if copy.trouble:
            message = f"Some replies could not be kept in {store}: {copy.trouble.strerror}."
            yield Finding("replies-not-kept", message, "Make room, or make it writable.")
        calls = Counter(call.shared for arm in self._live for each in self._run.records(arm) for call in each.calls)
        if calls[True] and not calls[False]:
            message = (
                f"The replies to the agents' {count(calls[True], 'model call')} all came from {store}, so running the "
                "same candidate again repeats this verdict."
            )
            yield Finding("replies-repeated", message)

    def _failed_unrepeatably(self, candidate: Grades) -> tuple[str, ...]:
        def has_failed(case: str, trial: int) -> bool:
            # Another try could raise any score.
            return any(not grade.passed or grade.scores for grade in candidate.get(case, ())[trial : trial + 1])

        return tuple(sorted({case for case, trial in self._unrepeatable if has_failed(case, trial)}))

    def _folder(self, case: str, number: int) -> "RoundFolder":
        from ..llm.replies.rounds import RoundFolder

        return RoundFolder.of(self._settings, case, self._suite.faced[case], number)


def _open_store(folder: Path, suite: Suite, request: Request) -> "ReplyStore":
    from ..llm.replies.store import ReplyStore

    if request.cluster:
        message = "--sealed-replies cannot be used with --sealed-cluster, since replies are shared on one machine only"
        raise UsageError(Problem(message, advice="Leave out one of the two."))
    if folder.resolve().is_relative_to(suite.folder.resolve()):
        message = "--sealed-replies names a folder inside the suite, which would break its seal"
        raise UsageError(Problem(message, advice="Name one outside it, such as .sealed/replies."))
    try:
        store = ReplyStore(folder, request.replies_days)
    except OSError as error:
        message = f"--sealed-replies cannot write to {one_line(relative(folder))}: {error.strerror}"
        raise UsageError(Problem(message, advice="Name a folder that can be written to.")) from None
    store.prune()
    return store
