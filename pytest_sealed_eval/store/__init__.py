"""Append-only runs and the ledger."""
