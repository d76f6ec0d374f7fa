"""Agents outside the worker: commands and HTTP services."""
