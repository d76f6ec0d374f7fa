"""Keeping the garbage collector out of the way."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def rare_collections() -> Iterator[None]:
    """Collect garbage less often for a while, in work that makes many lasting objects such as cases and records."""
    usual = gc.get_threshold()
    gc.set_threshold(500_000)
    try:
        yield
    finally:
        if gc.get_freeze_count() == 0:  # Unfreezing is all or nothing.
            # This moves what was made to the oldest generation at once, where two collections would each walk it.
            gc.freeze()
            gc.unfreeze()
        gc.set_threshold(*usual)
