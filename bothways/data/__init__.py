"""File -> table -> Design."""
