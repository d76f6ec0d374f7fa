"""What several folders need: cases, records, errors, JSON values, text and secrets."""
