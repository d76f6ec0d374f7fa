"""Rounds of trials, and what is stored and reported of them."""
