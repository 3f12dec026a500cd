"""Power-scaling, and conflict between a prior and the data."""

from collections.abc import Callable, Iterator, Sequence

from bothways.errors import listing
from bothways.report import digits, missing
from bothways.report.explanation.common import explained, largest, rough, signed
from bothways.report.subject import Subject
from bothways.report.tables import numeric, table
from bothways.report.view import Block, Cell, Paragraph, Row, line
from bothways.results import Estimate, Fit
from bothways.results.explanation import Sensitivity, Shift

_MOST_ROWS = 16
MOVED = 0.25  # posterior sds
WIDENED = 10  # percent
_CONFLICT = 0.01  # for all coefficients together
READINGS = {True: "sensitive", False: "steady", None: "unknown"}
REFITTED = " Where reweighting the draws was unreliable, the model was refitted."
_CAPTION = (
    "Power-scaling: how far the posterior mean moves, in posterior SDs, and how the interval's width changes, when the "
    "prior is removed, or raised to the power ½ (its variance doubled) or 2. "
    f"A coefficient is sensitive from {MOVED} SDs or {WIDENED}%. "
    "The p-value asks whether the prior makes the classical estimate surprising; "
    f"conflict is p below {_CONFLICT} over the number of coefficients."
)


def rows(subject: Subject) -> list[tuple[Fit, Sensitivity]]:
    return [(fit, row) for fit, found in explained(subject) for row in found.sensitivities]


def _where(subject: Subject, test: Callable[[Sensitivity], bool]) -> Iterator[tuple[Fit, str]]:
    for fit, found in explained(subject):
        if terms := [fit.estimates[row.index].label for row in found.sensitivities if test(row)]:
            yield fit, listing(terms, most=3)


def blocks(subject: Subject) -> Iterator[Block]:
    for fit, _ in explained(subject):
        if fit.prior and fit.prior.kind == "laplace":
            text = " learns its prior's scale from the data, so it has no power-scaling or prior predictive check."
            yield Paragraph(line(subject.tag(fit), text))
    if not (found := rows(subject)):
        return
    yield from missing.first_only(subject, "These trials of other priors, and any prior that is learnt from the data,")
    yield Paragraph(line(" ".join(_summary(subject))))
    found, cut = largest(found, lambda entry: entry[1].size + entry[1].conflict, _MOST_ROWS)
    groups = [
        [_row(subject, fit, row) for fit, row in found if row.index == index]
        for index in sorted({row.index for _, row in found})
    ]
    routes = {shift.route if shift else None for _, row in found for shift in (row.flat, row.weaker, row.stronger)}
    caption = _CAPTION
    if any(fit.prior is not None and fit.prior.scaled_by_sigma for fit, _ in found):
        caption += " A conjugate prior's SD is taken at the estimated σ."
    if any(fit.prior is not None and fit.prior.dfs for fit, _ in found):
        caption += " For a t prior, the SD is its scale, and the powers act on its square."
    if any(fit.prior is not None and fit.prior.horseshoe for fit, _ in found):
        caption += " The horseshoe has no one SD, and the powers act on the square of its global scale."
    if routes - {None} == {"reweighted"}:
        caption += " The draws were reweighted."
    if "refitted" in routes:
        caption += REFITTED
    if any(not fit.estimates[row.index].sd for fit, row in found):
        caption += " A coefficient without a posterior SD has the prior's own tail, so it counts as sensitive."
    if None in routes:
        caption += " A dashed shift's posterior is improper, or needed a refit that was too costly or failed."
    spans = (("", 2), ("Prior", 2), ("Flat", 1), ("Power ½", 2), ("Power 2", 2), ("", 2))
    top = tuple(Cell(name, "center", columns=columns) for name, columns in spans)
    names = (Cell(name, "right") for name in ("Mean", "SD", "Move", "Move", "Width", "Move", "Width", "p"))
    header = (top, (Cell("Term"), Cell("Fit"), *names, Cell("Reading")))
    yield table(line(caption + cut), header, groups, wrapping=(0, 1), name="prior-sensitivity")


def _summary(subject: Subject) -> Iterator[str]:
    for fit, terms in _where(subject, lambda row: row.conflict and row.sensitive is not False):
        yield f"The prior of {fit.label} conflicts with the data on {terms}: check its mean and units, or widen it."
    for fit, terms in _where(subject, lambda row: row.conflict and row.sensitive is False):
        yield f"The prior of {fit.label} did not expect the estimate of {terms}, but the data prevail."
    for fit, terms in _where(subject, lambda row: bool(row.sensitive) and not row.conflict):
        yield f"The result of {fit.label} for {terms} depends on its prior."
    for fit, terms in _where(subject, lambda row: row.sensitive is None):
        yield f"The sensitivity of {fit.label} is not settled for {terms}; add a fit with a wider prior."
    yield from _reassurances(subject)
    yield from _omissions(subject)


def _reassurances(subject: Subject) -> Iterator[str]:
    """Each claims no more than was tried."""
    in_full, in_part = list[str](), list[str]()
    for fit, found in explained(subject):
        own = found.sensitivities
        if len(own) < len(subject.coefficients) or any(_reading(row) != "steady" for row in own):
            continue
        if all(row.flat is not None and row.conflict_p is not None for row in own):
            in_full.append(fit.label)
        else:
            in_part.append(fit.label)
    if in_full:
        has_others = any(found.variance_sensitivities for _, found in explained(subject))
        prior = "the coefficients' prior" if has_others else "the prior"
        yield f"No coefficient of {listing(in_full)} is sensitive to {prior}, or in conflict with it."
    if in_part:
        yield f"Halving or doubling the prior's variance changes the coefficients of {listing(in_part)} little."


def _omissions(subject: Subject) -> Iterator[str]:
    """Fits that lack the same things share a sentence."""
    owners: dict[str, list[str]] = {}
    for fit, found in explained(subject):
        if untried := "; ".join(_untried(subject, fit, found.sensitivities)):
            owners.setdefault(untried, []).append(fit.label)
    for untried, labels in owners.items():
        yield f"In {listing(labels)}, {untried}."


def _untried(subject: Subject, fit: Fit, own: Sequence[Sensitivity]) -> Iterator[str]:
    if not own:
        return
    examined = {row.index for row in own}
    if skipped := [fit.estimates[i].label for i in range(len(subject.coefficients)) if i not in examined]:
        yield f"the prior's effect on {listing(skipped, most=3)} was not measured"
    if untested := [fit.estimates[row.index].label for row in own if row.conflict_p is None]:
        yield f"conflict with the prior could not be tested for {listing(untested, most=3)}"
    if any(row.flat is None for row in own):
        yield "the result without a prior is improper or out of reach"


def _reading(row: Sensitivity) -> str:
    if row.conflict:
        return "conflict; steady" if row.sensitive is False else "conflict"
    return READINGS[row.sensitive]


def _row(subject: Subject, fit: Fit, row: Sensitivity) -> Row:
    assert fit.prior is not None
    e = fit.estimates[row.index]
    moments = digits.number(fit.prior.means[row.index], digits.place_of(row.prior_sd)), rough(row.prior_sd)
    if fit.prior.horseshoe:
        moments = digits.ABSENT, digits.ABSENT
    return (
        Cell(e.label),
        subject.cell(fit),
        *map(numeric, moments),
        shift_cells(e, row.flat)[0],
        *shift_cells(e, row.weaker),
        *shift_cells(e, row.stronger),
        numeric(digits.p_value(row.conflict_p, _CONFLICT / len(subject.coefficients)) or digits.ABSENT),
        Cell(_reading(row), muted=_reading(row) == "steady"),
    )


def shift_cells(e: Estimate, shift: Shift | None) -> Row:
    if shift is None or not e.sd or e.lower is None or e.upper is None:
        return numeric(digits.ABSENT), numeric(digits.ABSENT)
    percent = 100 / (e.upper - e.lower)
    return (
        numeric(signed(shift.mean / e.sd, -2, shift.mcse / e.sd, MOVED)),
        numeric(signed(shift.width * percent, 0, shift.mcse_width * percent, WIDENED) + "%"),
    )
