"""Reading data files into JSON values that know their line."""
