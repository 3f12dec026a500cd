"""Markov chain kernels, one driver and its diagnostics."""
