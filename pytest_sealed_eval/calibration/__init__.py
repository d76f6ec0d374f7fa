"""What a suite must show before its readings count."""
