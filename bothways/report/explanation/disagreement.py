"""For each coefficient, whether the two kinds of fit agree, and where a gap comes from."""

from collections.abc import Iterator
from typing import NamedTuple

from bothways.errors import listing
from bothways.report import assumptions, digits, population
from bothways.report.explanation.common import explained, largest, signed
from bothways.report.subject import Subject, quantity, side, title
from bothways.report.tables import headings, numeric, table
from bothways.report.view import Block, Cell, Paragraph, Row, line
from bothways.results import Estimate, Fit
from bothways.results.explanation import Gap, Split

_MOST_SPLITS = 12
_MOST_NAMED = 8
_NOTABLE = 0.1  # standard errors
_APART = 0.25  # likewise
_RULE = (
    "Two results agree if their estimates lie within a tenth of a standard error and the widths of their intervals "
    "within 10%. They differ slightly up to a quarter, provided that both intervals say the same of zero."
)


class _Pair(NamedTuple):
    fit: Fit
    reference: Fit
    gap: Gap

    @property
    def base(self) -> Estimate:
        return self.reference.estimates[self.gap.index]

    @property
    def on_the_edge(self) -> bool:
        """The numbers agree, and yet the intervals say different things of zero."""
        return self.gap.verdict == "agree" and side(self.base) != side(self.fit.estimates[self.gap.index])


def _pairs(subject: Subject) -> list[_Pair]:
    fits = {fit.label: fit for fit in subject.fits}
    return [_Pair(fit, fits[gap.reference], gap) for fit, found in explained(subject) for gap in found.gaps]


def blocks(subject: Subject) -> Iterator[Block]:
    if not (pairs := _pairs(subject)):
        return
    yield Paragraph(line(_RULE))
    if caveat := assumptions.statement(subject, by_label=True):
        yield Paragraph(line(f"{caveat} Where such fits agree, the numbers are close; neither confirms the other."))
    yield from _verdicts(subject, pairs)
    if subject.design.outline.has("two parts"):
        for own in {(pair.reference.label, pair.fit.label): pair for pair in pairs}.values():
            text = " ".join(_zero_part(own.reference, own.fit))
            yield Paragraph(line("In the zero part, ", subject.tag(own.reference), " and ", subject.tag(own.fit), text))
    compared = {fit.label for pair in pairs for fit in (pair.fit, pair.reference)}
    if point_only := [fit.label for fit in subject.fits if not fit.interval]:
        yield Paragraph(line(f"Without intervals, {listing(point_only)} cannot be judged by this rule."))
    if left_out := [
        title(fit) for fit in subject.fits if fit.interval and fit.label not in compared and not fit.bootstrap
    ]:
        yield Paragraph(line(f"No comparison could be made for {listing(left_out)}."))
    notable = [pair for pair in pairs if pair.gap.verdict != "agree" or _cancels(pair)]
    if notable and not subject.analysis.impute:
        yield _splits(subject, sorted(notable, key=lambda pair: pair.gap.index))


def _zero_part(reference: Fit, fit: Fit) -> Iterator[str]:
    """Its gaps are not split, since a flat prior on it can leave the posterior improper."""
    own = {row.key: row for row in fit.estimates}
    rows = [row for row in reference.estimates if row.role == "auxiliary" and row.term.startswith("zero~")]
    gaps = {row.term: abs((own[row.key].estimate or 0) - (row.estimate or 0)) / row.sd for row in rows if row.sd}
    if apart := [term for term, gap in gaps.items() if gap >= _APART]:
        yield f" differ on {listing(apart, most=_MOST_NAMED)}, by up to {max(gaps.values()):.1f} standard errors."
        yield (
            "Where the data allow a probability near 0 or 1, the likelihood of its log odds levels off on that side. "
            "The Wald interval ignores this; the posterior follows it, as far as the prior allows."
        )
    else:
        yield " lie within a quarter of a standard error of each other." if gaps else " cannot be compared."
    if lacking := [row.term for row in rows if not row.sd]:
        yield f"The likelihood has no maximum in {listing(lacking, most=_MOST_NAMED)}, so there the prior sets a bound."


def _cancels(pair: _Pair) -> bool:
    """Fits may agree only because the prior undoes the likelihood's skew."""
    split = pair.gap.estimate
    lesser = min(abs(split.prior or 0), abs(split.shape or 0))
    return pair.gap.verdict == "agree" and lesser >= _NOTABLE * (pair.base.sd or 0)


def _verdicts(subject: Subject, pairs: list[_Pair]) -> Iterator[Paragraph]:
    """One paragraph for the fits that agree with a reference on every coefficient, and one for each other fit."""
    for reference in subject.fits:
        own = {fit.label: [p for p in pairs if p.fit is fit and p.reference is reference] for fit in subject.fits}
        alike = [label for label, found in own.items() if _agree_throughout(subject, found)]
        if alike:
            part = " of the count part" if subject.design.outline.has("two parts") else ""
            yield Paragraph(line(subject.tag(reference), f" agrees with {listing(alike)} on every coefficient{part}."))
        for label, found in own.items():
            if found and label not in alike:
                text = " ".join(_account(subject, found))
                yield Paragraph(line(subject.tag(reference), " and ", subject.tag(found[0].fit), " " + text))


def _agree_throughout(subject: Subject, pairs: list[_Pair]) -> bool:
    if len(pairs) < len(subject.coefficients):
        return False
    return all(pair.gap.verdict == "agree" and not (_cancels(pair) or pair.on_the_edge) for pair in pairs)


def _account(subject: Subject, pairs: list[_Pair]) -> Iterator[str]:
    """What follows the names of two fits."""
    clauses = [
        f"{verdict} on {listing(terms, most=_MOST_NAMED)}"
        for verdict in ("agree", "differ slightly", "differ")
        if (terms := [pair.base.label for pair in pairs if pair.gap.verdict == verdict])
    ]
    yield f"{'; they '.join(clauses)}."
    if borderline := [pair.base.label for pair in pairs if pair.on_the_edge]:
        yield f"Yet for {listing(borderline, most=_MOST_NAMED)} one interval just excludes zero and the other does not."
    compared = {pair.base.key for pair in pairs}
    if lacking := [quantity(key) for key in subject.coefficients if key not in compared]:
        yield f"They cannot be compared on {listing(lacking, most=_MOST_NAMED)}, for want of an estimate or interval."
    widest = max(pairs, key=lambda pair: pair.gap.size)
    if widest.gap.verdict != "agree":
        yield _reason(subject, widest)
    if cancelled := [pair.base.label for pair in pairs if _cancels(pair)]:
        yield f"On {listing(cancelled, most=_MOST_NAMED)} the prior's pull and the likelihood's shape cancel."


def _reason(subject: Subject, pair: _Pair) -> str:
    gap, name, term = pair.gap, pair.fit.label, pair.base.label
    if subject.analysis.impute:
        if gap.cause == "monte_carlo":
            return f"The gap on {term} is within Monte Carlo error; more imputations would settle it."
        return f"The gap on {term} is not split into causes, as both results are pooled."
    if gap.cause is None:
        return f"The gap on {term} cannot be split, as the posterior under a flat prior is improper or out of reach."
    if gap.cause == "monte_carlo":
        return f"The gap on {term} is within Monte Carlo error; a larger ess would settle it."
    if gap.cause == "prior" and gap.about == "estimate":
        return _pull(subject, pair)
    cause = {
        "prior": "its prior",
        "shape": _shape(subject, pair.reference),
        "error_model": f"the error model: {name} {_assumption(subject, pair.reference)}",
    }[gap.cause]
    if gap.about == "estimate":
        return f"The gap between {name} and {pair.reference.label} on {term} comes mainly from {cause}."
    width = (pair.base.upper or 0) - (pair.base.lower or 0)
    error = 0.0 if gap.width.monte_carlo is not None else gap.width.mcse
    change = digits.number(100 * abs(gap.width.systematic) / width, 0, 100 * error / width)
    how = "wider" if gap.width.systematic > 0 else "narrower"
    return f"The interval for {term} is {change}% {how} by {name} than by {pair.reference.label}, mainly from {cause}."


def _pull(subject: Subject, pair: _Pair) -> str:
    split, place = pair.gap.estimate, subject.place(pair.base)
    flat = (pair.base.estimate or 0) + (split.shape or 0)
    start = digits.number(flat, place, split.mcse_shape)
    end = digits.number(flat + (split.prior or 0), place, split.mcse if split.monte_carlo is None else 0.0)
    if not subject.design.outline.least_squares:
        start += " (under a flat one)"
    text = f"The prior of {pair.fit.label} moves {pair.base.label} from {start} to {end}"
    if twins := [other.fit.label for other in _pairs(subject) if _is_unmoved_twin(other, pair)]:
        text += f"; the same numbers barely move {twins[0]}, whose prior variance is scaled by σ²"
    return text + "."


def _is_unmoved_twin(other: _Pair, pair: _Pair) -> bool:
    """A conjugate prior with the same numbers, and under a tenth of the pull."""
    one, two = pair.fit.prior, other.fit.prior
    if one is None or two is None or other.gap.index != pair.gap.index or other.gap.estimate.prior is None:
        return False
    same = (one.means, one.sds) == (two.means, two.sds) and two.scaled_by_sigma and not one.scaled_by_sigma
    return same and abs(other.gap.estimate.prior) < 0.1 * min(abs(pair.gap.estimate.prior or 0), pair.base.sd or 0)


def _shape(subject: Subject, reference: Fit) -> str:
    if subject.design.outline.has("normal errors"):
        what = "autocorrelation" if subject.design.ar else "variances"
        return f"averaging over the {what}, which {reference.label} estimates once"
    if subject.design.groupings:
        return population.why_they_differ(subject, reference)
    causes = ["the likelihood's departure from normality", subject.analysis.method(reference.label).departure]
    return listing(filter(None, causes))


def _assumption(subject: Subject, reference: Fit) -> str:
    is_clustered = assumptions.of(subject, reference).clusters
    return "takes the rows as independent" if is_clustered else "trusts the model's variance"


def _splits(subject: Subject, pairs: list[_Pair]) -> Block:
    pairs, cut = largest(pairs, lambda pair: pair.gap.size, _MOST_SPLITS)
    splits = [split for pair in pairs for split in (pair.gap.estimate, pair.gap.width)]
    caption = (
        "Where each gap comes from: the Bayesian number less the frequentist one. Prior is the step from a flat prior "
        "to the fit's own. Shape is the step from classical errors to a flat-prior posterior, which is zero for a "
        "normal likelihood. Error model is the step from robust errors to classical ones."
    )
    if subject.design.groupings:
        caption += " The group SDs keep their prior throughout, so its pull counts as shape."
    if any(split.monte_carlo is None for split in splits):
        caption += " Where Monte Carlo error has a ±, only its likely size is known, and the other parts include it."
    if any(split.prior is None for split in splits):
        caption += " A dash marks a step that needs a flat-prior posterior, which is improper or out of reach."
    groups = []
    for pair in pairs:
        place = subject.place(pair.base)
        labels = Cell(pair.base.label, rows=2), Cell(f"{pair.fit.label} − {pair.reference.label}", rows=2)
        groups.append([labels + _cells("estimate", pair.gap.estimate, place), _cells("width", pair.gap.width, place)])
    names = ("Term", "Fits", "Of the", "Gap", "Prior", "Shape", "Error model", "Monte Carlo")
    return table(line(caption + cut), headings(*names, text_columns=3), groups, wrapping=(0, 1))


def _cells(name: str, split: Split, place: int | None) -> Row:
    exact = split.monte_carlo is not None
    likely = "±" + digits.number(split.mcse, digits.place_of(split.mcse, 1))
    noise = signed(split.monte_carlo, place) if exact else likely
    return (
        Cell(name, muted=True),
        numeric(signed(split.total, place, 0.0 if exact else split.mcse)),
        numeric(signed(split.prior, place, split.mcse_prior)),
        numeric(signed(split.shape, place, split.mcse_shape)),
        numeric(signed(split.error_model, place)),
        numeric(noise),
    )
