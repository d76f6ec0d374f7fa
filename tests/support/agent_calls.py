"""Calling an agent once in this process, as a worker would."""

import json
import pkgutil

from pytest_sealed_eval.agents.kinds import parse_spec
from pytest_sealed_eval.workers.trials.agent_arguments import Trial
from pytest_sealed_eval.worlds.tools import Tools


def describe(spec, folder):
    return parse_spec(spec, folder).describe()


def load(folder, spec):
    """`spec` may be the content of an agent file."""
    if isinstance(spec, dict):
        (folder / "agent.yaml").write_text(json.dumps(spec))
        spec = "agent.yaml"
    agent = describe(spec, folder)
    return pkgutil.resolve_name(agent.loader)(agent.options)


def call(folder, spec, input="hello", tools=(), workdir=None, trial=None):
    named = {function.__name__: function for function in tools}
    return load(folder, spec)(input, Tools(named, named.__getitem__, workdir), trial or Trial(7))
