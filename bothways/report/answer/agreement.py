"""Whether the fits agree on an effect, and why not. Only numbers that both fits have are compared."""

from collections.abc import Iterator, Sequence
from enum import IntEnum

from bothways.errors import listing
from bothways.report import assumptions, population
from bothways.report.answer import words
from bothways.report.answer.question import Number, Question
from bothways.report.subject import side
from bothways.results import Fit
from bothways.results.explanation import Answer, Comparison

_CLOSE = 0.25  # in standard errors, and as a share of the interval's width


class _Verdict(IntEnum):
    """From the mildest. A pair of fits gets the gravest of its comparisons."""

    AGREE = 0
    NOT_COMPARED = 1
    ON_THE_EDGE = 2
    DIFFER = 3
    OPPOSED = 4


def verb(question: Question, first: Fit, second: Fit, comparisons: Sequence[Comparison]) -> str:
    """What comes between the second fit's name and its numbers."""
    is_like = _assume_alike(question, first, second)
    return {
        _Verdict.AGREE: "agrees:" if is_like else "is close, on other assumptions:",
        _Verdict.NOT_COMPARED: "gives",
        _Verdict.ON_THE_EDGE: "is close:",
        _Verdict.DIFFER: "differs:",
        _Verdict.OPPOSED: "points the other way:",
    }[_verdict(question, first, second, comparisons)]


def _assume_alike(question: Question, first: Fit, second: Fit) -> bool:
    return assumptions.of(question.subject, first) == assumptions.of(question.subject, second)


def agree(question: Question, first: Fit, second: Fit, comparisons: Sequence[Comparison]) -> bool:
    return _verdict(question, first, second, comparisons) == _Verdict.AGREE


def sentences(question: Question, answer: Answer, leaders: list[Fit], comparisons: list[Comparison]) -> Iterator[str]:
    """Why the two leading fits differ, and how the others compare with the first."""
    subject, first = question.subject, leaders[0]
    verdicts = {fit.label: _verdict(question, first, fit, comparisons) for fit in question.speakers if fit is not first}
    for fit in leaders[1:]:
        if verdicts[fit.label] == _Verdict.ON_THE_EDGE:
            yield f"One interval just excludes {question.number(fit, comparisons[0]).null}, and the other does not."
        if verdicts[fit.label] >= _Verdict.DIFFER:
            yield from _cause(question, answer, first, fit, is_leader=True)
    others = [fit for fit in question.speakers if all(fit is not leader for leader in leaders)]
    alike = [fit for fit in others if verdicts[fit.label] == _Verdict.AGREE]
    unlike = [fit for fit in alike if not _assume_alike(question, first, fit)]
    alike = [fit for fit in alike if fit not in unlike]
    if unlike and question.is_focused:
        names = words.capitalised(words.fit_names(subject, unlike))
        yield f"{names} {'is' if len(unlike) == 1 else 'are'} close, on other assumptions."
    if alike and question.is_focused:
        yield _alike(question, leaders, alike, verdicts, is_all=len(alike) + len(leaders) == len(subject.fits))
    for fit in (fit for fit in others if verdicts[fit.label] != _Verdict.AGREE):
        if fit.interval or question.is_focused:
            yield from _apart(question, answer, first, fit, comparisons)


def _alike(
    question: Question, leaders: list[Fit], alike: list[Fit], verdicts: dict[str, _Verdict], is_all: bool
) -> str:
    subject = question.subject
    names = words.fit_names(subject, alike)
    if is_all and len(alike) > 1:
        names = "the other fits"
    if len(leaders) > 1 and verdicts[leaders[1].label] == _Verdict.AGREE:
        return f"{words.capitalised(names)} {'agrees' if len(alike) == 1 else 'agree'} too."
    agrees = "agrees" if len(alike) == 1 else "agree"
    return f"{words.capitalised(names)} {agrees} with {words.fit_name(subject, leaders[0])}."


def _apart(question: Question, answer: Answer, first: Fit, fit: Fit, comparisons: list[Comparison]) -> Iterator[str]:
    name = words.capitalised(words.fit_name(question.subject, fit))
    numbers = [question.number(fit, comparison) for comparison in comparisons]
    verdict = _verdict(question, first, fit, comparisons)
    if not any(number.exists for number in numbers):
        yield f"{name} gives no estimate."
    elif len(numbers) > 1:
        if verdict >= _Verdict.ON_THE_EDGE:
            yield f"{name} does not agree throughout; see the table."
    elif not numbers[0].has_interval:
        yield f"{name} gives {numbers[0].text.estimate}, with no interval."
    else:
        text = numbers[0].text
        ends = f"{text.lower} to {text.upper}"
        size = ends if numbers[0].row.estimate is None else f"{text.estimate} ({ends})"
        yield f"{name} {verb(question, first, fit, comparisons)} {size}."
    if verdict >= _Verdict.DIFFER:
        yield from _cause(question, answer, first, fit)


def _verdict(question: Question, first: Fit, second: Fit, comparisons: Sequence[Comparison]) -> _Verdict:
    return max(_judged(question.number(first, own), question.number(second, own)) for own in comparisons)


def _judged(first: Number, second: Number) -> _Verdict:
    one, two = first.tested, second.tested
    if one.lower is None or one.upper is None or two.lower is None or two.upper is None:
        return _Verdict.NOT_COMPARED
    if side(one) * side(two) < 0:
        return _Verdict.OPPOSED
    if one.estimate is None or two.estimate is None or not one.sd:
        return _Verdict.NOT_COMPARED
    width = one.upper - one.lower
    if abs(two.estimate - one.estimate) >= _CLOSE * one.sd or abs(two.upper - two.lower - width) >= _CLOSE * width:
        return _Verdict.DIFFER
    return _Verdict.AGREE if side(one) == side(two) else _Verdict.ON_THE_EDGE


def _cause(question: Question, answer: Answer, first: Fit, second: Fit, is_leader: bool = False) -> Iterator[str]:
    """That of the largest gap among the predictor's coefficients, if it is known."""
    if second.bootstrap:
        if not _assume_alike(question, first, second):
            yield f"It assumes {assumptions.in_words(question.subject, second)}."
        elif not second.pooling:
            yield "Both assume the same, but the bootstrap follows any skew, and has its own rule for small samples."
        return
    own = question.coefficients_of([answer.column])
    every = second.explanation.gaps if second.explanation else ()
    gaps = [gap for gap in every if gap.reference == first.label and gap.index in own]
    cause = max(gaps, key=lambda gap: gap.size).cause if gaps else None
    if cause is None or (cause == "error_model" and is_leader):  # the answer has said so already
        return
    reasons = {
        "prior": "its prior",
        "shape": _shape(question, first),
        "error_model": "its trust in the model's errors, which robust errors do without",
        "monte_carlo": "Monte Carlo error",
    }
    yield f"The gap comes mainly from {reasons[cause]}."


def _shape(question: Question, reference: Fit) -> str:
    design = question.subject.design
    if design.outline.has("normal errors"):
        return f"its allowance for uncertainty in the {'autocorrelation' if design.ar else 'variances'}"
    if design.groupings:
        return population.why_they_differ(question.subject, reference)
    departure = question.subject.analysis.method(reference.label).departure
    return listing(filter(None, ["the skew of the likelihood", departure]))
