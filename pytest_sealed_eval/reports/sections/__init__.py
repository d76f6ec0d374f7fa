"""What a report says, as blocks that every format can show. `registry.py` lists the titled sections."""
