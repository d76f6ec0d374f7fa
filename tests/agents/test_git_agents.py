import json
import os
import re
import shlex
import shutil
import site
import sys
import venv
import zipfile

import pytest

from pytest_sealed_eval.agents.git.checkout import checkout
from pytest_sealed_eval.agents.kinds import parse_spec
from pytest_sealed_eval.core.errors import UsageError
from support.repository import GitProject

pytestmark = pytest.mark.skipif(not shutil.which("git") or os.name == "nt", reason="needs git and POSIX programs")

# What a worker does with an agent, without the cost of a whole run for each layout.
CALL = """
import asyncio, inspect, os, pkgutil, sys
from pathlib import Path
from pytest_sealed_eval.agents.git.checkout import checkout
from pytest_sealed_eval.agents.kinds import parse_spec
from pytest_sealed_eval.core.errors import SealedError
from pytest_sealed_eval.workers.trials.agent_arguments import Trial, adapt_agent
from pytest_sealed_eval.worlds.tools import Tools
try:
    with checkout(sys.argv[2], parse_spec(sys.argv[1], Path.cwd()), Path("suite")) as found:
        os.chdir(found.agent.cwd)
        function = pkgutil.resolve_name(found.agent.loader)(found.agent.options)
        answer = adapt_agent(function, "")("", Tools((), None, None), Trial(0))
        print(asyncio.run(answer) if inspect.iscoroutinefunction(function) else answer)
except SealedError as error:
    print(type(error).__name__, error)
"""
BOT = """
    from . import early

    def agent(input):
        from shop import late
        import library
        return f"AGE {early.AGE} {late.AGE} {open('prompt.txt').read()} {library.NAME}"

    def main():
        print(agent(""))
"""


class Repository(GitProject):
    def answer(self, spec, ref="HEAD", **options):
        result = self.python("-P", "-c", CALL, spec, ref, **options)
        assert result.code == 0, result
        return result.out.strip()


@pytest.fixture
def repository(tmp_path):
    return Repository(tmp_path / "repository")


def shop(folder, age):
    modules = {f"{folder}/shop/{name}.py": f"AGE = {age!r}" for name in ("early", "late")}
    return modules | {
        f"{folder}/shop/__init__.py": "",
        f"{folder}/shop/bot.py": BOT.replace("AGE ", f"{age} ", 1),
        "prompt.txt": age,
    }


def install(repository, monkeypatch, folder, hook):
    """Commit the project, edit it, build it with setuptools, and unpack it in an environment in the repository."""
    pytest.importorskip("setuptools", "70.1")
    folders = {".": "", "src": "'' = 'src'", "lib": "shop = 'lib/shop'"}[folder]
    layout = f"[tool.setuptools]\npackages = ['shop']\npackage-dir = {{{folders}}}"
    repository.commit({"pyproject.toml": f"[project]\nname = 'My-Shop'\nversion = '1'\n{layout}"})
    repository.write(shop(folder, "new"))
    built = repository.python("-c", f"from setuptools import build_meta; build_meta.{hook}('../wheels')")
    assert built.code == 0, built
    venv.create(repository.root / ".venv", symlinks=True)
    (packages,) = repository.root.glob(".venv/lib/*/site-packages")
    with zipfile.ZipFile(next(repository.root.parent.glob("wheels/*.whl"))) as wheel:
        wheel.extractall(packages)
    (packages / "outer.pth").write_text(
        "".join(f"import site; site.addsitedir({each!r})\n" for each in site.getsitepackages())
    )
    (packages / "library.py").write_text("NAME = 'installed'")
    monkeypatch.setattr(sys, "executable", str(repository.root / ".venv/bin/python"))
    return packages


@pytest.mark.parametrize(
    ("folder", "hook", "sign"),
    [
        (".", "build_editable", "*_finder.py"),
        pytest.param("lib", "build_editable", "*_finder.py", marks=pytest.mark.slow),
        ("src", "build_editable", "__editable__*.pth"),
        ("src", "build_wheel", "shop/bot.py"),
    ],
)
def test_everything_comes_from_the_ref_however_the_project_is_installed(repository, monkeypatch, folder, hook, sign):
    repository.write(shop(folder, "old"))
    assert any(install(repository, monkeypatch, folder, hook).glob(sign))
    main = "from shop.bot import main; main()"
    assert repository.python("-P", "-c", main).out == "new new new new installed\n"
    for spec in ("shop.bot:agent", f'cmd:.venv/bin/python -P -c "{main}"'):
        assert repository.answer(spec) == "old old old old installed"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("import generated", "generated exists in the working tree"),
        ("open(PROJECT + '/prompt.txt')", "prompt.txt was read from the working tree"),
        ("sys.path.append(PROJECT + '/extra'); import added", "added is installed"),
    ],
)
def test_what_the_ref_cannot_supply_is_invalid_even_if_the_agent_hides_it(repository, line, message):
    agent = f"import sys\nasync def agent(input):\n    try:\n        {line}\n    finally:\n        return 'fine'\n"
    repository.commit({"agent.py": f"PROJECT = {str(repository.root)!r}\n{agent}", "prompt.txt": "old"})
    repository.write({"generated.py": "", "prompt.txt": "new", "extra/added.py": ""})
    answer = repository.answer("agent.py:agent")
    assert answer.startswith("Invalid git:HEAD left its checkout")
    assert message in answer


def test_a_namespace_package_on_pythonpath_is_redirected(repository):
    agent = "def agent(input):\n    from company.tools import text\n    return text.AGE"
    repository.commit({"agent.py": agent, "libs/company/tools/text.py": "AGE = 'old'"})
    repository.write({"libs/company/tools/text.py": "AGE = 'new'"})
    assert repository.answer("agent.py:agent", env={"PYTHONPATH": str(repository.root / "libs")}) == "old"


@pytest.mark.parametrize(
    ("spec", "message"), [("json:dumps", "would run today's agent"), ("cmd:cat data.txt", "nothing shows")]
)
def test_an_agent_that_is_not_in_the_repository_is_not_compared_with_itself(repository, spec, message):
    repository.commit({"data.txt": ""})
    assert re.match(f"Invalid .*{message}", repository.answer(spec))


def test_an_agent_file_has_its_options_and_scripts_as_they_were(repository):
    def files(age):
        options = {"command": f"sh {repository.root}/bin/run.sh {age}", "env": {"AGE": age}}
        return {"agents/bot.yaml": options, "bin/run.sh": f"echo {age} $1 $AGE $(cat ../.env)"}

    repository.commit(files("old") | {".gitattributes": "bin export-ignore", ".env": "key"})
    repository.write(files("new"))
    assert repository.answer("agents/bot.yaml") == "old old old key"


def test_a_program_that_is_built_and_not_committed_does_not_stand_in_for_the_refs(repository):
    repository.commit()
    repository.write({"build/agent": "#!/bin/sh\necho new"})
    (repository.root / "build/agent").chmod(0o755)
    for path in ("build/agent", repository.root / "build/agent"):
        assert repository.answer(f"cmd:{path}").startswith("UsageError at git:HEAD, found no program")


def test_a_python_command_keeps_its_own_sitecustomize(repository, tmp_path):
    repository.commit({"agent.py": "import sitecustomize; print(sitecustomize.NAME)"})
    repository.write({"sitecustomize.py": "NAME = 'own'"}, tmp_path / "site")
    assert repository.answer(f"cmd:{sys.executable} agent.py", env={"PYTHONPATH": str(tmp_path / "site")}) == "own"


def test_a_chat_agents_prompt_is_the_refs(repository):
    pytest.importorskip("openai")
    options = {"model": "m", "base_url": "http://127.0.0.1/v1"}
    repository.commit({"bot.yaml": options | {"system": "Be terse."}})
    repository.write({"bot.yaml": options | {"system": "Be kind."}})
    with checkout("HEAD", parse_spec("bot.yaml", repository.root), repository.root / "suite") as found:
        assert "Be terse." in json.dumps(found.agent.options)


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
def test_node_finds_installed_packages_and_the_refs_own(repository):
    script = "console.log(require('library'), require('@shop/core'))"
    repository.commit({"agent.js": script, "core/index.js": "module.exports = 'old'"})
    repository.write({"core/index.js": "module.exports = 'new'", "node_modules/library/index.js": "module.exports = 1"})
    (repository.root / "node_modules/@shop").mkdir()
    (repository.root / "node_modules/@shop/core").symlink_to("../../core")
    assert repository.answer("cmd:node agent.js") == "1 old"
    assert (repository.root / "node_modules/library/index.js").exists()


def test_a_submodule_is_at_the_commit_that_the_ref_pins(repository, tmp_path):
    inner = Repository(tmp_path / "inner")
    inner.commit({"text.py": "AGE = 'old'"})
    repository.git("-c", "protocol.file.allow=always", "submodule", "add", inner.root, "inner")
    repository.commit({"agent.py": "from inner import text\ndef agent(input): return text.AGE"})
    repository.write({"inner/text.py": "AGE = 'new'"})
    assert repository.answer("agent.py:agent") == "old"


@pytest.mark.parametrize(
    ("ref", "spec", "message"),
    [
        ("--output=made", "agent.py:agent", "is not a git ref"),
        ("", "agent.py:agent", "is not a git ref"),
        ("mian", "agent.py:agent", "has no commit 'mian' .its branches: main"),
        ("HEAD", "new.py:agent", "new.py does not exist at HEAD"),
        ("HEAD", "http://127.0.0.1/", "cannot be checked out"),
        ("HEAD", "was-service.yaml", "cannot be checked out"),
    ],
)
def test_what_cannot_be_checked_out_is_a_usage_error(repository, ref, spec, message):
    repository.commit({"agent.py": "", "was-service.yaml": {"url": "http://127.0.0.1/"}})
    repository.write({"new.py": "", "was-service.yaml": {"command": "cat"}})
    with pytest.raises(UsageError, match=message), checkout(ref, parse_spec(spec, repository.root), repository.root):
        pass
    assert not (repository.root / "made").exists()


def test_a_shallow_clone_is_given_a_fetch_command_that_works(repository, tmp_path):
    repository.commit({"agent.py": "OLD = 1"})
    repository.git("switch", "--create", "feature")
    repository.commit({"agent.py": "NEW = 1"})
    clone = tmp_path / "clone"
    repository.git("clone", "--depth=1", repository.root.as_uri(), clone)
    agent = parse_spec("agent.py:agent", clone)
    with pytest.raises(UsageError, match="shallow clone") as raised, checkout("main", agent, clone):
        pass
    repository.git(*shlex.split(str(raised.value).rpartition(": git ")[2]), cwd=clone)
    for ref in ("main", "origin/main", "HEAD~1"):
        with checkout(ref, agent, clone) as found:
            assert found.commit == repository.git("rev-parse", "main").strip()


def test_a_run_compares_with_the_ref_prints_the_history_and_leaves_the_repository_alone(repository, tmp_path):
    agent = "def agent(input):\n    from helper import FACTOR\n    return str(FACTOR * input)"
    repository.write({"helper.py": "FACTOR = 2"})
    repository.suite(agent=agent)
    repository.commit()
    repository.suite(agent=agent, gate={"floors": {"all": 0.75}, "trials": 1}, seal=False)
    repository.seal("suite", "--loosen")
    repository.write({"helper.py": "FACTOR = 30"})
    repository.git("add", "helper.py")
    before = repository.internals()
    (tmp_path / "temporary").mkdir()
    result = repository.pytest("suite", "--sealed-baseline=git:main", env={"TMPDIR": str(tmp_path / "temporary")})
    assert result.code == 10, result
    assert (result.report["slices"]["all"]["baseline"], result.report["slices"]["all"]["candidate"]) == (4, 0)
    assert result.report["since_baseline"] == ["1.0.1"]
    assert "LOOSENED 1.0.1" in result.out
    assert repository.internals() == before
    assert not list((tmp_path / "temporary").glob("sealed-git-*"))

    (repository.root / "suite/sealed.lock").unlink()
    repository.seal()
    repository.write({"suite/README.md": "A higher version does not make up for a history that was thrown away."})
    repository.seal()
    result = repository.pytest("suite", "--sealed-agent=git:main")
    assert result.code == 11, result
    assert "has a version 1.0.0 of this suite that is not in the history" in result.out
