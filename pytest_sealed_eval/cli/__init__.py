"""The `sealed` command."""
