"""The statistical model: what every method fits, and what every check asks."""
