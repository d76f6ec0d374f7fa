"""Reading a commit out of a git repository, without writing to it."""

import os
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from ...core.errors import Problem, UsageError
from ...core.text import count, one_line, some
from .command import git, run_git
from .lfs import fill_pointer


def find_root(folder: Path) -> Path:
    """The top of the working tree that holds `folder`. Raises `UsageError` if it is in no repository."""
    return Path(git(folder, "rev-parse", "--show-toplevel").rstrip("\n")).resolve()


def find_commit(root: Path, ref: str) -> str:
    """The commit that `ref` names. As in `git switch`, a branch that only `origin` has may go by its short name."""
    if not ref or ref.startswith("-"):
        raise UsageError(Problem(f"{one_line(ref)!r} is not a git ref", advice="Write it like git:origin/main."))
    for name in (ref, f"refs/remotes/origin/{ref}"):
        if commit := git(root, "rev-parse", "--verify", "--quiet", f"{name}^{{commit}}", check=False).strip():
            return commit
    raise UsageError(_missing_commit(root, ref))


def require_up_to_date(root: Path, ref: str) -> None:
    """Raise `UsageError` if `ref` is a local branch that lacks commits which `HEAD` has from a remote's."""
    branch = git(root, "rev-parse", "--verify", "--quiet", "--symbolic-full-name", ref, check=False).strip()
    if not branch.startswith("refs/heads/"):
        return
    upstream = git(root, "for-each-ref", "--format=%(upstream:short)", branch).split()
    name = branch.removeprefix("refs/heads/")
    namesakes = git(root, "for-each-ref", "--format=%(refname:short)", f"refs/remotes/*/{name}").split()
    for remote in dict.fromkeys([*upstream, *namesakes]):
        _require_all_shared(root, ref, branch, remote)


def _require_all_shared(root: Path, ref: str, branch: str, remote: str) -> None:
    shared = git(root, "merge-base", "--all", "HEAD", remote, check=False).split()
    if shared and (lacking := int(git(root, "rev-list", "--count", *shared, f"^{branch}", "--"))):
        message = (
            f"git:{ref} may not be the agent that this change is based on: "
            f"{ref} lacks {count(lacking, 'commit')} of {remote} that HEAD has"
        )
        advice = (
            f"If those are not part of the change, use --sealed-baseline=git:{remote}, or bring {ref} up to date. "
            f"If they are, use git:{find_commit(root, ref)[:12]}."
        )
        raise UsageError(Problem(message, advice=advice))


def _missing_commit(root: Path, ref: str) -> Problem:
    message = f"{root} has no commit {one_line(ref)!r}"
    advice = "Check its spelling."
    if branches := git(root, "for-each-ref", "--sort=-committerdate", "--format=%(refname:short)", "refs/heads"):
        message += f" (its branches: {some(branches.split())})"
    if remotes := git(root, "remote").split():
        preferred = (ref.partition("/")[0], "origin", remotes[0])
        remote = next(name for name in preferred if name in remotes)
        fetch = f'--tags {remote} "+refs/heads/*:refs/remotes/{remote}/*"'
        advice = f"Check its spelling, or fetch it: git fetch {fetch}"
        if git(root, "rev-parse", "--is-shallow-repository").strip() == "true":
            message += "; it is a shallow clone (actions/checkout needs fetch-depth: 0)"
            advice = f"Fetch the rest: git fetch --unshallow {fetch}"
    return Problem(message, advice=advice)


def export(root: Path, commit: str, folder: Path) -> list[str]:
    """Write the files of a commit and of its submodules into `folder`, and return their paths.

    `git archive` would leave out what is marked export-ignore, and `git worktree` would leave an entry behind.
    """
    folder.mkdir(parents=True, exist_ok=True)
    _fetch_missing(root, commit)
    git_folder = git(root, "rev-parse", "--absolute-git-dir").rstrip("\n")
    with TemporaryDirectory(dir=folder.parent) as scratch:
        places = {"GIT_DIR": git_folder, "GIT_WORK_TREE": str(folder), "GIT_INDEX_FILE": os.path.join(scratch, "index")}
        git(folder, "read-tree", commit, env=places)
        git(folder, "checkout-index", "--all", env=places | {"GIT_LFS_SKIP_SMUDGE": "1"})
    paths = []
    for path, kind, object_id in _tree_entries(root, commit):
        if kind == "blob":
            paths.append(path)
            fill_pointer(root, folder, path)
        elif (root / path / ".git").exists():
            submodule = root / path
            exported = export(submodule, find_commit(submodule, object_id), folder / path)
            paths += [f"{path}/{inner}" for inner in exported]
    return paths


def _tree_entries(root: Path, commit: str) -> Iterator[tuple[str, str, str]]:
    """The path, kind and object id of each file (a `blob`) and each submodule of a commit."""
    for entry in git(root, "ls-tree", "-r", "-z", commit).split("\0")[:-1]:
        description, _, path = entry.partition("\t")
        _, kind, object_id = description.split()
        yield path, kind, object_id


def submodules_left_at(root: Path, commit: str) -> Iterator[str]:
    """Those that are checked out as `commit` has them, although the index names another commit."""
    if not (root / ".gitmodules").is_file():
        return
    for path, kind, then in _tree_entries(root, commit):
        if kind != "blob" and (root / path / ".git").exists() and find_commit(root / path, "HEAD") == then:
            today = git(root, "ls-files", "--stage", "--", path)
            if today and then not in today:
                yield path


def deleted_files(folder: Path) -> set[Path]:
    """Those under a folder that git has or once had, and that are not there. Empty outside a repository."""
    try:
        earlier = git(folder, "log", "--format=", "--name-only", "--relative", "--no-renames", "-z", "--", ".")
    except UsageError:
        return set()
    return {folder / path for path in earlier.split("\0") if path and not (folder / path).exists()}


def blobs_at(root: Path, commit: str) -> dict[str, str]:
    """The object id of each file of a commit, by its path."""
    _fetch_missing(root, commit)
    return {path: object_id for path, kind, object_id in _tree_entries(root, commit) if kind == "blob"}


def read_blob(root: Path, object_id: str) -> bytes:
    """A committed file's bytes."""
    return os.fsencode(git(root, "cat-file", "blob", object_id))


def _fetch_missing(root: Path, commit: str) -> None:
    """In a partial clone, get all that a commit needs at once. Left alone, git would fetch each file by itself."""
    promisors = git(root, "config", "--get-regexp", r"^remote\..*\.promisor$", "true", check=False).split()
    if not promisors:
        return
    objects = git(root, "rev-list", "--objects", "--no-walk", "--missing=print", commit).splitlines()
    if missing := "".join(f"{line[1:]}\n" for line in objects if line.startswith("?")):
        remote = promisors[0].removeprefix("remote.").removesuffix(".promisor")
        # The clone's own filter would leave out the files of a missing folder.
        options = ("--no-tags", "--no-write-fetch-head", "--recurse-submodules=no", "--filter=blob:limit=2g", "--stdin")
        done = run_git(root, "-c", "fetch.negotiationAlgorithm=noop", "fetch", remote, *options, input=missing.encode())
        if done.code:
            message = f"this partial clone lacks files of {commit[:12]}: {one_line(done.log.decode(errors='replace'))}"
            raise UsageError(Problem(message, advice=f"Make {remote} reachable, or clone without --filter."))


def list_files(root: Path, *options: str) -> list[str]:
    """What `git ls-files` lists with these options, in the working tree and in its submodules."""
    paths = git(root, "ls-files", "-z", *options).split("\0")[:-1]
    if (root / ".gitmodules").is_file():
        entries = git(root, "ls-files", "-z", "--stage").split("\0")
        for submodule in (entry.partition("\t")[2] for entry in entries if entry.startswith("160000")):
            if (root / submodule / ".git").exists():
                paths += [f"{submodule}/{inner}" for inner in list_files(root / submodule, *options)]
    return paths


def having_attribute(root: Path, attribute: str, paths: Sequence[str]) -> set[str]:
    """The paths for which `.gitattributes` sets an attribute."""
    listed = os.fsencode("".join(f"{path}\0" for path in paths))
    fields = os.fsdecode(run_git(root, "check-attr", "-z", "--stdin", attribute, input=listed).output).split("\0")
    return {path for path, value in zip(fields[::3], fields[2::3], strict=False) if value == "set"}


def is_of_other_branches(folder: Path, file: Path) -> bool:
    """Whether the repository around `folder` has had a file, but provably never in the history of `HEAD`."""
    try:
        if git(folder, "rev-parse", "--is-shallow-repository").strip() == "true":
            return False
        here, anywhere = (
            git(folder, "--literal-pathspecs", "rev-list", "-1", "--full-history", *commits, "--", str(file))
            for commits in (["HEAD"], ["--all", "--reflog"])
        )
    except UsageError:
        return False
    return bool(anywhere) and not here


def time_of_parting(root: Path, commit: str) -> float:
    """A time before which the working tree held nothing that is newer than `commit`, as far as git can tell."""
    made = git(root, "show", "--no-patch", "--format=%ct", commit).split()[-1:]
    others = git(root, "log", "--no-show-signature", "--format=%at", f"{commit}...HEAD", check=False).split()
    return min(map(int, made + others)) + 1  # Git rounds down to the second.


def is_ancestor(folder: Path, earlier: str, commit: str) -> bool:
    """Whether one commit is known to lead to another."""
    try:
        git(folder, "merge-base", "--is-ancestor", earlier, commit)
    except UsageError:
        return False
    return True


def working_state(suite: Path, used: Collection[Path] = ()) -> tuple[str, list[str]] | None:
    """The commit that is checked out, and what differs from it: edited files outside `suite`, and new ones of `used`.

    None if the suite is in no repository.
    """
    try:
        root = find_root(suite)
        options = ("--porcelain", "-z", "--no-renames", "--untracked-files=no")
        status = git(suite, "--no-optional-locks", "status", *options, ":/", ":!.")
        edited = [entry[len("XY ") :] for entry in status.split("\0")[:-1]]
        files = {file.resolve() for file in used}
        new = [path for path in list_files(root, "--others", "--exclude-standard") if root / path in files]
        return find_commit(root, "HEAD"), edited + new
    except UsageError:
        return None
