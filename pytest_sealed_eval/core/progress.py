"""How a long evaluation tells its front end what it is doing."""


class Progress:
    """Tells nobody. Front ends subclass it."""

    def say(self, line: str) -> None:
        """A line that stays, such as what a run will cost."""

    def count(self, activity: str, done: int, total: int) -> None:
        """How far an activity has come. It is called often, so it must be cheap."""

    def finish(self) -> None:
        """Nothing more will be counted."""
