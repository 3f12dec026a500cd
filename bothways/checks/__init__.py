"""Does the model hold, and how well does it predict? docs/checks.md states the rules."""
