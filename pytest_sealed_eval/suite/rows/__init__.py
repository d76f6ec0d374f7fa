"""From the rows of a suite's files to cases and near misses. `suite/formats/` parses the files."""
