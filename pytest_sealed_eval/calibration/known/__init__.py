"""Examples whose verdict is known in advance, and what the verifier makes of them."""
