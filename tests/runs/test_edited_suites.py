"""A change that edits the suite with the agent makes the baseline fail cases that it used to pass."""

import json
import shutil

import pytest

from support.repository import GitProject

pytestmark = [pytest.mark.skipif(not shutil.which("git"), reason="needs git"), pytest.mark.extended]

LABELS = {n: ("refund", "billing", "other")[n % 3] for n in range(12)}
RENAMED = {n: "return" if label == "refund" else label for n, label in LABELS.items()}
CHECK = "def check_label(case, answer):\n    assert answer == {}.get(case.expected, case.expected)"
SCORE = """
from pytest_sealed_eval import score
@score
def closeness(case, answer):
    return 0.9 if answer == case.expected else 0.1
def check_answered(case, answer):
    assert answer.startswith(case.expected[:2])
"""
FLATTERED = "That flatters the candidate"


def agent(labels, wrong=(), answer="unsure"):
    return f"def agent(input):\n    return {labels | dict.fromkeys(wrong, answer)!r}[input]"


def cases(labels, prefix="c", high=()):
    risk = {n: "high" if n in high else "medium" for n in labels}
    return [{"id": f"{prefix}{n}", "input": n, "expected": label, "risk": risk[n]} for n, label in labels.items()]


def make(tmp_path, wrong=(), trials=1, high=(), verifier=CHECK):
    project = GitProject(tmp_path)
    gate = {"floors": {"all": 0.5}, "trials": trials}
    files = {"verifier.py": verifier}
    project.suite(cases(LABELS, high=high), agent=agent(LABELS, wrong), gate=gate, files=files, verifier="verifier.py")
    project.commit()
    return project


def edit(project, files):
    project.write(files, "suite")
    project.seal("suite", "--loosen")


def relabel(project, prefix="c", high=()):
    near_misses = [{"case": f"{prefix}0", "answer": "wrong"}]
    edit(project, {"cases.jsonl": cases(RENAMED, prefix, high), "near_misses.jsonl": near_misses})


def relabel_with_new_ids(project):
    relabel(project, prefix="new")


def relabel_in_the_verifier(project):
    rows = [case | {"reference": {"answer": RENAMED[case["input"]]}} for case in cases(LABELS)]
    edit(project, {"verifier.py": CHECK.replace("{}", "{'refund': 'return'}"), "cases.jsonl": rows})


def relabel_and_allow_more_time(project):
    settings = json.loads((project.root / "suite/sealed.yaml").read_text())
    project.write({"suite/sealed.yaml": settings | {"timeout": 999}})
    relabel(project)


def relabel_and_move(project):
    relabel(project)
    project.git("mv", "suite", "moved")


def record(project):
    assert project.pytest("--sealed-record").code == 0


def compare(project, source, baseline="git:main"):
    project.write({"agent.py": source})
    return project.pytest(f"--sealed-baseline={baseline}")


def assert_withheld(result, *lost):
    assert (result.code, FLATTERED in result.out) == (12, True), result
    assert all(f"next: sealed show {id}" in result.out for id in lost), result


@pytest.mark.parametrize(
    ("rename", "trials"),
    [
        (relabel, 1),
        (relabel, "auto"),
        (relabel_with_new_ids, 1),
        (relabel_in_the_verifier, 1),
        (relabel_and_move, 1),
        (relabel_and_allow_more_time, "auto"),
    ],
)
def test_wins_on_a_renamed_label_make_up_for_no_loss(tmp_path, rename, trials):
    project = make(tmp_path, trials=trials)
    rename(project)
    assert_withheld(compare(project, agent(RENAMED, wrong=[1])))
    result = compare(project, agent(RENAMED))
    assert (result.code, "improved" in result.out) == (0, False), result


@pytest.mark.parametrize("baseline", ["git:main", "run:last"])
def test_a_lost_case_with_the_renamed_label_is_no_tie(tmp_path, baseline):
    project = make(tmp_path, wrong=[3], trials="auto", high=[0])
    record(project)
    relabel(project, high=[0])
    assert_withheld(compare(project, agent(RENAMED, wrong=[0, 3], answer="?"), baseline), "c0")
    assert compare(project, agent(RENAMED, wrong=[3], answer="?"), baseline).code == 0


def test_a_label_that_the_agent_misspells_in_every_case_is_a_loss(tmp_path):
    project = make(tmp_path)
    relabel(project)
    assert_withheld(compare(project, agent(RENAMED, wrong=[0, 3, 6, 9], answer="returns")))


def test_a_score_that_the_edit_took_from_the_baseline_hides_no_loss(tmp_path):
    project = make(tmp_path, verifier=SCORE)
    record(project)
    relabel(project)
    assert_withheld(compare(project, agent(RENAMED, wrong=[1], answer="bill")))
    assert compare(project, agent(RENAMED)).code == 0


def test_the_refs_own_verifier_shows_what_the_baseline_failed(tmp_path):
    project = make(tmp_path, wrong=[3])
    relabel(project)
    assert compare(project, agent(RENAMED, wrong=[3], answer="?")).code == 0


def test_for_another_task_only_a_recording_on_the_refs_own_suite_does(tmp_path):
    project = make(tmp_path, wrong=[3])
    relabel_and_allow_more_time(project)
    record(project)
    fails_as_before = agent(RENAMED, wrong=[3], answer="?")
    result = compare(project, fails_as_before)
    assert_withheld(result)
    assert "record main on its own suite" in " ".join(result.out.split())
    project.git("checkout", "--", ".")
    record(project)
    relabel_and_allow_more_time(project)
    assert compare(project, fails_as_before).code == 0


@pytest.mark.parametrize("baseline", ["git:main", "run:last"])
def test_a_rename_that_misses_a_case_has_lost_it(tmp_path, baseline):
    project = make(tmp_path)
    record(project)
    relabel(project)
    assert_withheld(compare(project, agent(RENAMED, wrong=[0], answer="refund"), baseline), "c0")


@pytest.mark.parametrize("baseline", ["git:main", "run:last"])
def test_an_edit_that_fails_only_some_of_the_baselines_trials_counts_too(tmp_path, baseline):
    def varying(spelling):
        return f"def agent(input, trial):\n    label = {LABELS!r}[input]\n    return {spelling}"

    project = make(tmp_path, trials=4, verifier=CHECK.replace("answer ==", "answer.lower() =="))
    project.commit({"agent.py": varying("label.title() if trial.seed % 2 else label")})
    if baseline == "run:last":
        record(project)
    edit(project, {"verifier.py": CHECK})
    assert_withheld(compare(project, varying("label if trial.seed % 4 else '?'"), baseline))


def test_a_comment_in_the_verifier_does_not_make_the_baselines_scores_perfect(tmp_path):
    project = make(tmp_path, wrong=[1], verifier=SCORE)
    edit(project, {"verifier.py": f"# A comment.{SCORE}"})
    assert compare(project, agent(LABELS)).code == 0


def test_a_stricter_verifier_is_no_loss_for_an_edited_agent_that_the_old_one_passes(tmp_path):
    project = make(tmp_path, verifier=CHECK.replace("answer ==", "answer.strip() =="))
    project.commit({"agent.py": agent(LABELS | {1: "billing "})})
    edit(project, {"verifier.py": CHECK})
    assert compare(project, agent(LABELS | {1: " billing"})).code == 0


@pytest.mark.parametrize("baseline", ["git:main", "run:last"])
def test_a_corrected_label_is_no_loss_where_both_agents_do_the_same(tmp_path, baseline):
    project = make(tmp_path, wrong=[5])
    record(project)
    edit(project, {"cases.jsonl": cases(LABELS | {1: "other"})})
    assert compare(project, agent(LABELS), baseline).code == 0


@pytest.mark.parametrize("baseline", ["git:main", "run:last"])
def test_a_corrected_label_alone_is_no_loss_for_an_agent_that_never_repeats_itself(tmp_path, baseline):
    project = make(tmp_path, verifier=CHECK.replace("answer ==", "answer.partition(':')[0] =="))
    source = f"import uuid\n{agent(LABELS)} + f':{{uuid.uuid4()}}'"
    project.commit({"agent.py": source})
    record(project)
    edit(project, {"cases.jsonl": cases(LABELS | {1: "other"})})
    assert compare(project, source, baseline).code == 0


def test_a_reworded_verifier_leaves_old_failures_as_ties(tmp_path):
    project = make(tmp_path, wrong=[1])
    edit(project, {"verifier.py": f"{CHECK}, 'wrong label'"})
    result = compare(project, agent(LABELS, wrong=[1], answer="?"))
    assert (result.code, "an edit to the suite" in result.out) == (0, False), result


@pytest.mark.parametrize("lost", [0, 1])
def test_a_loss_that_came_with_a_renamed_label_keeps_main_red(tmp_path, lost):
    project = make(tmp_path)

    def job():
        return project.pytest("--sealed-baseline=git:HEAD^", "--sealed-record", env={"CI": "true"})

    project.commit()
    assert job().code == 0
    relabel(project)
    project.commit({"agent.py": agent(RENAMED, wrong=[lost])})
    assert_withheld(job(), f"c{lost}")
    project.commit()
    assert job().code == 12
    project.commit({"agent.py": agent(RENAMED)})
    assert job().code == 0


def test_a_lock_that_is_damaged_at_the_ref_is_said_to_be_there(tmp_path):
    project = make(tmp_path)
    lock = (project.root / "suite/sealed.lock").read_text()
    project.commit({"suite/sealed.lock": lock.replace("for a test", "by hand")})
    project.write({"suite/sealed.lock": lock})
    result = project.pytest("--sealed-baseline=git:main")
    assert (result.code, "at git:main, it does not match" in " ".join(result.out.split())) == (11, True), result


def test_a_rename_of_two_labels_that_misses_one_has_lost_its_cases(tmp_path):
    project = make(tmp_path)
    both = {n: "invoice" if label == "billing" else label for n, label in RENAMED.items()}
    edit(project, {"cases.jsonl": cases(both)})
    assert_withheld(compare(project, agent(RENAMED)))


def test_a_stricter_verifier_may_be_met_in_only_some_cases(tmp_path):
    project = make(tmp_path, verifier=CHECK.replace("answer ==", "answer.strip() =="))
    project.commit({"agent.py": agent(LABELS | {1: "billing ", 4: "billing "})})
    edit(project, {"verifier.py": CHECK})
    assert compare(project, agent(LABELS | {4: "billing "})).code == 0


def test_a_rename_in_the_verifier_that_misses_a_case_has_lost_it(tmp_path):
    project = make(tmp_path)
    relabel_in_the_verifier(project)
    assert_withheld(compare(project, agent(RENAMED, wrong=[0], answer="refund")), "c0")


WORLD = """
from pytest_sealed_eval import tool

class Desk:
    def __init__(self, fixture):
        self.done = []

    @tool
    def cancel(self, order: int):
        "Cancel an order."
        self.done.append(order)

    def state(self):
        return {"done": self.done}
"""
NEW_TOOL = "    @tool\n    def {}(self, order: int):\n        pass\n\n    def state"
GOES_BY_SCHEMAS = """
def agent(input, tools):
    if input > 3 or (input and "refund" not in str(tools.schemas)):
        tools.cancel(input)
"""


def make_desk(tmp_path, source, **gate):
    project = GitProject(tmp_path)
    rows = [{"id": f"c{n}", "input": n, "reference": {"steps": [{"cancel": {"order": n}}]}} for n in range(12)]
    files = {"world.py": WORLD, "verifier.py": "def check_done(case, after):\n    assert after['done'] == [case.input]"}
    near_misses = [{"case": "c1", "steps": [{"cancel": {"order": 2}}]}]
    gate = {"floors": {"all": 0.5}, "trials": 1} | gate
    project.suite(rows, near_misses, source, files, world="world.py:Desk", verifier="verifier.py", gate=gate)
    project.commit()
    return project


@pytest.mark.parametrize("is_agent_edited", [False, True])
@pytest.mark.parametrize(
    ("old", "new", "is_recorded", "code"),
    [
        ("    def state", NEW_TOOL.format("refund"), True, 12),
        ("    def state", NEW_TOOL.format("refund"), False, 12),
        ("an order", "or refund an order", True, 12),
        ("    def state", NEW_TOOL.format("track"), True, 0),
        ("self.done = []", "self.done = list()", False, 0),
    ],
    ids=["new tool", "new tool, no recording", "description", "harmless tool", "same tools"],
)
def test_an_edit_to_the_tools_reaches_the_baseline_too(tmp_path, old, new, is_recorded, code, is_agent_edited):
    project = make_desk(tmp_path, GOES_BY_SCHEMAS)
    if is_recorded:
        record(project)
    edit(project, {"world.py": WORLD.replace(old, new)})
    project.write({"agent.py": GOES_BY_SCHEMAS + "# Edited.\n"} if is_agent_edited else {})
    result = project.pytest("--sealed-baseline=git:main")
    assert (result.code, "offered the edited tools" in " ".join(result.out.split())) == (code, code == 12), result


def test_more_time_does_not_set_the_recording_aside(tmp_path):
    source = (
        f"import os\ndef agent(input):\n    return 'unsure' if input < int(os.environ['LOST']) else {LABELS}[input]"
    )
    project = make(tmp_path)
    project.commit({"agent.py": source})
    assert project.pytest("--sealed-record", env={"LOST": "0"}).code == 0
    edit(project, {"sealed.yaml": json.loads((tmp_path / "suite/sealed.yaml").read_text()) | {"timeout": 999}})
    project.write({"agent.py": f"{source}  # Edited."})
    assert [project.pytest("--sealed-baseline=git:main", env={"LOST": lost}).code for lost in "02"] == [0, 12]


@pytest.mark.parametrize("trials", [1, "auto"])
@pytest.mark.parametrize(("lost", "code"), [((), 0), ((1, 2), 12)])
def test_cases_that_the_change_adds_pay_for_no_loss(tmp_path, trials, lost, code):
    project = make(tmp_path, trials=trials)
    more = LABELS | dict.fromkeys(range(12, 16), "new")
    project.commit({"agent.py": agent(more, wrong=range(12, 16))})
    edit(project, {"cases.jsonl": cases(more)})
    project.write({"agent.py": agent(more, wrong=lost)})
    result = project.pytest("--sealed-baseline=git:main")
    assert (result.code, "owes its release to 4 cases" in " ".join(result.out.split())) == (code, code == 12), result


@pytest.mark.parametrize("prefix", ["c", "new"])
@pytest.mark.parametrize(("missed", "code"), [((), 0), ((1, 2), 12)])
def test_a_rename_in_the_inputs_that_misses_a_case_has_lost_it(tmp_path, missed, code, prefix):
    project = make(tmp_path)
    project.commit({"agent.py": f"def agent(input): return {LABELS}.get(input, 'unsure')"})
    renamed = [case | {"input": case["input"] + 100} for case in cases(LABELS, prefix)[:4]]
    near_misses = [{"case": "c4", "answer": "wrong"}]
    edit(project, {"cases.jsonl": renamed + cases(LABELS)[4:], "near_misses.jsonl": near_misses})
    labels = {n + 100 * (n < 4 and n not in missed): label for n, label in LABELS.items()}
    project.write({"agent.py": f"def agent(input): return {labels}.get(input, 'unsure')"})
    assert (result := project.pytest("--sealed-baseline=git:main")).code == code, result


@pytest.mark.parametrize(("cost", "code"), [(1, 0), (2, 12)])
def test_nor_do_added_cases_pay_for_a_ratio(tmp_path, cost, code):
    source = "def agent(input, trial):\n    trial.usage(cost={} if input in {} else 9)\n    return {}.get(input, '')"
    more = LABELS | dict.fromkeys(range(12, 16), "new")
    project = GitProject(tmp_path)
    gate = {"trials": 1, "floors": {"all": 0.5}, "limits": {"cost": {"ratio": 1.25}}}
    project.suite(cases(LABELS), agent=source.format(1, LABELS, LABELS), gate=gate)
    project.commit()
    edit(project, {"cases.jsonl": cases(more)})
    project.write({"agent.py": source.format(cost, more, more)})
    assert (result := project.pytest("--sealed-baseline=git:main")).code == code, result


@pytest.mark.parametrize("trials", [1, "auto"])
def test_nor_does_a_case_of_a_suite_that_the_ref_lacks(tmp_path, trials):
    project = make(tmp_path, wrong=[0])
    project.suite(cases(LABELS), agent=agent(LABELS, wrong=[1]), gate={"trials": trials}, folder="split")
    assert (result := project.pytest("split", "--sealed-baseline=git:main")).code == 12, result


def test_degenerate_agents_are_held_to_what_the_baseline_did_before_the_edit(tmp_path):
    project, shouted = GitProject(tmp_path), {n: f"LABEL {n}" for n in range(12)}
    quiet = {n: label.lower() for n, label in shouted.items()}
    project.suite(cases(quiet), agent=agent(quiet), gate={"trials": 1})
    project.commit()
    edit(project, {"cases.jsonl": cases(shouted)})
    project.write({"agent.py": agent(shouted)})
    assert (result := project.pytest("--sealed-baseline=git:main")).code == 0, result


@pytest.mark.parametrize(
    ("description", "is_recorded", "code"),
    [("the order", True, 0), ("an order" * 30, True, 12), ("an order" * 30, False, 12)],
    ids=["as long", "longer", "no recording"],
)
def test_longer_tools_count_towards_a_ratio(tmp_path, description, is_recorded, code):
    source = "def agent(input, tools, trial):\n    trial.usage(tokens=len(str(tools.schemas)))\n    tools.cancel(input)"
    project = make_desk(tmp_path, source, limits={"tokens": {"ratio": 1.25}})
    if is_recorded:
        record(project)
    edit(project, {"world.py": WORLD.replace("an order", description)})
    assert (result := project.pytest("--sealed-baseline=git:main")).code == code, result


def test_edited_tools_that_cost_only_some_trials_need_a_recording_too(tmp_path):
    source = """
        def agent(input, tools, trial):
            if "an order" in str(tools.schemas) or trial.seed % 4 or input > 5:
                tools.cancel(input)
    """
    project = make_desk(tmp_path, source, trials="auto")
    edit(project, {"world.py": WORLD.replace("an order", "it")})
    result = project.pytest("--sealed-baseline=git:main")
    assert (result.code, "may have done better before" in " ".join(result.out.split())) == (12, True), result


def test_so_does_a_baseline_that_trails_in_a_score_on_edited_inputs(tmp_path):
    verifier = """
        from pytest_sealed_eval import score
        @score
        def quality(case, answer):
            return {case.expected: 1, case.expected + "?": 0.8, case.expected + "??": 0.6}.get(answer, 0)
    """
    project, files = GitProject(tmp_path), {"verifier.py": verifier}
    gate = {"trials": 1, "scores": {"quality": {"floors": {"all": 0.5}}}}
    project.suite(cases(LABELS), files=files, verifier="verifier.py", gate=gate)
    source = "def agent(input): return {}[input % 100] + {!r} * (input > 99)"
    project.commit({"agent.py": source.format(LABELS, "??")})
    edit(project, {"cases.jsonl": [case | {"input": case["input"] + 100} for case in cases(LABELS)]})
    project.write({"agent.py": source.format(LABELS, "?")})
    result = project.pytest("--sealed-baseline=git:main")
    assert (result.code, "trails where the input" in " ".join(result.out.split())) == (12, True), result


def test_reworded_cases_that_become_flaky_are_not_taken_for_new_ones(tmp_path):
    project = make(tmp_path, trials="auto")
    source = "def agent(input, trial): return {}[input % 100] if input < 100 or trial.seed % 3 {} else 'unsure'"
    project.commit({"agent.py": source.format(LABELS, "> 2")})
    reworded = [case | {"input": case["input"] + 100} for case in cases(LABELS, "new")[6:]]
    edit(project, {"cases.jsonl": cases(LABELS)[:6] + reworded})
    project.write({"agent.py": source.format(LABELS, "> 0")})
    result = project.pytest("--sealed-baseline=git:main")
    assert (result.code, "If those were reworded" in " ".join(result.out.split())) == (12, True), result


def test_nor_is_a_loss_among_many_reworded_cases_that_are_as_before(tmp_path):
    labels, project = {n: f"label {n}" for n in range(24)}, GitProject(tmp_path)
    source = "def agent(input): return 'unsure' if input in {} else f'label {{input % 100}}'"
    project.suite(cases(labels), agent=source.format([101, 102]), gate={"trials": 1})
    project.commit()
    reworded = [case | {"input": case["input"] + 100} for case in cases(labels, "new")]
    edit(project, {"cases.jsonl": reworded, "near_misses.jsonl": [{"case": "new0", "answer": "wrong"}]})
    project.write({"agent.py": source.format([102])})
    result = project.pytest("--sealed-baseline=git:main")
    assert (result.code, "falls short on new2" in " ".join(result.out.split())) == (12, True), result
