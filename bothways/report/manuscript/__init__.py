"""What a paper takes from the fits as it stands: the config's `tables`, and every number by name."""
