"""Solution -> Fit: every method gets its predictions, derived quantities and residual autocorrelation here."""

from typing import Any

import numpy as np

from bothways.arrays import Floats
from bothways.config.options import Cluster
from bothways.design.design import Design, NewRows
from bothways.design.observations import Observations
from bothways.inference import survival_curves, tabulate
from bothways.inference.quantities import Linear
from bothways.inference.request import Request
from bothways.inference.solution import Paths, Solution, Wald
from bothways.model.autoregression import error_growth, recurse
from bothways.model.model import Model
from bothways.results import Estimate, Fit, Prediction

_MOST_LAGS = 24
_DRAWS_AT_ONCE = 2_000_000
_MOST_ROWS_AT_ONCE = 256


def coefficients(solution: Solution) -> tuple[Estimate, ...]:
    """Without a prior, those that depend on which aliased column is dropped have no number."""
    model = solution.model
    columns = solution.summarise(Linear(model.to_printed))
    if model.prior is None:
        arbitrary = model.reduction.is_arbitrary[model.design.printed]
        columns = tabulate.blanked(columns, np.tile(arbitrary, model.predictors))
    return tabulate.estimates(model.coefficient_keys, columns)


def finish(
    request: Request,
    solution: Solution,
    estimates: tuple[Estimate, ...],
    predict: tabulate.Predictor | None = None,
    **fields: Any,
) -> Fit:
    """`estimates` are those of the parameters. `predict` is for a model whose rows are not independent."""
    model, design = solution.model, request.design
    predict = predict or solution.predict
    if design.derived:
        rows = model.for_each_predictor(design.store.read("derived"))
        compared = np.tile([derived.levels for derived in design.derived], model.predictors)
        columns = solution.summarise(Linear(rows, compared=compared))
        estimates += tabulate.estimates(tabulate.derived_keys(design), columns)
    at_once = _DRAWS_AT_ONCE // (max(len(solution.parameters), 1) * model.predictors)
    at_once = min(max(at_once, 1), _MOST_ROWS_AT_ONCE)
    clustered_by = request.options.se if isinstance(request.options.se, Cluster) else None
    random_state = request.rng.bit_generator.state

    def predicted(asked: Design, name: str) -> tuple[Prediction, ...]:
        if asked.outline.has("censored"):
            return survival_curves.predicted(asked, name, solution, clustered_by)
        return tabulate.predicted(asked, name, predict, at_once)

    def forecaster(asked: Design) -> tuple[Prediction, ...]:
        request.rng.bit_generator.state = random_state  # so that asking later gives the same numbers
        if not asked.feedback:
            return predicted(asked, "predict")
        return tabulate.predicted(asked, "predict", lambda rows, _: solution.forecast(_fed(Model(asked), rows), True))

    fit = Fit(
        request.method.interval,
        estimates,
        predictions=forecaster(design),
        forecaster=forecaster,
        curve=predicted(design, "curve"),
        statistics={"n": design.n} | fields.pop("statistics", {}),
        autocorrelation=_autocorrelation(solution),
        conventional_df=_conventional_df(solution),
        solution=solution,
        **fields,
    )
    if isinstance(solution, Wald) and solution.robust and solution.robust.survey:
        return solution.robust.survey.applied(fit)
    return fit


def _conventional_df(solution: Solution) -> float | None:
    if isinstance(solution, Wald) and solution.robust and solution.robust.few_clusters:
        return float(solution.robust.few_clusters.df)
    return None


def _fed(model: Model, rows: NewRows) -> Paths:
    """Each forecast stands in for the lagged response of those after it."""
    design = model.design
    to_weights = np.zeros((max(lag for _, lag in design.feedback), rows.x.shape[1]))
    for column, lag in design.feedback:
        to_weights[lag - 1] += model.to_printed[column]
    series = design.store.read("predict.series")
    order = np.argsort(series, kind="stable")
    runs = np.split(order, np.flatnonzero(np.diff(series[order])) + 1)

    def paths(working: Floats) -> tuple[Floats, Floats]:
        weights = to_weights @ working
        means = rows.x @ working + rows.offset[:, None]
        by_horizon = error_growth(max(map(len, runs)), weights)
        growth = np.empty_like(means)
        for run in runs:
            means[run] = recurse(means[run], weights)
            growth[run] = by_horizon[: len(run)]
        return means, growth

    return paths


def _autocorrelation(solution: Solution) -> tuple[float, ...]:
    """Of Pearson residuals, or with `ar` of the innovations. Only pairs the right time apart count."""
    model = solution.model
    design = model.design
    if "periods" not in design.store.slots or design.groupings or design.response.classes or not model.reduction.rss:
        return ()
    if design.visits:  # whose correlations are all free
        return ()
    parts = []
    estimate = solution.parameters.typical()
    for rows in Observations.every_row(design):
        family, (eta,) = model.given_past(estimate, rows)
        if model.normal_errors and not design.ar:  # whose scale does not matter, and may not have been estimated
            family = family.given([1.0])
        scaled = family.score(rows.y[None], eta) / np.sqrt(np.maximum(family.information(eta)[0], 1e-300))
        parts.append(scaled[0] * np.sqrt(rows.weights * rows.frequency))
    residuals = np.concatenate(parts)[design.ar :]
    residuals -= residuals.mean()
    periods = design.store.read("periods", design.ar)
    longest = min(_MOST_LAGS, len(periods) // 4, np.ptp(periods))
    periods = periods + design.store.read("series", design.ar) * (periods.max() + _MOST_LAGS + 1)  # set apart
    found = []
    for lag in range(1, longest + 1):
        earlier = np.searchsorted(periods, periods - lag)
        paired = periods[earlier] == periods - lag
        found.append(float(residuals[paired] @ residuals[earlier[paired]] / (residuals @ residuals)))
    return tuple(found)
