"""Scores and limits from an empty folder, beginning with the example of docs/how-to/scores.md."""

from support.in_process import in_process  # noqa: F401
from support.manual import files_in

OTHERS = """
    from agent import agent

    def worse(input, tools, trial):
        return agent(input, tools, trial).split()[0] + " other"

    def dear(input, tools, trial):
        answer = agent(input, tools, trial)
        trial.usage(cost=0.198)
        return answer
"""


def test_the_example_refuses_a_lower_score_and_a_higher_cost(project):
    files = files_in("how-to/scores.md")
    project.write(files | {"others.py": OTHERS})
    project.seal("keywords")
    recorded = project.pytest("keywords", "--sealed-record")
    assert recorded.code == 0, recorded
    baseline = f"--sealed-baseline=run:{recorded.report['run']}"

    reports = ["--junitxml=junit.xml", "--sealed-html=page.html", "--sealed-markdown=page.md"]
    worse = project.pytest("keywords", "--sealed-agent=others.py:worse", baseline, *reports)
    assert worse.code == 10, worse
    assert "The mean f1 fell from 1 to 0.333." in worse.report["reasons"]
    assert worse.report["scores"]["f1"]["cases"]["rent"] == {"candidate": round(1 / 3, 12), "baseline": 1}
    written = [(project.root / name).read_text("utf-8") for name in ("junit.xml", "page.html", "page.md")]
    for text in (worse.out, project.sealed("show", "rent").out, *written):
        assert "f1: baseline 1, candidate 0.333" in text

    assert "candidate, trial 1: finished" in project.sealed("show", "rent").out

    dear = project.pytest("keywords", "--sealed-agent=others.py:dear", baseline)
    assert dear.code == 10, dear
    assert "100 times the baseline's $0.002" in dear.report["reasons"][0]

    project.write({"keywords/sealed.yaml": files["keywords/sealed.yaml"].partition("  limits:")[0]})
    assert "removed the limit on cost" in project.sealed("seal", "keywords", "-m", "no limit").out
    project.seal("keywords", "--loosen")
    unlimited = project.pytest("keywords", "--sealed-agent=others.py:dear", baseline)
    assert unlimited.code == 0, unlimited
    assert unlimited.report["reasons"][1].startswith("Cost has doubled or more: from $0.002 to $0.2 a trial")
    assert "Time has doubled" not in unlimited.out


def test_a_baseline_that_crashed_cannot_hide_a_low_score(project):
    verifier = """
        from pytest_sealed_eval import score

        @score(range=(0, 10))
        def marks(case, answer):
            return {case.expected: 10, "fair": 8, "poor": 1}.get(answer, 0)
    """
    agents = """
        def crashing(input):
            assert input != 1
            return "fair"

        def poor(input):
            return "poor" if input == 1 else "fair"

        def fair(input):
            return "fair"
    """
    project.suite(agent=agents, verifier="verifier.py", files={"verifier.py": verifier}, gate={"trials": 1})
    hidden = project.pytest("--sealed-agent=agent.py:poor", "--sealed-baseline=agent.py:crashing")
    assert hidden.code == 12, hidden
    assert "c1, which could hide a loss" in hidden.report["reasons"][0]
    repaired = project.pytest("--sealed-agent=agent.py:fair", "--sealed-baseline=agent.py:crashing")
    assert repaired.code == 0, repaired
    assert repaired.report["scores"]["marks"]["cases"]["c1"] == {"candidate": 8, "baseline": 0}
