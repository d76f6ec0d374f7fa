"""Which files outside the repository put a `git:` baseline in doubt, on a pull request as CI checks it out."""

import os
import shutil
import time

import pytest

from support.repository import GitProject

pytestmark = [pytest.mark.skipif(not shutil.which("git"), reason="needs git"), pytest.mark.extended]

INDEX = '(HOME / "index.dat").read_text()'
SETTINGS = '(HOME / "bot.toml").read_text()'
DRAFT = 'd = Path(tempfile.mkdtemp()); (d / "part").touch(); (d / "part").rename(d / "all").read_text()'
UNRELATED = {"docs/guide.md": "New.", "web/app.js": "2", ".github/workflows/ci.yml": "on: push"}


@pytest.mark.parametrize(
    ("reading", "scripts", "change", "code"),
    [
        (INDEX, {"build.py": "load('kb', recursive=True)"}, {"kb/billing/faq.md": "New."}, 12),
        (INDEX, {}, {"kb/faq.md": "New."}, 12),
        (INDEX, {"kb/old.txt": "Old."}, {"kb/unadded.txt": "New."}, 12),
        (INDEX, {}, {"README.md": "New."}, 0),
        (SETTINGS, {}, UNRELATED, 0),
        (SETTINGS, {}, {"ci.yml": "run: echo model=small > ~/bot.toml"}, 12),
        (SETTINGS, {"ci.sh": "envsubst < live.in > ~/bot.toml"}, {"live.in": "model=$SMALL"}, 12),
        (SETTINGS, {"ci.sh": "python make.py > ~/bot.toml", "make.py": "import models"}, {"models.py": "A = 1"}, 12),
        (SETTINGS, {}, {"deploy/live": "shared"}, 12),
        (DRAFT, {}, UNRELATED, 0),
    ],
)
def test_only_what_may_come_from_the_change_is_in_doubt(tmp_path, reading, scripts, change, code):
    (tmp_path / "project").mkdir()
    repository = GitProject(tmp_path / "project")
    repository.env |= {"HOME": str(tmp_path), "TMPDIR": str(tmp_path)}
    source = f"""
        import tempfile
        from pathlib import Path
        HOME = Path.home()

        def agent(input):
            {reading}
            return str(2 * input)
    """
    repository.suite(agent=source)
    repository.commit(scripts)
    repository.git("switch", "--create", "change")
    repository.commit(change)
    repository.git("rm", "--cached", "--ignore-unmatch", "kb/unadded.txt")
    for name in ("index.dat", "bot.toml"):
        (tmp_path / name).write_text("shared")
        os.utime(tmp_path / name, (time.time() + 60,) * 2)
    result = repository.pytest("suite", "--sealed-baseline=git:main")
    assert result.code == code, result
    assert ("Both agents share" in result.out) == bool(code)
