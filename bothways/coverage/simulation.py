"""Draws data sets from the fitted model, refits every method to each, and tallies how the intervals did.

Monte Carlo errors are as in Morris, White and Crowther (2019).
"""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.linalg import solve_triangular

from bothways import limits, progress
from bothways.arrays import NUMERICAL_ERRORS, Floats, Mask, one_thread
from bothways.coverage.censoring import Censoring
from bothways.design.condensed import reduce_design
from bothways.design.design import Design
from bothways.design.observations import Observations
from bothways.design.stretches import write_stretches
from bothways.errors import InputError
from bothways.inference.request import Case, fit_seed
from bothways.methods import run_fit
from bothways.model.model import Model
from bothways.reading.store import Store
from bothways.results import Estimate, Fit, finite
from bothways.results.simulation import Performance, Simulation

log = logging.getLogger("bothways")
_FEWEST = 10  # data sets; with fewer, the Monte Carlo error itself is little more than a guess

Measured = tuple[float | None, float | None]
COPIES = (1, 2, 4)
"""The sample sizes, as multiples of the observed one."""


def refit_batch(case: Case, datasets: range) -> Floats:
    """(data set, size, fit, term, 3): the estimate and its interval's ends, or NaN. Empty if nothing can be drawn.

    A data set's random numbers depend on its number and size alone, not on its batch.
    """
    _check(case.model)
    source = source_of(case.design, case.fits)
    if source is None:
        return np.empty(0)
    terms = followed(source)
    found = np.full((len(datasets), len(COPIES), len(case.options), len(terms), 3), np.nan)
    with one_thread():
        for size, copies in enumerate(COPIES):
            responses = Responses(case, source, copies)
            design = responses.design
            for index, number in enumerate(datasets):
                progress.report("simulated data set", size * len(datasets) + index, len(COPIES) * len(datasets))
                seed = fit_seed(case.seed, case.name, f"\0simulation {number} of {copies} copies")
                set_response(design, responses.draw(np.random.default_rng(seed)))
                found[index, size] = [_refit(case, design, label, seed, terms) for label in case.options]
    return found


class Responses:
    """Drawn at the source's estimates, for the observed rows repeated."""

    def __init__(self, case: Case, source: Fit, copies: int) -> None:
        self.design = repeated(case.design, copies)
        self.model = Model(self.design)
        auxiliary = {e.term: e.estimate or 0.0 for e in parameters(source) if e.role == "auxiliary"}
        self.truth = self.model.parameters_from(_working(case, source), auxiliary)
        parts = [self.model.eta(self.truth, rows) for rows in Observations.every_row(self.design)]
        self.eta = np.concatenate(parts, axis=-1)
        self.rows = Observations(self.design, np.arange(self.design.rows))
        self.censoring = Censoring(self.model, self.eta) if self.design.outline.has("censored") else None

    def draw(self, rng: np.random.Generator) -> Floats:
        drawn = self.model.simulate(self.truth, self.eta, self.rows, rng)[0]
        return drawn if self.censoring is None else self.censoring.applied(drawn, rng)


def _check(model: Model) -> None:
    """What the config alone does not show."""
    design = model.design
    if design.n > limits.SIMULATED_OBSERVATIONS:
        raise InputError(
            f"there are {design.n:,.0f} observations, past the limit of {limits.SIMULATED_OBSERVATIONS:,} for a "
            "simulation. Use `subset`, or remove `simulate`."
        )
    if design.response.fractional:
        raise InputError("a fractional response has no distribution to draw from. Remove `simulate`.")
    if not model.is_distribution:
        raise InputError(
            "these precision weights are not numbers of trials, so the model has no distribution to draw from. "
            "Use `kind: frequency`, or remove `simulate`."
        )


def _working(case: Case, source: Fit) -> Floats:
    """The source's estimates as working coefficients."""
    design = case.design
    size = len(case.model.coefficient_keys)
    if source.interval == "confidence":  # the solution keeps digits that the printed ones lose to a far origin
        again = run_fit(design, case.name, source.label, case.options[source.label], case.level, case.seed)
        return again.solution.parameters.coefficients[0]
    printed = np.array([estimate.estimate for estimate in source.estimates[:size]]).reshape(len(design.outcomes), -1)
    if thresholds := source.estimates[size:][: len(case.model.threshold_terms)]:  # whose mean is minus the intercept
        printed = np.c_[-np.mean([threshold.estimate or 0.0 for threshold in thresholds]), printed]
    elif design.printed.start:  # a baseline hazard takes in any intercept
        slopes = solve_triangular(design.reduction().to_printed[1:, 1:], printed[0], unit_diagonal=True)
        return np.r_[0.0, slopes]
    return solve_triangular(design.reduction().to_printed, printed.T, unit_diagonal=True).T.ravel()


def _refit(case: Case, design: Design, label: str, seed: int, terms: Sequence[Estimate]) -> Floats:
    try:
        if design.outline.has("censored") and np.signbit(design.store.read("y")).all():
            raise InputError("there are no events.")
        fit = run_fit(design, case.name, label, case.options[label], case.level, seed, frugal=True)
    except (InputError, *NUMERICAL_ERRORS):
        # Chance can draw data that the reader would have refused. The report counts these.
        log.exception("%s failed on the data set with seed %d", label, seed)
        return np.full((len(terms), 3), np.nan)
    estimates = {estimate.key: estimate for estimate in fit.estimates if fit.status == "ok"}
    rows = (estimates.get(term.key, Estimate(*term.key)) for term in terms)
    return np.array([(row.estimate, row.lower, row.upper) for row in rows], float)


def repeated(design: Design, copies: int) -> Design:
    """One row for each observation, without frequencies. Each copy has groups and clusters of its own."""
    once = np.repeat(np.arange(design.rows), np.rint(design.frequency()).astype(int))
    rows, copy = np.tile(once, copies), np.repeat(np.arange(copies), len(once))
    old, store, counted = design.store, Store(), design.weighting == "frequency"
    groupings = [f"grouping{index}" for index in range(len(design.groupings))]
    variables = [name for name in old.slots if name.startswith("variable")]
    for name in ("y", "offset", "trials", "strata", *variables, *(f"{grouping}.effects" for grouping in groupings)):
        if name in old.slots:
            store.write(name, old.read(name)[rows])
    weights = "trials" if counted else "weights"
    if weights in old.slots:
        store.write("weights", old.read(weights)[rows])
    for name in (*(f"cluster{i}" for i in range(len(design.clusters))), *(f"{one}.codes" for one in groupings)):
        codes = old.read(name).astype(np.int64)
        store.write(name, codes[rows] + copy * (codes.max() + 1))
    for grouping in groupings:
        store.write(f"{grouping}.to_printed", old.read(f"{grouping}.to_printed"))
    if design.outline.correlated:
        series, times = old.read("series")[rows], old.read("periods" if design.ar else "visits")[rows]
        if design.ar and not series.any():  # a single series grows longer
            times += copy * (np.ptp(times) + 1)
        else:
            series += copy * (series.max() + 1)
        store.write("series", series)
        write_stretches(store, series, times, design.ar)
    return replace(
        design,
        rows=len(rows),
        n=len(rows),
        weighting=None if counted else design.weighting,
        store=store,
        groupings=tuple(replace(grouping, levels=grouping.levels * copies) for grouping in design.groupings),
        derived=(),
        feedback=(),
    )


def set_response(design: Design, y: Floats) -> None:
    """For a design from `repeated`."""
    design.store.write("y", y)
    centre = float(np.median(y - design.vector("offset", 0.0)))
    reduce_design(design, centre).write(design.store)


def tally(design: Design, fits: Sequence[Fit], batches: Sequence[Floats], datasets: int) -> Simulation:
    source = source_of(design, fits)
    if source is None:
        return Simulation(datasets, obstacle=obstacle(design) or "no fit has an estimate of every parameter")
    sizes = tuple(round(design.n) * copies for copies in COPIES)
    rows = (
        performance(fit.label, term, n, np.concatenate([batch[:, size, own, index] for batch in batches]))
        for index, term in enumerate(followed(source))
        for own, fit in enumerate(fits)
        if any(estimate.key == term.key for estimate in fit.estimates)
        for size, n in enumerate(sizes)
    )
    return Simulation(datasets, source.label, sizes, tuple(rows))


def performance(label: str, term: Estimate, n: int, results: Floats) -> Performance:
    """`results` has the estimate and the interval's ends for each data set."""
    assert term.estimate is not None
    known = np.isfinite(results)
    truth, estimated, bounded = term.estimate, known[:, 0], known[:, 1] & known[:, 2]
    errors, (lower, upper) = results[estimated, 0] - truth, results[bounded, 1:].T
    measures = {"with_estimate": _share(estimated), "with_interval": _share(bounded)}
    if len(errors) >= _FEWEST:
        measures |= {"bias": _mean(errors), "rmse": _root_mean_square(errors)}
    if len(lower) >= _FEWEST:
        measures |= {"coverage": _share((lower <= truth) & (truth <= upper)), "width": _mean(upper - lower)}
    columns = {name: value for name, (value, _) in measures.items()}
    columns |= {f"mcse_{name}": error for name, (_, error) in measures.items()}
    return Performance(label, *term.key, n, len(results), truth, mcse_truth=term.mcse, **columns)  # type: ignore[arg-type]


def _mean(values: Floats) -> Measured:
    unit = np.abs(values).max() or 1.0  # squares could overflow
    return finite(values.mean()), finite(unit * np.std(values / unit, ddof=1) / np.sqrt(len(values)))


def _root_mean_square(errors: Floats) -> Measured:
    """Its error is by the delta method."""
    if not (unit := np.abs(errors).max()):
        return 0.0, 0.0
    squares = (errors / unit) ** 2
    root = np.sqrt(squares.mean())
    return finite(unit * root), finite(unit * squares.std(ddof=1) / np.sqrt(len(errors)) / (2 * root))


def _share(hits: Mask) -> Measured:
    """Two more hits and misses in the error keep it above zero where every interval covered."""
    steadied = (hits.sum() + 2) / (len(hits) + 4)
    return float(hits.mean()), float(np.sqrt(steadied * (1 - steadied) / len(hits)))


def source_of(design: Design, fits: Sequence[Fit]) -> Fit | None:
    """The first fit with intervals and a value for every parameter. Frequentist ones lead, as they hold no prior."""
    if obstacle(design):
        return None
    complete = (fit for fit in fits if fit.interval and fit.status == "ok" and all(map(_is_usable, parameters(fit))))
    return min(complete, key=lambda fit: fit.interval != "confidence", default=None)


def obstacle(design: Design) -> str:
    """What rules out every fit."""
    reduction = design.reduction()
    if len(reduction.aliased):
        return "some columns are aliased, so the methods do not estimate the same coefficients"
    return "the model fits the data exactly" if design.outline.linear and not reduction.rss else ""


def parameters(fit: Fit) -> list[Estimate]:
    return [estimate for estimate in fit.estimates if estimate.role in ("coefficient", "auxiliary")]


def followed(source: Fit) -> list[Estimate]:
    known = [estimate for estimate in parameters(source) if estimate.estimate is not None]
    coefficients = [estimate for estimate in known if estimate.role == "coefficient"]
    others = [estimate for estimate in known if estimate.role == "auxiliary" and estimate.term != "sigma2"]
    return coefficients[: limits.SIMULATED_COEFFICIENTS] + others


def _is_usable(estimate: Estimate) -> bool:
    """A correlation does not exist where a group SD is zero, and is then not needed."""
    return estimate.estimate is not None or (estimate.role == "auxiliary" and estimate.term.startswith("cor("))
