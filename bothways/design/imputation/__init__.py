"""Multiple imputation by chained equations: from a table with gaps to a completed one. See docs/missing.md."""
