"""A data file, whatever its format, to a table of typed columns."""
