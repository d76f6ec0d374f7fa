"""How a long evaluation tells its front end what it is doing."""


class Progress:
    """Ignores all that it is told. A front end subclasses it to show progress."""

    def say(self, line: str) -> None:
        """Show a line that stays, such as what a run will cost."""

    def count(self, activity: str, done: int, total: int) -> None:
        """Show how far an activity has come. It is called often, so it must be cheap."""

    def finish(self) -> None:
        """Clear away the count, since nothing more will be counted."""
