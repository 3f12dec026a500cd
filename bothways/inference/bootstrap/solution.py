"""Draws that describe only the mean, and give no number for what does not exist."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy.special import ndtr

from bothways.arrays import Floats, Mask
from bothways.design.design import NewRows
from bothways.families.links import LOG
from bothways.inference.quantities import Linear, Quantity, mean_response
from bothways.inference.solution import Draws, Solution, summary
from bothways.inference.tabulate import Columns, blanked
from bothways.model.parameters import Parameters
from bothways.numerics import diagnostics

_ONE_SD = float(2 * ndtr(1) - 1)


@dataclass(frozen=True)
class Bootstrapped(Draws):
    estimate: Parameters = field(kw_only=True)
    """Under the rows' own weights."""
    known: Callable[[Floats], Mask] = field(kw_only=True)
    """Which linear functions have a posterior at all."""
    medians: bool = field(kw_only=True)
    """Whether the tails are too heavy for means and sds."""
    frugal: bool = False
    """Whether nobody will read the Monte Carlo errors."""

    def knows(self, quantity: Quantity) -> Mask:
        _, gradient, _, rests_on = quantity.tangent(self.estimate)
        known = self.known(gradient)
        for entry, rows in enumerate(rests_on):
            known[entry] &= self.known(rows).all()
        return known

    def summarise(self, quantity: Quantity, errors: bool = True) -> Columns:
        parameters = self.parameters.thinned(quantity.most_draws or len(self.parameters))
        is_exponential = self.model.family.link is LOG and not isinstance(quantity, Linear)  # exp of a t has no mean
        with np.errstate(all="ignore"):
            draws = parameters.by_chain(quantity.at(parameters))
            columns = summarised(draws, self.level, self.medians or is_exponential, errors and not self.frugal)
        return blanked(columns, ~self.knows(quantity))

    def predict(self, rows: NewRows, errors: bool) -> tuple[Columns, ...]:
        """A new observation has the mean's estimate, but no distribution."""
        mean = self.summarise(mean_response(self.model, rows), errors)
        return mean, {name: mean[name] for name in ("estimate", "mcse") if name in mean}


def has_posterior(solution: Solution, quantity: Quantity, places: list[int]) -> Mask:
    """Whether the draws of these entries mean anything, as under a proper prior they always do."""
    return solution.knows(quantity)[places] if isinstance(solution, Bootstrapped) else np.ones(len(places), bool)


def summarised(draws: Floats, level: float, by_median: bool, errors: bool) -> dict[str, Floats]:
    """Of draws (quantity, chain, step). Beside a median, the sd is half the width of the central 68%."""
    if by_median:
        columns = diagnostics.median(draws, errors) | diagnostics.interval(draws, level, errors=errors)
        central = diagnostics.interval(draws, _ONE_SD, errors=errors)
        columns["sd"] = (central["upper"] - central["lower"]) / 2
        if errors:
            columns["mcse_sd"] = np.hypot(central["mcse_lower"], central["mcse_upper"]) / 2
    else:
        columns = summary(draws, level, errors=errors)
    return columns | diagnostics.convergence(draws) if errors else columns
