"""What the Snakefile calls: the plan of a run and the work of each rule."""
