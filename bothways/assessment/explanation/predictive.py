"""The prior predictive check: do data sets drawn from the prior look at all like the real one?"""

import numpy as np
from scipy.linalg import solve_triangular

from bothways.arrays import Floats, triangle
from bothways.assessment.case import Case
from bothways.assessment.explanation.sensitivity import sigma_of
from bothways.data.design import Design
from bothways.data.sample import spread_sample
from bothways.families import Dispersed, family_of
from bothways.priors import NormalPrior
from bothways.records import DISPERSION_PRIOR, Fit
from bothways.records.explanation import PredictiveCheck, PriorPredictive

_DATA_SETS = 1000
_MOST_OBSERVATIONS = 200
_MOST_CLASSES = 6
_SURPRISING = 0.01
_LARGEST = 1e100


def prior_predictive(case: Case, fit: Fit, prior: NormalPrior | None) -> PriorPredictive | None:
    design, rng = case.design, case.rng(fit, "prior predictive")
    if prior is None or prior.flat or design.kind in ("mixed", "autoregressive"):
        return None
    rows = spread_sample(design.frequency() if design.weighting == "frequency" else design.rows, _MOST_OBSERVATIONS)
    x, y, offset, weights, trials = _read(design, rows)
    precision = weights if design.weighting == "precision" else np.ones(len(rows))
    noise = solve_triangular(triangle(prior.root), rng.standard_normal((len(prior.mean), _DATA_SETS))).T
    a, b, sigma = prior.used.a, prior.used.b, np.ones((_DATA_SETS, 1))
    if design.family == "gaussian":
        sigma = np.sqrt(b / rng.chisquare(a, sigma.shape)) if a and b else sigma * (sigma_of(fit) or np.nan)
        sigma = np.minimum(sigma, _LARGEST)
    coefficients = prior.mean + noise * (sigma if prior.used.scaled_by_sigma else 1.0)
    eta = (coefficients.reshape(-1, x.shape[1]) @ x.T + offset).reshape(_DATA_SETS, -1, len(rows))
    if design.family == "gaussian":
        simulated = eta[:, 0] + sigma * rng.standard_normal(eta[:, 0].shape) / np.sqrt(precision)
    else:
        simulated = _simulate(design, eta, trials, precision, rng)
    observed, replicated = _statistics(design, y[None], trials), _statistics(design, simulated, trials)
    if not all(np.isfinite(values).all() for values in replicated.values()):
        return None
    checks = tuple(_check(name, float(observed[name][0]), replicated[name], len(observed)) for name in observed)
    return PriorPredictive(checks, len(rows), design.family == "gaussian" and not (a and b))


def _read(design: Design, rows: np.ndarray) -> tuple[Floats, ...]:
    """The columns, response, offset, weights and trials of a few rows."""

    def pick(name: str, default: float = np.nan) -> Floats:
        return design.store.pick(name, rows) if name in design.store.slots else np.full(len(rows), default)

    x = design.coding.matrix([pick(f"variable{i}") for i in range(len(design.coding.variables))], len(rows))
    return x, pick("y"), pick("offset", 0.0), pick("weights", 1.0), pick("trials", 1.0)


def _simulate(design: Design, eta: Floats, trials: Floats, precision: Floats, rng: np.random.Generator) -> Floats:
    family = family_of(design.family, design.link)
    mean = np.minimum(family.mean(eta), _LARGEST)
    if design.response.classes:
        return np.sum(mean.cumsum(axis=1)[:, :-1] < rng.random(mean[:, :1].shape), axis=1)
    if design.family == "binomial":
        return rng.binomial(np.round(trials).astype(np.int64), mean[:, 0]) / trials
    if isinstance(family, Dispersed):
        family = family.at(rng.normal(*DISPERSION_PRIOR, (len(mean), 1)) + np.log(precision))
    return family.simulate(mean[:, 0], rng)


def _statistics(design: Design, y: Floats, trials: Floats) -> dict[str, Floats]:
    if classes := design.response.classes[:_MOST_CLASSES]:
        return {f"share of {name}": np.mean(y == code, axis=1) for code, name in enumerate(classes)}
    if design.family == "binomial":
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
