"""What a kind of agent needs to find its own files in a checkout."""

import os

from ...core.errors import Problem, UsageError
from .redirect import Trees, inside


class CheckoutPaths(Trees):
    """A working tree, and its checkout at `ref`."""

    def __init__(self, repository: str, checkout: str, ref: str) -> None:
        super().__init__(repository, checkout)
        self.ref = ref

    def holds(self, path: str) -> bool:
        """Whether a path leads into the checkout, once its links are followed."""
        return inside(os.path.realpath(path), self.checkout)

    def required_file(self, path: str) -> str:
        """Where a file of the working tree is in the checkout. Raises `UsageError` if the ref lacks it."""
        at_ref = self.in_checkout(path)
        if not os.path.isfile(at_ref) or not self.holds(at_ref):
            advice = (
                "Name a ref that has it, or give the other agent's own spec instead of git:. "
                "If the agent is new, merge it before its suite, or run this once without a baseline."
            )
            raise UsageError(Problem(f"{path} does not exist at {self.ref}", advice=advice))
        return at_ref
