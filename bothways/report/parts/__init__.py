"""One module for each part of an analysis's section: Subject -> blocks."""
