"""An ignored index from before the change shows nothing of an edit to what it is built from."""

import json
import os
import shutil
import sqlite3
from contextlib import closing

import pytest

from support.project import doubles
from support.repository import GitProject

pytestmark = [pytest.mark.skipif(not shutil.which("git"), reason="needs git"), pytest.mark.extended]

AGENT = """
import json
from pathlib import Path

from settings import CHUNK, PROMPT

INDEX = Path("build") / "index.json"

def chunks():
    return [text[:CHUNK] for file in sorted(Path("pages").glob("*.md")) for text in file.read_text().split()]
{builder}
KNOWN = json.loads(INDEX.read_text())

def agent(input):
    with open("calls.log", "w") as log:
        log.write(PROMPT)
    return str(2 * input) if str(input) in KNOWN else "unknown"
"""
BUILDERS = {
    "if it is missing": """
if not INDEX.exists():
    INDEX.write_text(json.dumps(chunks()))
""",
    "given the path": """
def build(path):
    path.write_text(json.dumps(chunks()))

if __name__ == "__main__":
    build(INDEX)
""",
    "in a class": """
class Index:
    def __init__(self):
        self.path = INDEX

    def build(self):
        self.path.write_text(json.dumps(chunks()))
""",
    "given the texts": """
def store(texts):
    INDEX.write_text(json.dumps(texts))

if not INDEX.exists():
    store(chunks())
""",
    "as a class starts": """
class Index:
    def __init__(self, texts):
        self.path, self.texts = "build/index.json", texts
        self.load_or_build()

    def load_or_build(self):
        if not Path(self.path).exists():
            Path(self.path).write_text(json.dumps(self.texts))

Index(chunks())
""",
    "from a list that a loop fills": """
TEXTS = []
for text in chunks():
    TEXTS.append(text)

if not INDEX.exists():
    INDEX.write_text(json.dumps(TEXTS))
""",
    "by a class that has the prompt too": """
class Rag:
    def __init__(self, size, prompt):
        self.size = size
        self.prompt = prompt

    def build(self):
        INDEX.write_text(json.dumps([file.read_text()[: self.size] for file in Path("pages").iterdir()]))

RAG = Rag(CHUNK, prompt=PROMPT)
""",
    "when it is first asked for": """
def get_index(folder):
    if not INDEX.exists():
        INDEX.write_text(json.dumps(chunks()))

def ask(question):
    return get_index("pages"), PROMPT
""",
    "by a dataclass in a function": """
from dataclasses import dataclass

@dataclass
class Store:
    path: str
    texts: list

    def __post_init__(self):
        Path(self.path).write_text(json.dumps(self.texts))

def main():
    texts = chunks()
    Store("build/index.json", texts)
""",
    "by an object of a function": """
class Store:
    def build(self):
        INDEX.write_text(json.dumps(vars(self)))

def main():
    store = Store()
    vars(store).update(texts=chunks())
    store.build()
""",
    "by a base class": """
class Encoder(json.JSONEncoder):
    def default(self, value):
        return chunks()

if not INDEX.exists():
    INDEX.write_text(json.dumps(..., cls=Encoder))
""",
    "in a script": "",
}
FILES = {
    ".gitignore": "build/\n*.log\n.sealed/\n__pycache__/\n",
    "settings.py": "CHUNK = 100\nPROMPT = 'Be kind.'\n",
    "pages/low.md": "1 2 3",
    "pages/high.md": "4 5 6",
    "notes/plan.md": "Ship it.",
    "build/index.json": '["1", "2", "3", "4", "5", "6"]',
}
SCRIPT = "import json, agent\nopen('build/index.json', 'w').write(json.dumps(agent.chunks()))"


def is_stale_after(tmp_path, files, path, old, new, *flags):
    """With no `new` text, the file is deleted."""
    project = GitProject(tmp_path)
    project.suite(doubles(6), gate={"trials": 1})
    project.commit(FILES | files)
    os.utime(tmp_path / "build/index.json", (1e9, 1e9))
    if new is None:
        (tmp_path / path).unlink()
    else:
        project.write({path: (tmp_path / path).read_text().replace(old, new)})
    result = project.pytest("--sealed-baseline=git:main", *flags)
    is_stale = f"older than the edit to {path}" in " ".join(result.out.split())
    assert result.code == (12 if is_stale else 0), result
    return is_stale


def built_by(builder):
    return {"agent.py": AGENT.format(builder=BUILDERS[builder])} | ({} if BUILDERS[builder] else {"ingest.py": SCRIPT})


@pytest.mark.parametrize("builder", BUILDERS)
def test_an_edit_to_a_setting_of_the_builder_needs_a_new_index(tmp_path, builder):
    assert is_stale_after(tmp_path, built_by(builder), "settings.py", "100", "0")


@pytest.mark.parametrize("builder", BUILDERS)
def test_an_edit_to_the_prompt_beside_it_does_not(tmp_path, builder):
    assert not is_stale_after(tmp_path, built_by(builder), "settings.py", "kind", "brief")


@pytest.mark.parametrize(
    ("path", "old", "new", "is_stale"),
    [
        ("agent.py", ".split()", ".split(',')", True),
        ("agent.py", "def chunks", "def set_up():\n    Path.chunk_size = 9\n\ndef chunks", True),
        ("agent.py", "def chunks", "def set_up():\n    Path.llm = 'large'\n\ndef chunks", False),
        ("pages/high.md", "5 6", "", True),
        ("pages/high.md", "", None, True),
        ("agent.py", '"unknown"', '"no idea"', False),
        ("agent.py", "def chunks():", "def chunks():  # One for each word.", False),
        ("notes/plan.md", "Ship", "Test", False),
    ],
)
def test_only_what_the_index_is_built_from_counts(tmp_path, path, old, new, is_stale):
    assert is_stale_after(tmp_path, built_by("if it is missing"), path, old, new) == is_stale


def test_documents_count_although_the_agent_reads_them_at_each_start(tmp_path):
    assert is_stale_after(tmp_path, built_by("as a class starts"), "pages/high.md", "5 6", "")


def test_code_that_only_reads_a_download_is_no_builder(tmp_path):
    agent = """
        import json

        def agent(input):
            messages = [input or PersistentClient("build")]
            messages.insert(0, json.dumps("Write a kind answer, and save words."))
            return json.load(open("build/doubles.json"))[input]
    """
    project = GitProject(tmp_path)
    project.suite(doubles(6), agent=agent, gate={"trials": 1})
    project.commit(FILES | {"build/doubles.json": json.dumps([str(2 * n) for n in range(7)])})
    os.utime(tmp_path / "build/doubles.json", (1e9, 1e9))
    project.write({"agent.py": agent.replace("kind", "brief")})
    assert (result := project.pytest("--sealed-baseline=git:main")).code == 0, result


@pytest.mark.parametrize(("last_write", "code"), [("2001-01-01 00:00:00", 12), ("2201-01-01 00:00:00", 0)])
def test_a_store_of_chroma_is_dated_by_the_last_write_to_each_collection(tmp_path, last_write, code):
    agent = """
        def fill(collection):
            collection("build").add(documents=["old"])

        def agent(input):
            open("build/chroma.sqlite3", "rb").close()
            return str(2 * input)
    """
    project = GitProject(tmp_path)
    project.suite(doubles(6), agent=agent, gate={"trials": 1})
    project.commit(FILES)
    project.write({"agent.py": agent.replace("old", "new")})
    with closing(sqlite3.connect(tmp_path / "build/chroma.sqlite3", isolation_level=None)) as database:
        database.executescript(
            "create table segments(id, collection); create table embeddings_queue(topic, created_at)"
        )
        for name, time in (("docs", last_write), ("history", "2201-01-01 00:00:00")):
            database.execute("insert into segments values(?, ?)", [f"of-{name}", name])
            database.execute("insert into embeddings_queue values(?, ?)", [f"persistent://default/{name}", time])
            (tmp_path / f"build/of-{name}").mkdir()
            os.utime(tmp_path / f"build/of-{name}", (1e9, 1e9))
    assert (result := project.pytest("--sealed-baseline=git:main")).code == code, result


READS_SETTINGS = """
import json, os
from pathlib import Path

import dotenv, yaml

dotenv.load_dotenv(".env")
CONFIG = yaml.safe_load(open("config.yaml"))
INDEX = {index}

def build():
    pages = sorted(Path(CONFIG["rag"]["documents"]).iterdir())
    words = [text[: CONFIG["rag"]["size"]] for file in pages for text in file.read_text().split()]
    Path(INDEX).write_text(json.dumps(words))

def agent(input):
    return str(2 * input) if str(input) in json.loads(Path(INDEX).read_text()) else "unknown"
"""
CONFIG = "rag: {index: build/index.json, documents: pages, size: 100, name: Our shop, prompt: Be kind}\nllm: large"


@pytest.mark.parametrize("index", ['CONFIG["rag"]["index"]', 'os.environ["INDEX_FILE"]'])
@pytest.mark.parametrize(
    ("path", "old", "new", "is_stale"),
    [
        ("agent.py", ".split()", ".split(',')", True),
        ("config.yaml", "100", "0", True),
        ("pages/high.md", "5 6", "", True),
        ("config.yaml", "Our", "The", True),
        ("config.yaml", "kind", "brief", False),
        ("config.yaml", "large", "small", False),
        ("agent.py", "unknown", "no idea", False),
    ],
)
def test_a_builder_may_take_its_paths_from_settings(tmp_path, index, path, old, new, is_stale):
    files = {"agent.py": READS_SETTINGS.format(index=index), "config.yaml": CONFIG}
    assert is_stale_after(tmp_path, files | {".env": "INDEX_FILE=build/index.json"}, path, old, new) == is_stale


def test_a_script_may_take_the_path_from_the_agents_constants(tmp_path):
    script = "import json\nfrom agent import INDEX\nINDEX.write_text(json.dumps('1 2 3 4 5 6'.split()))"
    files = {"agent.py": AGENT.format(builder=""), "ingest.py": script}
    assert is_stale_after(tmp_path, files, "ingest.py", " 6", "")


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
@pytest.mark.parametrize(("path", "is_stale"), [("store.js", True), ("chunks.js", True), ("bot.js", False)])
def test_a_builder_in_another_language_counts_whole(tmp_path, path, is_stale):
    store = """
        const fs = require("fs"), {INDEX} = require("./paths");
        if (!fs.existsSync(INDEX)) fs.writeFileSync(INDEX, JSON.stringify(require("./chunks")));
        module.exports = JSON.parse(fs.readFileSync(INDEX)); // Old.
    """
    bot = """
        const {input} = JSON.parse(require("fs").readFileSync(0));
        process.stdout.write(require("./store").includes(String(input)) ? String(2 * input) : ""); // Old.
    """
    files = {"store.js": store, "bot.js": bot, "chunks.js": "module.exports = []; // Old."}
    files["paths.js"] = 'const INDEX = "build/index.json";\nmodule.exports = {INDEX};'
    assert is_stale_after(tmp_path, files, path, "Old", "New", "--sealed-agent=cmd:node bot.js") == is_stale


@pytest.mark.parametrize(("written", "code"), [(1e9, 12), (946684800, 0)], ids=["old", "dated back"])
def test_an_index_outside_the_repository_may_be_stale_too(tmp_path, written, code):
    index = tmp_path / "cache/index.json"
    index.parent.mkdir()
    index.write_text(FILES["build/index.json"])
    os.utime(index, (written, written))
    (tmp_path / "project").mkdir()
    project = GitProject(tmp_path / "project")
    source = AGENT.format(builder=BUILDERS["if it is missing"]).replace('Path("build")', f'Path("{index.parent}")')
    project.suite(doubles(6), agent=source, gate={"trials": 1})
    project.commit(FILES)
    project.write({"settings.py": FILES["settings.py"].replace("100", "0")})
    result = project.pytest("--sealed-baseline=git:main")
    assert (result.code, "older than the edit" in " ".join(result.out.split())) == (code, code == 12), result


@pytest.mark.skipif(not os.path.isfile("/usr/share/zoneinfo/UTC"), reason="needs the system's time zones")
def test_a_file_of_the_system_is_no_index(tmp_path):
    zone = "import zoneinfo\nZONE = zoneinfo.ZoneInfo('Europe/London')\n"
    files = {"agent.py": zone + "def agent(input): return str(2 * input)", "report.py": zone + "open('a').write('1')"}
    assert not is_stale_after(tmp_path, files, "report.py", "1", "2")
