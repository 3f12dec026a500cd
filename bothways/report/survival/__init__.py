"""What the report adds for the time to an event."""
