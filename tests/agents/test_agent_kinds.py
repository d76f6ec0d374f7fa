import pytest

from pytest_sealed_eval import Agent
from pytest_sealed_eval.agents import kinds
from pytest_sealed_eval.agents.spec import LiveSpec
from pytest_sealed_eval.core.errors import UsageError
from pytest_sealed_eval.core.values import Frozen
from support.agent_calls import call, load


class EchoFile(Frozen):
    echo: str
    times: int = 1


class EchoSpec(LiveSpec):
    options: EchoFile | None = None

    prefix = "echo:"
    file_key = "echo"
    file_noun = "a fixed answer"
    file_type = EchoFile

    @classmethod
    def from_file(cls, path, options):
        return cls(str(path), path.parent, options)

    def describe(self):
        options = self.options or EchoFile(self.argument)
        return Agent(self.text, f"{__name__}:echo", options.echo * options.times)


def echo(text):
    return lambda input, tools, trial: text


def test_a_kind_needs_only_its_class_and_a_place_in_the_table(tmp_path, monkeypatch):
    monkeypatch.setattr(kinds, "KINDS", (*kinds.KINDS, EchoSpec))
    assert call(tmp_path, "echo:notes.yaml") == "notes.yaml"
    assert call(tmp_path, {"echo": "ha", "times": 2}) == "haha"
    for options, message in [
        ({"echo": "ha", "times": "two"}, "`times` must be a whole number"),
        ({"command": "cat", "times": 2}, "`times` has no effect beside `command`"),
        ({"echoo": "ha"}, r"(?s)has no agent.*`echo` \(a fixed answer\).*Did you mean 'echo'"),
    ]:
        with pytest.raises(UsageError, match=message):
            load(tmp_path, options)


@pytest.mark.parametrize(
    ("text", "file", "is_current", "stored_run"),
    [
        ("bot.py:Bot.answer", "bot.py", True, None),
        ("shop.bot:answer", None, True, None),
        ("Bot.YML", "Bot.YML", True, None),
        ("cmd:python bot.py --config bot.yaml", None, True, None),
        ("HTTPS://127.0.0.1/bot.yaml", None, True, None),
        ("replay:layout.yaml", None, True, None),
        ("git:release.yaml", None, False, None),
        ("run:last", None, False, "last"),
    ],
)
def test_a_prefix_outranks_a_suffix(tmp_path, text, file, is_current, stored_run):
    spec = kinds.parse_spec(text, tmp_path)
    assert (spec.file, spec.is_current, spec.stored_run) == (file, is_current, stored_run)


def test_a_hook_can_replace_only_a_live_agent(tmp_path):
    hooked = Agent("own", "own:load")
    assert kinds.parse_spec("cmd:cat", tmp_path, lambda text: hooked).describe() is hooked
    assert kinds.parse_spec("run:last", tmp_path, lambda text: hooked).stored_run == "last"
