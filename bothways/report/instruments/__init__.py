"""What a report says of a model with instruments. See docs/instruments.md."""
