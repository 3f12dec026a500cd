"""A fit's draws and covariance, under the printed terms."""

from typing import Any

import numpy as np
import pandas as pd

from bothways.arrays import Floats
from bothways.design.design import Design
from bothways.inference.gaussian import MultivariateT
from bothways.inference.solution import Draws, Wald
from bothways.pooling.solutions import Mixed, Rubin
from bothways.results import Fit


def labelled_draws(fit: Fit) -> pd.DataFrame:
    count, chains, steps = fit.draws.shape
    index = pd.MultiIndex.from_product([range(chains), range(steps)], names=["chain", "draw"])
    terms = pd.Index([estimate.label for estimate in fit.estimates[:count]], name="term")
    return pd.DataFrame(fit.draws.reshape(count, -1).T, index, terms, copy=True)


def labelled_covariance(fit: Fit) -> pd.DataFrame:
    """A coefficient without a standard error has no covariances either."""
    to_printed = fit.solution.model.to_printed
    factor = to_printed @ _covariance_factor(fit.solution)[: to_printed.shape[1]]
    estimates = fit.estimates[: len(to_printed)]
    factor[[estimate.sd is None for estimate in estimates]] = np.nan
    terms = pd.Index([estimate.label for estimate in estimates], name="term")
    return pd.DataFrame(factor @ factor.T, terms, terms)


def _covariance_factor(solution: Wald | MultivariateT | Draws | Rubin | Mixed) -> Floats:
    """F, such that the working coefficients have covariance F F'."""
    if isinstance(solution, Rubin | Mixed):
        return solution.covariance_factor()
    if isinstance(solution, Wald):
        return solution.factor
    if isinstance(solution, MultivariateT):
        return solution.factor * np.sqrt(solution.b / (solution.a - 2) if solution.a > 2 else np.nan)
    draws = solution.parameters.coefficients
    return (draws - draws.mean(axis=0)).T / np.sqrt(len(draws) - 1)


def data_tree(fit: Fit, design: Design) -> Any:
    try:
        from arviz_base import from_dict
    except ImportError:
        raise ImportError("to_arviz needs ArviZ: pip install arviz-base xarray") from None
    terms = design.names[design.printed]
    shape = (len(design.outcomes), len(terms)) if design.baseline else (len(terms),)
    count = len(design.outcomes) * len(terms)
    posterior = {"beta": fit.draws[:count].transpose(1, 2, 0).reshape(*fit.draws.shape[1:], *shape)}
    # A DataTree's names cannot hold a slash.
    names = (estimate.term.replace("/", "÷") for estimate in fit.estimates[count:])
    posterior |= dict(zip(names, fit.draws[count:], strict=False))
    coords = {"outcome": list(design.outcomes), "term": terms}
    return from_dict({"posterior": posterior}, coords=coords, dims={"beta": list(coords)[-len(shape) :]})
