"""From one trial to one record, in worker processes."""
