"""Model criticism."""
