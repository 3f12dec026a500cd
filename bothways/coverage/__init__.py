"""Do the intervals work? Only their own scripts import this package, so changing it refits nothing else."""
