"""The machinery that methods share."""
