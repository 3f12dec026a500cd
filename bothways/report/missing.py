"""What the text says of an analysis with `impute`, and of one that might do with it."""

import math
from collections.abc import Iterable, Iterator

import yaml
from pydantic import ValidationError

from bothways import limits
from bothways.config.schema import Analysis
from bothways.errors import counted, listing
from bothways.formula.terms import parse_formula
from bothways.report.answer import words
from bothways.report.references import cite
from bothways.report.subject import Subject
from bothways.report.view import Paragraph, Span, code, line
from bothways.results import Estimate, Pooling

_MANY_DROPPED = 0.1  # of the rows
_NOISE = 0.05  # the Monte Carlo error of a standard error, as a share of it


def pooling_of(subject: Subject) -> Pooling | None:
    return subject.fits[0].pooling


def columns_named(subject: Subject, names: Iterable[str]) -> str:
    return listing((words.label(subject, name) for name in names), most=None)


def incomplete_rows(subject: Subject) -> int:
    missingness = subject.design.profile.missingness
    return subject.design.rows - missingness.complete if missingness else 0


def imputed_responses(subject: Subject) -> int:
    """How many rows lack the response. Counts of outcomes leave them out."""
    missingness = subject.design.profile.missingness
    if missingness is None:
        return 0
    names = parse_formula(subject.analysis.formula).children[0].columns
    return sum(column.missing for column in missingness.columns if column.name in names)


def in_brief(subject: Subject) -> Iterator[str]:
    """For the first page."""
    missingness, pooling = subject.design.profile.missingness, pooling_of(subject)
    if missingness is None or pooling is None:
        return
    count = incomplete_rows(subject)
    if not count:
        yield "No value of the model's columns had to be imputed."
        return
    share = count / subject.design.rows
    percent = f" ({share:.0%})" if 0.01 <= share <= 0.99 else ""
    responses = imputed_responses(subject)
    which = f", and in {responses:,} the outcome" if responses else ""
    yield (
        f"In {count:,} of the {subject.design.rows:,}{percent} some value is missing{which}. Missing values were "
        f"imputed {pooling.imputations} times, and all results are pooled."
    )


def assumption(subject: Subject) -> Iterator[str]:
    if incomplete_rows(subject):
        yield (
            "Imputation assumes that values are missing at random: given what was observed, whether a value is "
            "missing does not depend on the value itself. The data cannot test this."
        )


def pooled(subject: Subject) -> str:
    """For a caption, with a leading space."""
    pooling = pooling_of(subject)
    return f" Results are pooled over {pooling.imputations} imputations." if pooling else ""


def table_notes(subject: Subject) -> Iterator[str]:
    """For the foot of a journal's table."""
    if pooling := pooling_of(subject):
        text = f"{subject.heading}: pooled over {pooling.imputations} imputations, taking values as missing at random."
        if imputed_responses(subject) and subject.design.profile.outcomes:
            text += " Only observed outcomes are counted."
        yield text


def first_only(subject: Subject, what: str) -> Iterator[Paragraph]:
    if pooling := pooling_of(subject):
        text = f"{what} use the first of the {pooling.imputations} completed data sets, imputed values included."
        yield Paragraph(line(text))


def methods(subject: Subject) -> Iterator[str]:
    missingness, pooling = subject.design.profile.missingness, pooling_of(subject)
    if missingness is None or pooling is None:
        return
    ways: dict[str, list[str]] = {}
    for column in missingness.columns:
        ways.setdefault(column.method, []).append(f"{words.label(subject, column.name)} ({column.missing:,} missing)")
    if ways:
        how = "; ".join(f"{listing(names, most=None)} by {method}" for method, names in ways.items())
        yield (
            f"Of the {subject.design.rows:,} rows, {incomplete_rows(subject):,} were incomplete. Assuming that values "
            f"were missing at random, we imputed them {pooling.imputations} times by chained equations {cite('mice')}, "
            f"with {missingness.sweeps} sweeps each: {how}."
        )
    if subject.analysis.impute and subject.analysis.impute.using:
        yield f"The imputations also drew on {columns_named(subject, subject.analysis.impute.using)}."
    intervals = {fit.interval for fit in subject.fits}
    if "confidence" in intervals:
        yield (
            "Frequentist estimates were pooled by Rubin's rules, with t intervals on small-sample degrees of freedom "
            f"{cite('barnard_rubin')}, and joint tests by the D1 statistic {cite('d1')}."
        )
    if "credible" in intervals:
        yield (
            "Posterior draws were mixed over the imputations, with intervals widened for their finite number; "
            "convergence was judged within each."
        )
    yield "Model checks and prior sensitivity used the first completed data set."


def more_imputations(subject: Subject, rows: Iterable[Estimate]) -> Iterator[Paragraph]:
    """By von Hippel's (2020) rule. The number advised allows for the fraction's own error."""
    pooling = pooling_of(subject)
    fraction = max((row.fmi for row in rows if row.fmi), default=0.0)
    if pooling is None or _needed(fraction) <= pooling.imputations:
        return
    error = fraction * (1 - fraction) * math.sqrt(2 / pooling.imputations)
    advised = 10 * math.ceil(_needed(min(fraction + 2 * error, 1.0)) / 10)
    lead = f" Up to {fraction:.0%} of the information is missing, so others would give a noticeably different interval."
    advice = setting(subject, datasets=min(advised, limits.IMPUTATIONS))
    yield Paragraph(line(Span("Too few imputations.", "strong"), f"{lead} Try ", code(advice), "."), "warning")


def setting(subject: Subject, **changes: int) -> str:
    """The key `impute` as it would be written, with what the user has set and these changes."""
    assert subject.analysis.impute is not None
    keys = subject.analysis.impute.model_dump(exclude_defaults=True) | changes
    value = keys["datasets"] if list(keys) == ["datasets"] else keys
    text = yaml.safe_dump([value], default_flow_style=True, allow_unicode=True, width=math.inf)
    return f"impute: {text.strip()[1:-1]}"


def _needed(fraction: float) -> float:
    return 1 + (fraction / _NOISE) ** 2 / 2


def suggestion(subject: Subject) -> Iterator[Paragraph]:
    """Where many rows are lost for want of a predictor. Imputing a response alone would add nothing."""
    analysis, design = subject.analysis, subject.design
    dropped = design.profile.left_out.get("missing", 0)
    predictors = {name for variable in design.coding.variables for name in variable.sources}
    lacking = max((column.missing for column in design.profile.columns if column.name in predictors), default=0)
    if analysis.impute or lacking < _MANY_DROPPED * (design.rows + dropped) / 2:
        return
    if dropped < _MANY_DROPPED * (design.rows + dropped) or not _takes_imputation(analysis):
        return
    text = (
        f" Leaving out {counted(dropped, 'incomplete row')} ({dropped / (design.rows + dropped):.0%}) costs precision, "
        "and biases the result if whether a row is complete depends on its response. To keep them, add "
    )
    yield Paragraph(line(Span("Missing values.", "strong"), text, code("impute: 20"), "."), "warning")


def _takes_imputation(analysis: Analysis) -> bool:
    try:
        Analysis.model_validate(analysis.model_dump(exclude_none=True) | {"impute": 20})
    except ValidationError:
        return False
    return True
