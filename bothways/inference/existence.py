"""Says, by name, which estimates do not exist and why."""

from typing import Literal

import numpy as np

from bothways.data.design import Design
from bothways.data.reduction import Reduction
from bothways.errors import counted, listing
from bothways.inference import tabulate
from bothways.records import Estimate, Fit, Interval, PriorUsed

USE_A_PROPER_PRIOR = "A fit with a proper prior, such as auto, still exists."
EXACT_FIT = "the model fits the data exactly, so nothing is left to estimate the noise from"


def without_numbers(
    design: Design,
    interval: Interval,
    reason: str,
    prior: PriorUsed | None = None,
    status: Literal["not_estimable", "not_converged"] = "not_estimable",
) -> Fit:
    keys = tabulate.coefficient_keys(design) + tabulate.auxiliary_keys(design) * bool(interval)
    keys += tabulate.derived_keys(design)
    return Fit(
        interval,
        tabulate.estimates(keys, {}),
        status,
        **tabulate.predictions(design, tabulate.no_predictions),
        statistics={"n": design.n},
        prior=prior,
        notes=(reason,),
    )


def too_few_rows(design: Design, reduction: Reduction) -> Fit | None:
    """R would print numbers for whichever columns come first, but they are arbitrary."""
    if design.rows >= len(design.names):
        return None
    return without_numbers(design, "confidence", f"There is no unique estimate: {collinearity(design, reduction)}.")


def tie_notes(terms: list[str]) -> tuple[str, ...]:
    note = f"Not estimable: {listing(terms, most=None)} are collinear, and the penalty does not choose between them."
    return (note,) if terms else ()


def improper(design: Design, cause: str, prior: PriorUsed) -> Fit:
    reason = f"The posterior is improper, so it has no estimates: {cause}. {USE_A_PROPER_PRIOR}"
    return without_numbers(design, "credible", reason, prior)


def collinearity(design: Design, reduction: Reduction) -> str:
    """A clause that names every term involved."""
    names, entangled = np.array(design.names, dtype=object), reduction.entangled()
    if design.rows < len(names):
        involved = listing(names[entangled.any(axis=1)], most=None)
        shortage = f"{counted(design.rows, 'row')} cannot determine {len(names):,} coefficients"
        return f"{shortage}, which leaves {involved} collinear"
    clauses, empty = [], []
    for column, involved_in in zip(reduction.aliased, entangled.T, strict=True):
        others = names[involved_in & (np.arange(len(names)) != column)]
        if len(others):
            clauses.append(f"{names[column]} is collinear with {listing(others, most=None)}")
        else:
            empty.append(names[column])
    if empty:
        clauses.append(
            f"{listing(empty, most=None)} {'is' if len(empty) == 1 else 'are'} zero in every row (an empty cell)"
        )
    return "; ".join(clauses)


def aliasing_notes(design: Design, reduction: Reduction) -> tuple[str, ...]:
    """For a fit that has no prior to tell aliased columns apart."""
    if not len(reduction.aliased):
        return ()
    arbitrary = listing(np.array(design.names, dtype=object)[reduction.is_arbitrary], most=None)
    has_intercept = "Intercept" in np.array(design.names)[reduction.is_arbitrary]
    other = ", or the intercept with `0 +`" if has_intercept else ""
    return (
        f"Not estimable (aliased): {arbitrary}. In these data {collinearity(design, reduction)}. Any number for "
        "these would depend on which column is left out. The other coefficients and the fitted values do not. "
        f"To estimate more, remove the redundant term{other}.",
    )


def zero_error_notes(coefficients: tuple[Estimate, ...]) -> tuple[str, ...]:
    """For a fit whose robust errors exist, but cancel for some coefficients."""
    terms = [e.label for e in coefficients if e.estimate is not None and e.sd is None]
    if not terms:
        return ()
    return (
        f"There is no standard error, interval or test for {listing(terms)}. The robust error is zero up to rounding, "
        "as for the effect of a single cluster, and says nothing of the uncertainty.",
    )


def prior_dependence_notes(design: Design, reduction: Reduction) -> tuple[str, ...]:
    """For a fit whose proper prior makes up for aliased columns."""
    if not len(reduction.aliased):
        return ()
    return (
        f"In these data {collinearity(design, reduction)}. What sets these terms apart comes from the prior alone.",
    )
