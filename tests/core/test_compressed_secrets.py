"""Credentials inside the compressed files of a workspace."""

import gzip
import re
import zlib
from base64 import b64encode

import pytest

from pytest_sealed_eval.core.record import Record
from pytest_sealed_eval.core.secrets.hiding import Secrets
from support.made_up_keys import token

KEY = token("compressed")
AGENT = """
    import gzip, io, os, subprocess, tarfile, zipfile

    def agent(input, tools):
        folder, text = tools.workdir, os.environ["PACKED"].encode() + b"\\n" + b"padding " * 50
        for rewritten in (b"", text):
            (folder / "log.gz").write_bytes(gzip.compress(rewritten))
            tools.write_file("done.txt", "yes")
        with zipfile.ZipFile(folder / "all.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("a", text)
        for kind in ("gz", "bz2", "xz"):
            with tarfile.open(folder / f"all.tar.{kind}", f"w:{kind}") as archive:
                archive.add(folder / "all.zip", "all.zip")
        commit = "git add data && git -c user.name=A -c user.email=a@example.org commit -qm data"
        (folder / "data").write_bytes(text)
        subprocess.run(f"git init -q && {commit} && git repack -qad", shell=True, cwd=folder, check=True)
        (folder / "data").write_bytes(b"\\xff" + text)
        subprocess.run(f"{commit} && rm data", shell=True, cwd=folder, check=True)
"""
VERIFIER = """
    import gzip

    def check_done(workspace):
        assert workspace.read("done.txt") == "yes"
        assert "log.gz" in workspace.files and b"padding" in gzip.decompress(workspace.files["log.gz"])
"""


@pytest.mark.extended
def test_a_compressed_secret_is_graded_but_not_stored_and_its_trial_is_not_regraded(project):
    files = {"done.txt": "yes", "log.gz": {"base64": b64encode(gzip.compress(b"padding")).decode()}}
    project.suite(
        [{"id": "pack", "input": "Pack.", "fixture": {"done.txt": "no"}, "reference": {"files": files}}],
        [{"case": "pack", "files": {"done.txt": "yes"}}],
        AGENT,
        {"verifier.py": VERIFIER},
        world="workspace",
        verifier="verifier.py",
        audit={"accept": {"constant": "there is one case"}},
    )

    def run_and_regrade(packed):
        env = {"SHOP_TOKEN": KEY, "PACKED": packed}
        result = project.pytest(env=env)
        assert result.code == 0, result
        (record,) = project.records(result.report["run"])
        return record, project.pytest(f"--sealed-agent=run:{result.report['run']}", env=env)

    record, regraded = run_and_regrade("no secret")
    assert (regraded.code, "[$" in str(record)) == (0, False), regraded
    record, regraded = run_and_regrade(KEY)
    objects = record["after"].pop(".git")["repository"]
    hidden = [name for name, content in record["after"].items() if "[$secret-" in str(content)]
    assert hidden == ["all.tar.bz2", "all.tar.gz", "all.tar.xz", "all.zip", "log.gz"]
    assert [name.endswith(".pack") for name in objects if "[$secret-" in str(objects[name])] == [False, True]
    assert len(set(re.findall(r"'H4sI[\w+/=]*'", str(record)))) == 1, "only the empty log is left among the steps"
    assert (regraded.code, "cannot be regraded" in regraded.out) == (11, True), regraded


@pytest.mark.extended
@pytest.mark.parametrize(
    "data",
    [
        gzip.compress(f"key: sk-{token('shaped')}".encode()),
        gzip.compress(KEY.encode("utf-16"))[:-8],
        b"%PDF stream\n" + zlib.compress(KEY.encode() * 2),
        gzip.compress(b"\n" * 60_000_000, 1),
        gzip.compress(bytes.fromhex("28b52ffd20a07d00004070616464696e672001009551850b")),
    ],
    ids=["known by its shape", "cut short", "inside another file", "too large to search", "zstd"],
)
def test_a_file_that_may_hold_a_secret_is_hidden_whole(data):
    secrets, content = Secrets(environment={"MY_API_KEY": KEY}), b64encode(data).decode()
    hidden = secrets.hide(Record("case", after={"file": {"base64": content}}))
    assert secrets.behind(hidden) == {hidden.after["file"]["base64"]: content}
    assert secrets.hide(hidden) == hidden
