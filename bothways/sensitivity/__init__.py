"""Why the fits differ, and how much the priors matter."""
