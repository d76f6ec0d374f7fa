"""Reading data files into JSON values that know their line. Nothing here knows what a suite is.

`documents.py` reads a file as one value and `rows.py` as a list of mappings. Each format is a `ParsedFile` in a module
of its own, and `rows.py` chooses one by the file's name.
"""
