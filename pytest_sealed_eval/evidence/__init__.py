"""What stored runs and the ledger show: claims, causes of failures and predictions."""
