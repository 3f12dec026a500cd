"""Fits, columns, comparisons and numbers, as a sentence has them."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import pairwise

from bothways.config.options import HETEROSKEDASTIC, Cluster
from bothways.design.coding import INTERCEPT
from bothways.errors import listing
from bothways.model.visit_terms import sd_terms
from bothways.report import digits
from bothways.report.labels import singular
from bothways.report.subject import Subject
from bothways.report.view import Line, Span, line
from bothways.results import Fit
from bothways.results.explanation import Answer, Comparison, Setting

PRIORS = {
    "flat": "a flat prior",
    "auto": "the default prior",
    "given": "the stated prior",
    "partly given": "the stated prior",
    "horseshoe": "the horseshoe prior",
}
_PARAMETERS = {
    "sigma": "Residual SD",
    "theta": "Dispersion θ (less is more variable)",
    "nu": "Degrees of freedom ν",
    "phi": "Precision φ",
    "shape": "Shape",
    "scale": "Weibull scale (1/shape)",
    "lambda": "Penalty λ",
}
_GROUP_TERM = re.compile(r"(sd|cor|icc)\((?:(.*)\|)?(.*)\)")
PRESENT_ABSENT = (("yes", "no"), ("true", "false"))
_NUMERAL = re.compile(r"[-−]?[\d.,]+( to [-−]?[\d.,]+)?")
_LONG_DECIMAL = re.compile(r"-?\d+\.\d{5,}")
_SUREST = 0.999


def fit_titles(subject: Subject) -> dict[str, tuple[str, str]]:
    """By label, each fit's method and what tells it from the others by that method."""
    methods = Counter(fit.method for fit in subject.fits)
    lone_posterior = sum(fit.interval == "credible" for fit in subject.fits) == 1
    titles = {}
    for fit in subject.fits:
        method = subject.methods[fit.label].title
        if lone_posterior and fit.interval == "credible" and not subject.methods[fit.label].resamples:
            method = "Bayesian"
        titles[fit.label] = method, _qualifier(subject, fit, has_twin=methods[fit.method] > 1)
    repeats = Counter(titles.values())
    return {label: own if repeats[own] == 1 else (own[0], f"“{label}”") for label, own in titles.items()}


def clusters(subject: Subject, choice: Cluster) -> str:
    return listing(label(subject, name) for name in choice.columns)


def _qualifier(subject: Subject, fit: Fit, has_twin: bool) -> str:
    errors = subject.analysis.fits[fit.label].se
    if subject.methods[fit.label].resamples:
        if isinstance(errors, Cluster):
            return f"clustered by {clusters(subject, errors)}"
        return "with weights on rows" if has_twin else ""
    if isinstance(errors, Cluster):
        return f"with errors clustered by {clusters(subject, errors)}"
    if errors in HETEROSKEDASTIC:
        return "with robust errors"
    if has_twin and fit.prior and fit.prior.kind in PRIORS:
        return f"with {PRIORS[fit.prior.kind]}"
    return ""


def fit_name(subject: Subject, fit: Fit) -> str:
    """Such as "the Gibbs fit with a flat prior"."""
    method, qualifier = fit_titles(subject)[fit.label]
    return f"the {method} fit {qualifier}".rstrip()


def fit_names(subject: Subject, fits: list[Fit]) -> str:
    titles = [fit_titles(subject)[fit.label] for fit in fits]
    if len(fits) > 1 and not any(qualifier for _, qualifier in titles):
        return f"the {listing((method for method, _ in titles), most=6)} fits"
    return listing((fit_name(subject, fit) for fit in fits), most=6)


def fit_heading(subject: Subject, fit: Fit) -> str:
    """For a column or a legend, such as "Gibbs, flat prior". A fit that failed says so wherever its numbers are."""
    method, qualifier = fit_titles(subject)[fit.label]
    text = capitalised(" ".join(method.rsplit("-", 1)))
    if qualifier:
        text += ", " + re.sub("^with (a |the )?", "", qualifier)
    return f"{text} (not converged)" if fit.status == "not_converged" else text


def legend(subject: Subject, fits: Iterable[Fit]) -> Line:
    return line(*(Span(fit_heading(subject, fit), "fit", subject.colours[fit.label]) for fit in fits))


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def label(subject: Subject, column: str) -> str:
    """Inside a sentence. A label loses its capital unless it looks like a name, or the description keeps it."""
    text = subject.label(column)
    first, *rest = text.split() or [""]
    is_name = not first[1:].islower() or (bool(rest) and rest[0].istitle())
    is_as_typed = text == column or any(text == own.name for own in subject.design.profile.columns)
    if is_as_typed or is_name or _is_proper_noun(first, subject.analysis.description):
        return text
    return text[0].lower() + text[1:]


def _is_proper_noun(word: str, description: str) -> bool:
    """As in "the Apgar score". A word inside a longer name, as in "the Beck Depression Inventory", may be common."""
    before = r"(\b[a-z]\w*|,|(^|[.!?]\s+)\w+)"  # a word without a capital, or one that opens a sentence
    return bool(re.search(rf"{before} {re.escape(word)}\b(?! [A-Z])", description))


def grouping(subject: Subject, name: str) -> str:
    """Of nested groups, each combination."""
    return " × ".join(label(subject, column) for column in name.split(":"))


def variation(subject: Subject, term: str) -> str:
    """A parameter beside the coefficients. Empty if it has no name but its own."""
    if lag := re.fullmatch(r"ar\[?(\d+)]?", term):
        return f"Autoregression at lag {lag[1]}"
    for low, high in pairwise(subject.design.response.classes):
        if term == f"threshold[{low}|{high}]":
            return f"Threshold {low} | {high}"
    if visit := dict(zip(sd_terms(subject.design.visits), subject.design.visits, strict=True)).get(term):
        return f"Residual SD {_at(subject, subject.analysis.time_column or 'time', visit)}"
    found = _GROUP_TERM.fullmatch(term)
    if found is None:
        return _PARAMETERS.get(term, "")
    kind, effects, group = found[1], found[2], grouping(subject, found[3])
    if kind == "icc":
        scale = " (latent scale)" if subject.design.has_two_means else ""
        return f"Intraclass correlation{scale}, {group}"
    names = [
        "intercepts" if own.strip() == INTERCEPT else f"slopes of {label(subject, own.strip())}"
        for own in effects.split(",")
    ]
    return f"{'SD' if kind == 'sd' else 'Correlation'} of {listing(names)}, by {group}"


def response(subject: Subject) -> str:
    return label(subject, subject.design.response.label)


def outcome(subject: Subject, name: str) -> str:
    """A class of the response, such as "satisfaction Low". An expression without a label is no name for it."""
    text = response(subject)
    return f"outcome {name}" if "(" in text else f"{text} {name}"


def value(subject: Subject, column: str, text: str) -> str:
    """A level or a value, with its unit if it is a number."""
    if _LONG_DECIMAL.fullmatch(text):
        text = digits.number(float(text), min(digits.place_of(float(text), 4) or 0, -2))
    unit = subject.unit(column)
    if text == "1" and unit != "%":
        unit = singular(unit)
    return f"{text} {unit}".rstrip() if _NUMERAL.fullmatch(text) else text


def setting(subject: Subject, within: Setting) -> str:
    """Such as "at dose 2 mg", "with smoking" or "for Placebo"."""
    return " and ".join(_at(subject, column, text) for column, text in within)


def _at(subject: Subject, column: str, text: str) -> str:
    name = label(subject, column)
    for present, absent in PRESENT_ABSENT:
        if text.lower() in (present, absent):
            return f"with {name}" if text.lower() == present else f"without {name}"
    if _NUMERAL.fullmatch(text):
        return f"at {name} {value(subject, column, text)}"
    where = "at" if subject.design.visits and column == subject.analysis.time_column else "for"
    return f"{where} {name} {text}" if len(text) == 1 else f"{where} {text}"


def at_level(subject: Subject, column: str, text: str) -> str:
    """Where the sentence has named the column already."""
    if not _NUMERAL.fullmatch(text):
        return f"for {text}"
    return f"at {value(subject, column, text)}" if subject.unit(column) else _at(subject, column, text)


def is_presence(comparison: Comparison) -> bool:
    """Whether it sets yes against no, so that the column's label says it all."""
    return (comparison.level.lower(), comparison.baseline.lower()) in PRESENT_ABSENT


def step(subject: Subject, answer: Answer, comparison: Comparison) -> str:
    """Of a slope, such as "per mph"."""
    column = answer.column
    if answer.doubling and not comparison.within:
        return "per doubling"
    if any(own.name == column and own.kind == "date" for own in subject.design.profile.columns):
        return "per day"
    return f"per {singular(subject.unit(column)) or 'unit'}"


def against(subject: Subject, answer: Answer, comparison: Comparison) -> str:
    """Such as "per mph" or "Black against White"."""
    if not comparison.level:
        return step(subject, answer, comparison)
    return f"{comparison.level} against {value(subject, answer.column, comparison.baseline)}"


def than(subject: Subject, answer: Answer, comparison: Comparison) -> str:
    """Follows "higher by 3 kg"."""
    column = answer.column
    if not comparison.level:
        return f"{step(subject, answer, comparison)} of {label(subject, column)}"
    if is_presence(comparison):
        return f"with {label(subject, column)} than without"
    if _NUMERAL.fullmatch(comparison.level) and _NUMERAL.fullmatch(comparison.baseline):
        return f"{_at(subject, column, comparison.level)} than {at_level(subject, column, comparison.baseline)}"
    return f"{_at(subject, column, comparison.level)} than {_at(subject, column, comparison.baseline)}"


def p_equals(subject: Subject, p_value: float) -> str:
    text = digits.p_value(p_value, 1 - subject.level)
    return f"p < {text[1:]}" if text.startswith("<") else f"p = {text}"


def chance(probability: float, level: float) -> str:
    """Never 100%, which no number of draws can show."""
    if probability > _SUREST:
        return f"over {digits.percent(_SUREST)}"
    place = -1 if probability > 0.99 else 0
    return digits.number(100 * probability, place, thresholds=[100 * level, 50 * (1 + level), 100]) + "%"
