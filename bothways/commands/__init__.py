"""The work behind each subcommand. cli.py holds only their options and help."""
