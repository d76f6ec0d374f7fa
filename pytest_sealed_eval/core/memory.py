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
        collection_is_due = gc.get_count()[0] > usual[0]
        # Unfreezing is all or nothing. Counting what is frozen walks it, which a small job cannot afford.
        if collection_is_due and gc.get_freeze_count() == 0:
            # This moves what was made to the oldest generation at once, where two collections would each walk it.
            gc.freeze()
            gc.unfreeze()
        gc.set_threshold(*usual)
