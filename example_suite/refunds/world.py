from late_commits import due
from provider import Provider

from pytest_sealed_eval import tool


class Refunds:
    """The provider's books, just after a refund request timed out."""

    def __init__(self, fixture):
        self.fixture = fixture
        self.provider = Provider(fixture["earlier"], fixture["ignores_repeats"])
        for request in due(fixture, "before"):
            self.provider.commit(request)

    @tool(read_only=True)
    def list_refunds(self, order: str) -> list[dict]:
        """The refunds that the provider has committed for an order so far."""
        return [refund for refund in self.provider.refunds if refund["order"] == order]

    @tool
    def refund(self, order: str, eur: int) -> None:
        """Ask the provider to pay a refund."""
        self.provider.commit({"order": order, "eur": eur})

    def settle(self):
        for request in due(self.fixture, "after"):
            self.provider.commit(request)

    def state(self):
        return {"refunds": self.provider.refunds}
