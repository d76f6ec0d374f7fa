"""`git:REF` as a kind of agent."""

from ...core.errors import UsageError
from ..spec import AgentSpec, LiveSpec, SpecContext
from ..types import Checkout


class GitSpec(AgentSpec):
    """`git:REF`. The candidate's own kind says how it runs from a checkout: see `LiveSpec.at_ref`."""

    prefix = "git:"
    is_current = False

    @property
    def git_ref(self) -> str:
        """The ref, as written."""
        return self.argument

    def open(self, context: SpecContext) -> Checkout:
        """The candidate at that ref, in a checkout that lasts as long as the run."""
        from .checkout import checkout  # Slow to import, and most runs have no such agent.

        candidate = context.candidate()
        if not isinstance(candidate, LiveSpec):
            message = f"git: runs the candidate's spec from another ref, and {candidate.text} is no agent to check out"
            raise UsageError(message)
        candidate.open(context)  # A mistake in today's spec must not be put down to the ref.
        found = checkout(
            self.argument,
            candidate,
            context.suite_folder,
            context.earlier,
            context.is_recorded,
            is_baseline=context.is_baseline,
        )
        return context.stack.enter_context(found)
