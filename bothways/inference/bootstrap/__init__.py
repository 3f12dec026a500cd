"""The Bayesian bootstrap: weights, the weighted problems, and the widening for few clusters. See docs/bootstrap.md."""
