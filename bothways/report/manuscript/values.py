"""Estimates, statistics and counts as a paper prints them, rounded as the report's sentences are."""

import re

from bothways.report import digits
from bothways.report.subject import Subject
from bothways.results import Estimate, Fit

_PLACES = {
    **dict.fromkeys(
        ("r_squared", "within_r_squared", "pseudo_r_squared", "adjusted_r_squared", "correlation", "concordance"), -4
    ),
    **dict.fromkeys(("log_likelihood", "aic", "reml_criterion", "dispersion"), -2),
    **dict.fromkeys(("log_partial_likelihood", "partial_aic", "likelihood_ratio"), -2),
    **dict.fromkeys(("elpd_loo", "elpd_loo_se", "p_loo"), -1),
}
_P_VALUE = re.compile(r"(\w+_)?p_value(\(.*)?", re.DOTALL)
BELOW = "\n"
"""Parts an estimate from the standard error that goes below it."""
_SUREST = 0.999  # no number of draws shows a probability of 1


def rounded(e: Estimate) -> digits.Interval:
    if e.lower is None and e.upper is None:
        estimate = digits.number(e.estimate, digits.place_of(e.estimate))
        return digits.Interval(estimate, digits.ABSENT, digits.ABSENT)
    is_ratio = e.role == "derived" and e.sd is None and (e.lower or 0) > 0  # an exponential has no sd
    return digits.interval(e.estimate, e.lower, e.upper, ratio=is_ratio)


def with_interval(e: Estimate, text: digits.Interval | None = None) -> str:
    """Such as "2.90 (1.35 to 6.22)". Empty if there is neither."""
    text = text or rounded(e)
    if e.lower is None and e.upper is None:
        return "" if e.estimate is None else text.estimate
    return f"{text.estimate} ({text.lower} to {text.upper})"


def over_error(e: Estimate, marks: str = "") -> str:
    """Such as "−0.656" over "(0.292)", both to the third digit of the standard error."""
    estimate = digits.number(e.estimate, digits.place_of(e.sd or e.estimate)) + marks
    if e.sd is None:
        return estimate
    return f"{estimate}{BELOW}({digits.number(e.sd, digits.place_of(e.sd))})"


def statistic(subject: Subject, fit: Fit, name: str) -> str:
    """Empty if the fit has none."""
    value = fit.statistics.get(name)
    if value is None:
        return ""
    if _P_VALUE.fullmatch(name):
        return digits.p_value(value, 1 - subject.level)
    if name.startswith("probability"):
        if value > _SUREST:
            return f">{_SUREST}"
        return digits.p_value(value, subject.level, (1 + subject.level) / 2, (1 - subject.level) / 2)
    if name in _PLACES:
        return digits.number(value, _PLACES[name], fit.statistic_errors.get(name))
    if float(value).is_integer():
        return digits.number(value, 0)
    return digits.number(value, mcse=fit.statistic_errors.get(name))


def count(value: float) -> str:
    """Frequencies and successes need not be whole."""
    return f"{value:,.2f}".removesuffix(".00")


def events(subject: Subject) -> dict[str, float]:
    """How many there are in each class, by its name. An event's name is empty."""
    design = subject.design
    return dict(zip(design.response.classes or ("",), design.profile.outcomes, strict=False))
