"""The main part of an analysis: its answer in words, one figure and one table. See docs/report.md."""
