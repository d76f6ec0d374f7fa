"""Between the store and a run's own folder. pytest's process copies a round's replies in, and the new ones out."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress

from ...core.secrets.hiding import Secrets
from .entries import ReplyEntry, entry_files, holds_secret, read_entry, write_entry
from .rounds import RoundFolder
from .store import ReplyStore


class StoreCopy:
    """One run's use of a store. `secrets` are those of the whole run, which knows of more than any worker does.

    `trouble` is the first error in writing to the store, which costs later runs money and this one nothing.
    """

    def __init__(self, store: ReplyStore, secrets: Secrets) -> None:
        self._store, self._secrets = store, secrets
        self._finished: dict[str, set[str]] = {}
        """For each round that was loaded, the entries that need not be looked at again."""
        self._loaded: dict[str, dict[RoundFolder, list[str]]] = defaultdict(dict)
        self._stored_models: dict[str, dict[str | None, float]] = defaultdict(dict)
        """For each name, the models whose replies were loaded, and when each last answered."""
        self._live_models: dict[str, set[str | None]] = defaultdict(set)
        self._added: list[tuple[str, str]] = []
        self.of_own_servers: dict[str, bool] = {}
        """The names whose replies were loaded and came from no public provider, each with whether it is local."""
        self.changed_models: list[tuple[str, str]] = []
        """For each name that has another model behind it now, the earlier model and the present one."""
        self.trouble: OSError | None = None

    def load(self, folder: RoundFolder) -> None:
        """Give a round what the store has for it, unless that was done before."""
        if folder.key in self._finished:
            return
        finished = self._finished[folder.key] = set()
        for name, entry in self._store.entries(folder.key).items():
            write_entry(folder.path / name, entry)
            if entry.reply:
                finished.add(name)
                self._loaded[entry.asked].setdefault(folder, []).append(name)
                if not entry.is_of_provider:
                    self.of_own_servers[entry.asked] = entry.is_local
            if entry.is_answer:
                models = self._stored_models[entry.asked]
                models[entry.model] = max(entry.made, models.get(entry.model, 0))

    def was_given_replies(self, folder: RoundFolder) -> bool:
        """Whether the store had replies for a loaded round."""
        return any(folder in rounds for rounds in self._loaded.values())

    def save(self, folder: RoundFolder) -> None:
        """Add a loaded round's new entries to the store."""
        finished = self._finished[folder.key]
        for path in entry_files(folder.path):
            if path.name in finished or (entry := read_entry(path)) is None:
                continue
            if entry.reply:
                finished.add(path.name)
            if entry.is_answer:
                self._live_models[entry.asked].add(entry.model)
            if holds_secret(entry, self._secrets):
                folder.note_withheld()
            elif entry.lasting:
                self._add(folder, path.name, entry)

    def expire_changed(self) -> set[RoundFolder]:
        """Drop the stored replies of each name that has another model behind it now. Returns their rounds."""
        changed = [asked for asked, stored in self._stored_models.items() if stored.keys() - self._present(asked)]
        for asked in changed:
            present = self._present(asked)
            self.changed_models.append((_first(self._stored_models[asked].keys() - present), _first(present)))
        return self.expire(changed)

    def expire(self, asked: Collection[str]) -> set[RoundFolder]:
        """Drop the stored replies of these names, and return the rounds that were given some."""
        stale: set[RoundFolder] = set()
        for each in asked:
            self._stored_models.pop(each, None)
            self.of_own_servers.pop(each, None)
            for folder, names in self._loaded.pop(each).items():
                stale.add(folder)
                self._finished[folder.key].difference_update(names)
                for name in names:
                    (folder.path / name).unlink(missing_ok=True)
        if asked:
            self._store.expire(asked)
        return stale

    def take_back(self) -> int:
        """Delete what this run has added to the store, and return how many entries that was."""
        added, self._added = set(self._added), []
        with suppress(OSError):
            self._store.remove(added)
        return len(added)

    def _present(self, asked: str) -> set[str | None]:
        """With no live reply to go by, the latest stored model. Two caches that were merged may hold several."""
        stored = self._stored_models[asked]
        return self._live_models[asked] or {max(stored, key=stored.__getitem__)}

    def _add(self, folder: RoundFolder, name: str, entry: ReplyEntry) -> None:
        try:
            if self._store.add(folder.key, name, entry):
                self._added.append((folder.key, name))
        except OSError as error:
            self.trouble = self.trouble or error


def _first(models: Iterable[str | None]) -> str:
    return min(model or "a model without a name" for model in models)
