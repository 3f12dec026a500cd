"""A run time's order of size. The classes are wide, so that a bundle's bytes do not follow the clock."""

from bothways.audit.published import Published

_CLASSES = {10: "less than ten minutes", 120: "up to two hours", 1440: "up to a day"}  # by their minutes


def order_of_size(minutes: float) -> str:
    return next((words for limit, words in _CLASSES.items() if minutes < limit), "more than a day")


def estimated_minutes(published: Published) -> float:
    """From the size of each analysis, by a rough fit to the whole runs in docs/performance.md."""
    seconds = 0.0
    for name, analysis in published.manifest["config"]["analyses"].items():
        one_fit = 2.0
        if record := published.record(name):
            design = record["design"]
            crossed = sum(len(grouping["levels"]) for grouping in design.get("groupings", [])[1:])
            one_fit += 5e-6 * design["rows"] * len(design["coding"]["columns"]) + (crossed / 400) ** 2
        imputations = analysis.get("impute", {}).get("datasets", 0)
        seconds += one_fit * (1 + imputations / 4 + analysis.get("simulate", 0) / 50)
    return seconds / 60
