"""Says, by name, which estimates do not exist and why."""

from dataclasses import replace
from typing import Literal

import numpy as np

from bothways.design.design import Design
from bothways.errors import counted, listing
from bothways.inference import survival_curves, tabulate
from bothways.inference.request import Request
from bothways.model.model import Model
from bothways.results import Estimate, Fit, Prediction

USE_A_PROPER_PRIOR = "A fit with a proper prior, such as auto, still exists."
NO_MAXIMUM = "Maximum likelihood did not converge, so there are no estimates. Look for extreme values."
QUASI_LIKELIHOOD = (
    "The response is fractional, so this is a quasi-likelihood fit: it models only the mean, and has no likelihood."
)
EXACT_FIT = "the model fits the data exactly, so nothing is left to estimate the noise from"


def without_numbers(
    request: Request, reason: str, status: Literal["not_estimable", "not_converged"] = "not_estimable"
) -> Fit:
    model, design, interval = request.model, request.design, request.method.interval
    keys = model.coefficient_keys + (model.auxiliary_keys if interval else []) + tabulate.derived_keys(design)
    return Fit(
        interval,
        tabulate.estimates(keys, {}),
        status,
        predictions=no_predictions(design, "predict"),
        curve=no_predictions(design, "curve"),
        statistics={"n": design.n},
        notes=(reason,),
    )


def no_predictions(design: Design, name: str) -> tuple[Prediction, ...]:
    if design.outline.has("censored"):
        return survival_curves.predicted(design, name, None)
    return tabulate.predicted(design, name, tabulate.no_predictions)


def too_few_rows(request: Request) -> Fit | None:
    """R would print numbers for whichever columns come first, but they are arbitrary."""
    if request.design.rows >= len(request.design.names):
        return None
    return without_numbers(request, f"There is no unique estimate: {collinearity(request.model)}.")


def runaway(parameters: dict[str, int]) -> str:
    """A clause on a family's parameters that have no finite estimate."""
    ends = (f"{name} runs to {'infinity' if direction > 0 else 'zero'}" for name, direction in parameters.items())
    return f"{listing(ends)}, as happens when some rows vary less than the family allows, or are fitted exactly"


def tie_notes(terms: list[str]) -> tuple[str, ...]:
    note = f"Not estimable: {listing(terms, most=None)} are collinear, and the penalty does not choose between them."
    return (note,) if terms else ()


def improper(request: Request, model: Model, cause: str) -> Fit:
    reason = f"The posterior is improper, so it has no estimates: {cause}. {USE_A_PROPER_PRIOR}"
    return replace(without_numbers(request, reason), prior=model.normal_prior.used)


def collinearity(model: Model) -> str:
    """A clause that names every term involved."""
    design, reduction = model.design, model.reduction
    names, entangled = np.array(design.names, dtype=object), reduction.entangled()
    if design.rows < len(names):
        involved = listing(names[entangled.any(axis=1)], most=None)
        shortage = f"{counted(design.rows, 'row')} cannot determine {len(names):,} coefficients"
        return f"{shortage}, which leaves {involved} collinear"
    if design.absorbed:
        names[0] = "the fixed effects"
    clauses, empty = [], []
    for column, involved_in in zip(reduction.aliased, entangled.T, strict=True):
        others = names[involved_in & (np.arange(len(names)) != column)]
        if design.absorbed and names[column] in design.absorbed.columns:
            clauses.append(f"{names[column]} is absorbed by the fixed effects, which leave none of its variation")
        elif design.absorbed:
            together = listing([*others[others != names[0]], names[0]], most=None)
            clauses.append(f"{names[column]} is collinear with {together}")
        elif len(others):
            clauses.append(f"{names[column]} is collinear with {listing(others, most=None)}")
        else:
            empty.append(names[column])
    if empty:
        clauses.append(
            f"{listing(empty, most=None)} {'is' if len(empty) == 1 else 'are'} zero in every row (an empty cell)"
        )
    return "; ".join(clauses)


def aliasing_notes(model: Model) -> tuple[str, ...]:
    """For a fit that has no prior to tell aliased columns apart."""
    if not len(model.reduction.aliased):
        return ()
    names = np.array(model.design.names, dtype=object)[model.reduction.is_arbitrary]
    if model.design.absorbed:
        return (_absorbed_note(model, names[names != "Intercept"].tolist()),)
    if model.threshold_terms:
        names[names == "Intercept"] = "the thresholds"
    arbitrary = listing(names, most=None)
    other = ", or the intercept with `0 +`" if "Intercept" in names else ""
    return (
        f"Not estimable (aliased): {arbitrary}. In these data {collinearity(model)}. Any number for "
        "these would depend on which column is left out. The other coefficients and the fitted values do not. "
        f"To estimate more, remove the redundant term{other}.",
    )


def _absorbed_note(model: Model, terms: list[str]) -> str:
    assert model.design.absorbed is not None
    rows = "In these data"
    if separated := model.design.absorbed.separated:
        rows = f"The data show separation: {counted(separated, 'row')} can be predicted with certainty. In the others,"
    return (
        f"Not estimable: {listing(terms, most=None)}. {rows} {collinearity(model)}. "
        "The other coefficients are not affected."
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


def rests_on_sparsity(model: Model) -> bool:
    """Whether a horseshoe prior makes up for too few rows. Any such data can be fitted exactly, or separated."""
    return bool(model.prior and model.prior.used.horseshoe) and model.design.rows < len(model.design.names)


def prior_dependence_notes(model: Model) -> tuple[str, ...]:
    """For a fit whose proper prior makes up for aliased columns."""
    if not len(model.reduction.aliased):
        return ()
    if rests_on_sparsity(model):
        shortage = (
            f"{counted(model.design.rows, 'row')} alone cannot determine {len(model.design.names):,} coefficients"
        )
        return (f"The estimates rest on the prior's assumption that few slopes matter, as {shortage}.",)
    return (f"In these data {collinearity(model)}. What sets these terms apart comes from the prior alone.",)
