"""Do the intervals work? Data sets drawn from the fitted model, and every method refitted to each.

`batch` refits and `tally` summarises. Only their own scripts import this package, so changing it refits nothing else.
"""
