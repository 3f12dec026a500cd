"""The probability of no event by a time, for new rows. In Cox's model the baseline hazard is uncertain too."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from bothways.arrays import Floats, Integers, row_norms, triangle
from bothways.config.options import Cluster
from bothways.design.design import Design, NewRows
from bothways.design.survey import Clusters
from bothways.families.links import bounded_exp
from bothways.families.weibull import Weibull
from bothways.formula.values import number_label
from bothways.inference.bootstrap.solution import has_posterior
from bothways.inference.quantities import Linear, Tangent
from bothways.inference.sandwich import cluster_codes
from bothways.inference.solution import Draws, Solution, Wald, summary
from bothways.inference.tabulate import PREDICTION_FIELDS, Columns, blanked
from bothways.model.means import Survivals
from bothways.model.model import Model
from bothways.model.parameters import Parameters
from bothways.model.partial_likelihood import PartialLikelihood
from bothways.results import Prediction, finite

_MOST_DRAWS, _FEWEST_DRAWS = 4000, 400
_MOST_CELLS = 40_000_000  # rows of the data times draws
_AT_ONCE = 256
_LEAST_RISK = 1e-280  # of the greatest. A wild draw leaves late risk sets with less than a float holds.

Estimator = Callable[[NewRows, Integers], Columns]
"""Some cases, each a row at a time, with their places among all the cases."""


def predicted(
    design: Design, name: str, solution: Solution | None, clustered_by: Cluster | None = None
) -> tuple[Prediction, ...]:
    """For the store's rows of this name. The outcome is the time."""
    rows = design.new_rows(name)
    if not len(rows.x):
        return ()
    table = design.store.read(f"{name}.times")
    owners, times = np.repeat(np.arange(len(table)), table.shape[1]), table.ravel()
    strata = design.store.read(f"{name}.strata")[owners]
    estimator = _estimator(solution, strata, times, name == "predict", clustered_by)
    labels = [number_label(time) for time in times.tolist()]
    records = []
    for some in np.split(np.arange(len(times)), range(_AT_ONCE, len(times), _AT_ONCE)):
        with np.errstate(all="ignore"):
            columns = estimator(rows.part(owners[some]), some)
        for place, case in enumerate(some.tolist()):
            numbers = {field: finite(columns[field][place]) for field in PREDICTION_FIELDS if field in columns}
            records.append(Prediction(int(owners[case]) + 1, labels[case], "survival", **numbers))
    return tuple(records)


def _ways(design: Design, clustered_by: Cluster | None) -> list[Clusters]:
    """Each way in which the rows are clustered. Outside a survey, the clusters form one stratum."""
    if design.outline.survey:
        return [Clusters.read(design.store)]
    ways = []
    for codes in cluster_codes(design, clustered_by) if clustered_by else []:
        present, of_rows = np.unique(codes, return_inverse=True)
        ways.append(Clusters(of_rows, np.zeros(len(present), np.int64), np.array([len(present)])))
    return ways


def _estimator(
    solution: Solution | None, strata: Integers, times: Floats, errors: bool, clustered_by: Cluster | None
) -> Estimator:
    if solution is None:
        return lambda rows, some: {}
    if solution.model.design.groupings:
        return lambda rows, some: _in_groups(solution, rows, times[some], errors)
    if not solution.model.outline.has("baseline hazard"):
        return lambda rows, some: solution.summarise(_Survival(solution.model, rows, times[some]), errors)
    likelihood = PartialLikelihood.of(solution.model)
    moments = likelihood.risk_sets.last_moments(strata, times)
    ways = _ways(solution.model.design, clustered_by)
    if isinstance(solution, Wald):
        inside = _by_delta_method(solution, likelihood, moments, ways)
    else:
        assert isinstance(solution, Draws)
        inside = _by_draws(solution, likelihood, moments, ways, errors)

    def estimator(rows: NewRows, some: Integers) -> Columns:
        """Before the first event nothing measures the uncertainty, and after follow-up nothing is known at all."""
        columns = blanked(inside(rows, some), moments[some] < 0)
        columns["estimate"][moments[some] < 0] = 1.0
        return blanked(columns, times[some] > likelihood.risk_sets.ends[strata[some]])

    return estimator


def _in_groups(solution: Solution, rows: NewRows, times: Floats, errors: bool) -> Columns:
    assert isinstance(solution, Wald | Draws)
    scale = np.min(solution.model.family_at(solution.parameters.typical(), rows).values[0])
    return solution.in_groups(Survivals(solution.model, times=times, scale=float(scale)), rows, errors)


@dataclass(frozen=True)
class _Survival:
    """In a Weibull model without group terms."""

    model: Model
    rows: NewRows
    times: Floats
    most_draws: int | None = None
    uses_rest: bool = True

    def _log_hazards(self, draws: Parameters) -> tuple[Floats, Floats]:
        family = self.model.family_at(draws, self.rows)
        assert isinstance(family, Weibull)
        return family.log_hazard(np.log(self.times), self.model.eta(draws, self.rows))[:, 0], family.values[0]

    def at(self, draws: Parameters) -> Floats:
        return np.exp(-bounded_exp(self._log_hazards(draws)[0])).T

    def tangent(self, estimate: Parameters) -> Tangent:
        (logs,), scale = self._log_hazards(estimate)
        return Tangent(-logs, self.rows.x / np.reshape(scale, (-1, 1)), lambda value: np.exp(-bounded_exp(-value)))


def _by_delta_method(
    wald: Wald, likelihood: PartialLikelihood, moments: Integers, ways: Sequence[Clusters]
) -> Estimator:
    """As survfit: the cumulative hazard's variance is that of its jumps plus that from the coefficients."""
    sets, model = likelihood.risk_sets, wald.model
    point = likelihood.points(model, wald.centre)
    _, totals, means = likelihood.risk_means(point)
    greatest = likelihood.log_risks(point[None])[1]
    sums = sets.running(sets.by_moment(likelihood.weighted(np.c_[1 / totals, totals**-2, means / totals])))
    to_columns = model.reduction.r[1:] / np.sqrt(model.reduction.total_weight)
    reach = stdtrit(wald.df, (1 + wald.level) / 2)
    if ways:
        clustered = _ClusteredHazard(ways, likelihood, point).log_sd

    def estimator(rows: NewRows, some: Integers) -> Columns:
        own, centred = sums[moments[some]], rows.x - model.reduction.means[:-1]
        hazard = own[:, 0] * np.exp(centred @ wald.centre + rows.offset - greatest)
        gradient = centred - own[:, 2:] / own[:, :1] @ to_columns
        sd = hazard * np.sqrt(own[:, 1] / own[:, 0] ** 2 + wald.sd(gradient) ** 2)
        if ways:
            sd = hazard * clustered(moments[some], own[:, 0], gradient)
        columns = {
            "estimate": np.exp(-hazard),
            "lower": np.exp(-hazard - reach * sd),
            "upper": np.exp(np.minimum(reach * sd - hazard, 0)),
        }
        return blanked(columns, ~wald.known(gradient))

    return estimator


class _ClusteredHazard:
    """With clusters the baseline hazard and the coefficients vary together, so each row's influence on both is summed.

    The variances of two ways are added, which errs on the wide side.
    """

    def __init__(self, ways: Sequence[Clusters], likelihood: PartialLikelihood, point: Floats) -> None:
        self.likelihood = likelihood
        self.ways = ways
        self.risks, self.totals, _ = likelihood.risk_means(point)
        scores = likelihood.row_scores(point, slice(None)).T
        bread = np.linalg.pinv(likelihood.information(point), hermitian=True)
        self.coefficients = likelihood.to_working @ bread @ self._deviations(scores)
        self.root = triangle(self.coefficients.T)

    def _deviations(self, values: Floats) -> Floats:
        """Of the sums of values (quantity, row)."""
        return np.hstack([way.deviations(np.array([way.totals(own) for own in values])) for way in self.ways])

    def log_sd(self, moments: Integers, baselines: Floats, gradients: Floats) -> Floats:
        """Of each case's cumulative hazard, from the baseline's at its moment and the gradient of its logarithm."""
        variances = row_norms(gradients @ self.root.T) ** 2
        for moment in np.unique(moments[moments >= 0]).tolist():
            cases = moments == moment
            own = self._baseline(moment) / baselines[cases][0]
            variances[cases] += own @ own + 2 * gradients[cases] @ (self.coefficients @ own)
        return np.sqrt(variances)

    def shifts(self, moments: Integers, moves: Floats, rng: np.random.Generator) -> Floats:
        """(moment, draw): of the log baseline, given the coefficients' `moves`, to first order and with t tails."""
        sets = self.likelihood.risk_sets
        baselines = sets.running(sets.by_moment(self.likelihood.weighted(1 / self.totals)))[:, 0]
        regression = np.linalg.pinv(self.coefficients)
        noise = rng.standard_t(max(min(way.df for way in self.ways), 1), len(moves))
        found = np.zeros((len(moments), len(moves)))
        for place in np.flatnonzero(moments >= 0).tolist():
            own = self._baseline(int(moments[place])) / baselines[moments[place]]
            slopes = own @ regression
            found[place] = moves @ slopes + np.linalg.norm(own - slopes @ self.coefficients) * noise
        return found

    def _baseline(self, moment: int) -> Floats:
        """The clusters' deviations for the cumulative baseline hazard, with the coefficients held."""
        likelihood, sets = self.likelihood, self.likelihood.risk_sets
        first = sets.bounds[np.searchsorted(sets.bounds, moment, "right") - 1]
        jumps = ((first <= sets.moments) & (sets.moments <= moment))[:, None] / self.totals
        observed = likelihood.events * (sets.by_moment(jumps)[:, 0] / sets.counts)[sets.after - 1]
        expected = self.risks * sets.spread(likelihood.weighted(jumps / self.totals))
        return self._deviations((observed - expected[:, 0])[None])[0]


def _by_draws(
    draws: Draws, likelihood: PartialLikelihood, moments: Integers, ways: Sequence[Clusters], errors: bool
) -> Estimator:
    """Given the coefficients, each event adds an exponential jump whose rate is the total risk at that event.

    That is the posterior under a gamma process prior of no weight (Kalbfleisch, 1978). With clusters or a survey,
    the jumps are weighted and vary as the clusters' totals do.
    """
    sets, model = likelihood.risk_sets, draws.model
    parameters = draws.parameters.thinned(int(np.clip(_MOST_CELLS // len(likelihood.z), _FEWEST_DRAWS, _MOST_DRAWS)))
    points = likelihood.points(model, parameters.coefficients)
    needed, places = np.unique(moments, return_inverse=True)
    log_baseline = np.empty((len(needed), len(points)))
    for some in likelihood.batches(len(points)):
        eta, greatest = likelihood.log_risks(points[some])
        totals = np.maximum(sets.sums(likelihood.risks(eta)), _LEAST_RISK)
        jumps = likelihood.weighted(1 / totals) if ways else draws.rng.standard_exponential(totals.shape) / totals
        log_baseline[:, some] = np.log(sets.running(sets.by_moment(jumps))[needed]) - greatest
    if ways:
        centre = np.median(parameters.coefficients, axis=0)
        hazard = _ClusteredHazard(ways, likelihood, likelihood.points(model, centre))
        log_baseline += hazard.shifts(needed, parameters.coefficients - centre, draws.rng)

    def estimator(rows: NewRows, some: Integers) -> Columns:
        eta = (rows.x - model.reduction.means[:-1]) @ parameters.coefficients.T + rows.offset[:, None]
        survival = np.exp(-bounded_exp(eta + log_baseline[places[some]]))
        columns = summary(parameters.by_chain(survival), draws.level, errors=errors)
        return blanked(
            columns, ~has_posterior(draws, Linear(rows.x - model.reduction.means[:-1]), list(range(len(some))))
        )

    return estimator
