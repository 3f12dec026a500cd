"""Predictive checks: does the response look like those that the posterior produces, or the prior?"""

import numpy as np
from scipy.linalg import solve_triangular

from bothways.arrays import Floats, triangle
from bothways.checks.fitted import CELLS_AT_ONCE, Fitted, UnavailableError, require_finite
from bothways.design.design import Design
from bothways.design.observations import Observations
from bothways.inference.request import Case
from bothways.model.parameters import Parameters
from bothways.model.priors import mixtures
from bothways.results import Fit
from bothways.results.criticism import SIGNIFICANCE, Bar, Feature, Replication
from bothways.results.explanation import PredictiveCheck, PriorPredictive

_REPLICATES = 1000
_MOST_CLASSES = 4
_MOST_BARS = 15
_DATA_SETS = 1000
_MOST_OBSERVATIONS = 200
_MOST_PRIOR_CLASSES = 6
_SURPRISING = 0.01
_LARGEST = 1e100


def replicate(fitted: Fitted, rows: Observations, level: float, rng: np.random.Generator) -> Replication:
    design, model, draws = rows.design, fitted.model, fitted.parameters.thinned(_REPLICATES)
    if design.outline.has("censored"):
        raise UnavailableError("the model does not say when follow-up would have ended")
    if design.outline.correlated and not (rows.complete or design.short_series):
        raise UnavailableError("the series is too long to replicate")
    observed, edges = _features(design, rows.y[None]), _edges(rows)
    # A series is simulated step by step, which is slow in small batches.
    size, features, counts = max(CELLS_AT_ONCE // (len(rows) * len(design.outcomes)), 250 * bool(design.ar), 1), [], []
    for start in range(0, len(draws), size):
        some = draws.part(slice(start, start + size))
        responses = model.simulate(some, model.eta(some, rows), rows, rng)
        features.append(np.array(list(_features(design, responses).values())))
        counts.append(_histograms(responses, edges))
    replicated = np.hstack(features)
    require_finite(replicated)
    lower, upper = np.quantile(np.vstack(counts), [(1 - level) / 2, (1 + level) / 2], axis=0, method="inverted_cdf")
    bars = np.c_[(edges[1:] + edges[:-1]) / 2, _histograms(rows.y[None], edges)[0], lower, upper]
    return Replication(
        len(draws),
        tuple(
            _compared(name, float(value[0]), own, len(observed))
            for (name, value), own in zip(observed.items(), replicated, strict=True)
        ),
        tuple(Bar(*bar) for bar in bars.tolist()),
    )


def _features(design: Design, responses: Floats) -> dict[str, Floats]:
    if design.response.classes:
        classes = design.response.classes[:_MOST_CLASSES]
        return {f"share of {name}": np.mean(responses == code, axis=1) for code, name in enumerate(classes)}
    if design.is_probability and not design.response.trials:
        return {"share of events": responses.mean(axis=1)}
    low = {"share of zeros": np.mean(responses == 0, axis=1)} if design.discrete else {"least": responses.min(axis=1)}
    return {
        "mean": responses.mean(axis=1),
        "sd": responses.std(axis=1, ddof=1),
        **low,
        "greatest": responses.max(axis=1),
    }


def _compared(name: str, observed: float, replicated: Floats, features: int) -> Feature:
    """The significance level is shared among the features and their two tails. Ties count in the model's favour."""
    above, below, count = np.mean(replicated >= observed), np.mean(replicated <= observed), len(replicated)
    share = float(above + 1 - below) / 2
    error = float(np.sqrt(share * (1 - share) / count + count**-2.0))
    return Feature(name, observed, share, error, bool(min(above, below) < SIGNIFICANCE / (2 * features)))


def _edges(rows: Observations) -> Floats:
    """Equal bins, whose ends take in whatever lies beyond them. Whole numbers are never split."""
    design, low, high = rows.design, rows.y.min(), rows.y.max()
    if design.response.classes:
        return np.arange(len(design.response.classes) + 1) - 0.5
    bars = int(np.clip(np.sqrt(len(rows)) + 2, 5, _MOST_BARS))
    if design.discrete and not design.response.trials:
        width = np.ceil((high - low + 1) / bars)
        return low - 0.5 + width * np.arange(np.ceil((high - low + 1) / width) + 1)
    return np.linspace(low, high if high > low else low + 1, bars + 1)


def _histograms(responses: Floats, edges: Floats) -> Floats:
    bars = len(edges) - 1
    bins = np.clip((responses - edges[0]) * (bars / (edges[-1] - edges[0])), 0, bars - 1).astype(int)
    cells = bins + bars * np.arange(len(responses))[:, None]
    return np.bincount(cells.ravel(), minlength=bars * len(responses)).reshape(-1, bars)


def prior_predictive(case: Case, fit: Fit) -> PriorPredictive | None:
    design, model, prior = case.design, case.model, fit.solution.model.prior
    if prior is None or prior.flat or design.groupings or design.outline.correlated or not model.is_distribution:
        return None
    if design.outline.has("censored"):  # drawn times could not be set beside censored ones
        return None
    rng = case.rng(fit, "prior predictive")
    rows = Observations.spread(design, _MOST_OBSERVATIONS)
    standard = rng.standard_normal((len(prior.mean), _DATA_SETS))
    further = {}
    for name, (root, mean) in zip(prior.used.log_normal, model.under(prior).parameter_priors(), strict=True):
        logs = mean + solve_triangular(root, rng.standard_normal((len(mean), _DATA_SETS))).T
        further[name] = logs if name in model.submodels else np.exp(logs[:, 0])
    sigma_is_held = model.normal_errors and not (prior.a and prior.b)
    if sigma_is_held:
        further["sigma"] = np.full(_DATA_SETS, fit.sigma or np.nan)
    elif model.normal_errors:
        further["sigma"] = np.minimum(np.sqrt(prior.b / rng.chisquare(prior.a, _DATA_SETS)), _LARGEST)
    if prior.is_mixture:
        units = further["sigma"] if model.normal_errors else np.ones(_DATA_SETS)
        noise = np.linalg.solve(prior.root, standard * mixtures.drawn_sds(design, prior, units, rng)).T
    else:
        noise = solve_triangular(triangle(prior.root), standard).T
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
    if classes := design.response.classes[:_MOST_PRIOR_CLASSES]:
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
