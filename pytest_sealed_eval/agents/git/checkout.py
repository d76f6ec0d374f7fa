"""`git:REF`: the candidate as it was at a commit, run from a temporary checkout."""

import os
import re
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
from msgspec.structs import replace

from ...core.errors import Problem, UsageError
from ...core.values import Frozen
from .. import agent_file, command, python
from ..types import Agent
from . import provenance, redirect, repository
from .redirect import Trees, inside

_PYTHON, _HTTP = f"{python.__name__}:load", "pytest_sealed_eval.agents.http:load"


class Checkout(Frozen):
    """`lock` is the suite's lock at that commit, if it had one."""

    agent: Agent
    commit: str
    lock: bytes | None


@contextmanager
def checkout(ref: str, candidate: Agent, suite_folder: Path) -> Iterator[Checkout]:
    """Give `candidate` as it was at `ref`, until the block ends. Raises `UsageError`.

    The agent, or its loader, raises `Invalid` once anything of the working tree has taken the ref's place.
    """
    _refuse_service(candidate)
    root = repository.find_root(_home(candidate, suite_folder))
    commit = repository.find_commit(root, ref)
    with TemporaryDirectory(prefix="sealed-git-", ignore_cleanup_errors=True) as temporary:
        folder = Path(temporary).resolve() / "checkout"
        paths = repository.export(root, commit, folder)
        trees = Trees(str(root), str(folder))
        _share_untracked(trees, paths)
        agent = _at_ref(candidate, trees, ref)
        exempt = [str(suite_folder.resolve()), str(Path(__file__).resolve().parents[2])]
        settings = (str(root), str(folder), dict(_projects(folder, paths)), exempt)
        Path(trees.site).mkdir()
        hook = f"{Path(redirect.__file__).read_text('utf-8')}\ncustomize(*{settings!a})\n"
        Path(trees.site, "sitecustomize.py").write_text(hook, "utf-8")
        cwd = Path(trees.twin(candidate.cwd or os.getcwd()))
        cwd.mkdir(parents=True, exist_ok=True)
        by_name = agent.loader == _PYTHON and not agent.options["target"].endswith(".py")
        opaque = agent.loader == command.LOADER and not _names_a_source(agent, trees)
        claim = provenance.CheckoutAgent(ref, agent, settings, agent.options["target"] if by_name else None, opaque)
        loader, options = f"{provenance.__name__}:load", msgspec.to_builtins(claim)
        lock = Path(trees.twin(str(suite_folder.resolve()))) / "sealed.lock"
        yield Checkout(
            replace(agent, spec=f"git:{ref}", loader=loader, options=options, cwd=str(cwd)),
            commit,
            lock.read_bytes() if lock.is_relative_to(folder) and lock.is_file() else None,
        )


def _refuse_service(agent: Agent) -> None:
    if agent.loader == _HTTP:
        advice = "Start the older service beside the new one, and give its URL instead of git:."
        raise UsageError(Problem("a service behind a URL cannot be checked out", advice=advice))


def _agent_file(agent: Agent) -> str | None:
    is_file = agent.files and agent.files[0].lower().endswith(agent_file.SUFFIXES) and not agent.spec.startswith("cmd:")
    return agent.files[0] if is_file else None


def _names_a_source(agent: Agent, trees: Trees) -> bool:
    """Whether a command runs a file of the checkout. Data that an installed program is given does not count."""
    words, base = agent.options["words"], Path(agent.options["base"])
    run = command.named_files([words[0], *filter(command.SCRIPT.fullmatch, words)], base)
    return bool(agent.options.get("files")) or any(inside(os.path.realpath(file), trees.checkout) for file in run)


def _home(agent: Agent, suite_folder: Path) -> Path:
    """A folder of the repository that holds the agent."""
    file = agent.options["target"] if agent.loader == _PYTHON else _agent_file(agent)
    if file and os.path.isabs(file):
        return Path(file).parent
    start = Path(agent.options["base"]) if agent.loader == command.LOADER else Path.cwd()
    return start if any((folder / ".git").exists() for folder in (start, *start.parents)) else suite_folder


def _at_ref(agent: Agent, trees: Trees, ref: str) -> Agent:
    def then(file: str) -> str:
        twin = trees.twin(file)
        if not os.path.isfile(twin) or not inside(os.path.realpath(twin), trees.checkout):
            advice = "Name a ref that has it, or give the other agent's own spec instead of git:."
            raise UsageError(Problem(f"{file} does not exist at {ref}", advice=advice))
        return twin

    if file := _agent_file(agent):
        agent = agent_file.describe(Path(then(file)))
        _refuse_service(agent)
    elif agent.loader == command.LOADER:
        agent = command.describe(agent.options["command"], Path(trees.twin(agent.options["base"])))
    elif agent.loader == _PYTHON:
        target, path = agent.options["target"], [trees.twin(folder) for folder in agent.options["path"]]
        target = then(target) if target.endswith(".py") else target
        agent = replace(agent, options=agent.options | {"target": target, "path": path})
    else:
        raise UsageError(Problem(f"{agent.spec} cannot be checked out", advice="Give the other agent's own spec."))
    return _command_at_ref(agent, trees) if agent.loader == command.LOADER else agent


def _command_at_ref(agent: Agent, trees: Trees) -> Agent:
    """Point the command's absolute paths into the checkout, and those to an environment back out of it."""
    options, base = agent.options, agent.options["base"]
    today = trees.repository + base.removeprefix(trees.checkout) if inside(base, trees.checkout) else base
    if options.get("shell") and trees.repository in options["command"]:
        advice = "Write its paths relative to the agent file."
        raise UsageError(Problem(f"the shell command names the working tree, {trees.repository}", advice=advice))

    def moved(word: str) -> str:
        flag, equals, path = word.rpartition("=")
        original = os.path.normpath(os.path.join(today, path))
        if not os.path.dirname(path) or not os.path.lexists(original):
            return word
        # The folder decides, since the python of a virtual environment is a link that must not be followed.
        folder, name = os.path.split(original)
        twin = trees.twin(original) if os.path.isdir(original) else os.path.join(trees.twin(folder), name)
        return word if twin != original and not os.path.isabs(path) else flag + equals + twin

    env = {name: moved(value) if os.path.isabs(str(value)) else value for name, value in options.get("env", {}).items()}
    if "PYTHONPATH" in env:
        env["PYTHONPATH"] = os.pathsep.join([trees.site, str(env["PYTHONPATH"])])
    return replace(agent, options=options | {"words": [moved(word) for word in options["words"]], "env": env})


def _share_untracked(trees: Trees, paths: Sequence[str]) -> None:
    """Link to the `.env` files and Node packages that are kept out of git, without which the agent would not run."""
    root, folder = Path(trees.repository), Path(trees.checkout)
    for parent in {parent for path in {os.path.dirname(path) for path in paths} for parent in Path(path, "x").parents}:
        modules = root / parent / "node_modules"
        packages = [*modules.glob("[!@]*"), *modules.glob("@*/*")]
        for source in [*filter(Path.is_file, (root / parent).glob(".env*")), *packages]:
            link = folder / source.relative_to(root)
            if not os.path.lexists(link):
                link.parent.mkdir(parents=True, exist_ok=True)
                # A package of the project's own workspace is a link into the working tree.
                _link(link, Path(trees.twin(str(source))) if source.is_dir() else source, source.is_dir())


def _link(link: Path, target: Path, is_folder: bool) -> None:
    try:
        link.symlink_to(target, is_folder)
    except OSError as error:
        message = f"git: cannot link {target} into its checkout: {error.strerror}"
        raise UsageError(Problem(message, advice="On Windows, links need Developer Mode.")) from None


def _projects(folder: Path, paths: Sequence[str]) -> Iterator[tuple[str, str]]:
    """The name and folder of each Python distribution in the checkout."""
    for path in paths:
        file = folder / path if path.endswith(("pyproject.toml", "setup.cfg", "setup.py")) else None
        if file is None or not file.is_file():
            continue
        text = file.read_text("utf-8", "replace")
        if file.suffix == ".toml":
            try:
                document = tomllib.loads(text)
            except tomllib.TOMLDecodeError:
                continue
            name = document.get("project", {}).get("name") or document.get("tool", {}).get("poetry", {}).get("name")
        else:
            name = next(iter(re.findall(r"""\bname\s*=\s*["']?([\w.-]+)""", text)), None)
        if name:
            yield name, str(file.parent)
