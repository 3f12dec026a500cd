"""A table and a formula to the Design that every fit of an analysis shares."""
