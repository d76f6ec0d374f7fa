"""Which of a suite's claims the stored runs still support."""
