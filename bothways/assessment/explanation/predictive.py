"""The prior predictive check: do data sets drawn from the prior look at all like the real one?"""

import numpy as np
from scipy.linalg import solve_triangular

from bothways.arrays import Floats, triangle
from bothways.assessment.case import Case
from bothways.assessment.explanation.sensitivity import sigma_of
from bothways.data.design import Design
from bothways.data.observations import Observations
from bothways.model.parameters import Parameters
from bothways.records import Fit
from bothways.records.explanation import PredictiveCheck, PriorPredictive

_DATA_SETS = 1000
_MOST_OBSERVATIONS = 200
_MOST_CLASSES = 6
_SURPRISING = 0.01
_LARGEST = 1e100


def prior_predictive(case: Case, fit: Fit) -> PriorPredictive | None:
    design, model, prior = case.design, case.model, fit.solution.model.prior
    if prior is None or prior.flat or design.groupings or design.ar or not model.is_distribution:
        return None
    rng = case.rng(fit, "prior predictive")
    rows = Observations.spread(design, _MOST_OBSERVATIONS)
    noise = solve_triangular(triangle(prior.root), rng.standard_normal((len(prior.mean), _DATA_SETS))).T
    further = {name: rng.lognormal(mean, sd, _DATA_SETS) for name, (mean, sd) in prior.used.log_normal.items()}
    sigma_is_held = model.normal_errors and not (prior.a and prior.b)
    if sigma_is_held:
        further["sigma"] = np.full(_DATA_SETS, sigma_of(fit) or np.nan)
    elif model.normal_errors:
        further["sigma"] = np.minimum(np.sqrt(prior.b / rng.chisquare(prior.a, _DATA_SETS)), _LARGEST)
    if prior.used.scaled_by_sigma:
        noise *= further["sigma"][:, None]
    draws = Parameters(prior.mean + noise, further)
    simulated = np.clip(model.simulate(draws, model.eta(draws, rows), rows, rng), -_LARGEST, _LARGEST)
    observed, replicated = _statistics(design, rows.y[None], rows.weights), _statistics(design, simulated, rows.weights)
    if not all(np.isfinite(values).all() for values in replicated.values()):
        return None
    checks = tuple(_check(name, float(observed[name][0]), replicated[name], len(observed)) for name in observed)
    return PriorPredictive(checks, len(rows), sigma_is_held)


def _statistics(design: Design, y: Floats, trials: Floats) -> dict[str, Floats]:
    if classes := design.response.classes[:_MOST_CLASSES]:
        return {f"share of {name}": np.mean(y == code, axis=1) for code, name in enumerate(classes)}
    if design.is_probability:
        return {"share of events": y @ trials / trials.sum()}
    return {"mean": y.mean(axis=1), "SD": y.std(axis=1, ddof=1)}


def _check(name: str, observed: float, replicated: Floats, checks: int) -> PredictiveCheck:
    """The p-value is twice the smaller tail, ties included. Counting the real data among the sets keeps it valid."""
    count = len(replicated)
    beyond = int(min(np.sum(replicated <= observed), np.sum(replicated >= observed)))
    tail = min((beyond + 1) / (count + 1), 0.5)
    reach = np.sqrt(0.025 * 0.975 / count) * np.array([-1, 0, 1])
    (a, lower, b), (c, upper, d) = np.quantile(replicated, [0.025 + reach, 0.975 + reach]).tolist()
    error = 2 * (tail * (1 - tail) / count) ** 0.5
    surprising = 2 * tail < _SURPRISING / checks
    return PredictiveCheck(name, observed, lower, upper, (b - a) / 2, (d - c) / 2, 2 * tail, error, surprising)
