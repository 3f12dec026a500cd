"""The standard errors that other software, or other options, would print for a fit's coefficients."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Convention:
    name: str
    """Completes "standard errors that are ..."."""
    errors: tuple[float | None, ...]
    """Of the coefficients, which lead `Fit.estimates`."""
    df: float | None
    """Of its t quantiles. None for the normal."""
    se: str = ""
    """The option that gives it: a word, or the columns to cluster by as YAML. Empty if there is none."""
    is_clustered: bool = False
