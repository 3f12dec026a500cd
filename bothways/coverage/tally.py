"""The truth, and the bias, error, coverage and width around it, with errors as in Morris, White and Crowther (2019)."""

from collections.abc import Sequence

import numpy as np

from bothways import limits
from bothways.arrays import Floats, Mask
from bothways.design.design import Design
from bothways.results import Estimate, Fit, finite
from bothways.results.simulation import Performance, Simulation

_FEWEST = 10  # data sets; with fewer, the Monte Carlo error itself is little more than a guess

Measured = tuple[float | None, float | None]
COPIES = (1, 2, 4)
"""The sample sizes, as multiples of the observed one."""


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
