"""How each method does on data sets drawn from the fitted model."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Performance:
    """One fit, term and sample size: a row of simulation.csv."""

    fit: str
    role: str
    outcome: str
    term: str
    n: int
    datasets: int
    truth: float
    with_estimate: float
    """The share of data sets on which the fit converged and gave an estimate. `bias` and `rmse` are over those."""
    with_interval: float
    """Likewise, for `coverage` and `width`."""
    bias: float | None = None
    rmse: float | None = None
    coverage: float | None = None
    width: float | None = None
    mcse_truth: float | None = None
    mcse_with_estimate: float | None = None
    mcse_with_interval: float | None = None
    mcse_bias: float | None = None
    mcse_rmse: float | None = None
    mcse_coverage: float | None = None
    mcse_width: float | None = None

    @property
    def key(self) -> tuple[str, str, str]:
        return self.role, self.outcome, self.term


@dataclass(frozen=True)
class Simulation:
    datasets: int
    """At each size."""
    source: str = ""
    """The fit whose estimates are taken for the truth."""
    sizes: tuple[int, ...] = ()
    rows: tuple[Performance, ...] = ()
    obstacle: str = ""
    """Why there are no rows."""
