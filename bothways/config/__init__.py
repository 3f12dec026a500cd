"""The config file: its schema, its defaults and how it is read."""
