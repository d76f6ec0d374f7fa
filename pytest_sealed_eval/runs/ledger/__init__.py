"""The ledger's file: a hash chain of verdicts and predictions."""
