"""The tests of whole terms that bear on an answer."""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

from bothways import limits
from bothways.errors import listing
from bothways.report.answer import words
from bothways.report.answer.question import Question, averages, by_level
from bothways.report.parts import anova
from bothways.results import Fit
from bothways.results.explanation import Answer


class _Test(NamedTuple):
    text: str
    p_value: float


def effect_name(question: Question, answer: Answer) -> str:
    if any(comparison.ratio for comparison in answer.comparisons):
        return question.ratio_name
    return "slope" if answer.kind == "slope" else "difference"


def overall(question: Question, answer: Answer, fit: Fit) -> Iterator[str]:
    """Of all of a factor's levels, or of all classes, at once. Without an intercept it would test another thing."""
    terms = _terms(question, {answer.column})
    is_plain = len(terms) == 1 and not answer.modifiers and question.subject.design.coding.intercept
    if is_plain and (test := _test(question, fit, terms[0])):
        yield f"The overall test of {words.label(question.subject, answer.column)} gives {test.text}."


def variation(question: Question, answer: Answer, columns: tuple[str, ...], fit: Fit) -> Iterator[str]:
    """Whether an effect varies with these columns, which for a curve are its own."""
    subject, name = question.subject, effect_name(question, answer)
    terms = _terms(question, {answer.column, *columns})
    # Of several terms, such as x and x^2, the test of one says nothing of the whole.
    test = _test(question, fit, terms[0]) if len(terms) == 1 else None
    if columns == (answer.column,):
        tested = f" (test of any association: {test.text})" if test and not answer.modifiers else ""
        yield f"The model fits a curve{tested}."
        return
    others = listing(words.label(subject, column) for column in columns)
    if len(columns) > 1:
        others = f"the combination of {others}"
    allowed = f"The model lets the {name} vary with {others}"
    if test is None:
        yield f"{allowed}."
    elif question.needs_correction(fit) or not _tests_this_scale(question):
        yield f"{allowed} (test of interaction: {test.text})."
    elif test.p_value < 1 - subject.level:
        yield f"The {name} varied with {others} (test of interaction: {test.text})."
    else:
        yield f"There was no clear sign that the {name} varies with {others} (test of interaction: {test.text})."


def beyond_levels(question: Question, answer: Answer, fit: Fit) -> Iterator[str]:
    """What the effects by level do not show: a three-way interaction, and one with a factor of many levels."""
    subject = question.subject
    for pair in list(combinations(answer.modifiers, 2))[:1]:
        if _terms(question, {answer.column, *pair}):
            yield from variation(question, answer, pair, fit)
    variables = zip(subject.design.coding.variables, question.variable_columns, strict=True)
    crowded = {name for variable, own in variables if len(variable.levels) > limits.EFFECT_LEVELS for name in own}
    for column in [column for column in answer.modifiers if column in crowded][:1]:
        yield from variation(question, answer, (column,), fit)
        yield f"It is not given for each {words.label(subject, column)}, as there are over {limits.EFFECT_LEVELS}."


def in_brief(question: Question, answer: Answer) -> str:
    """A clause on whether the effect varies, which an average alone would hide."""
    subject, name = question.subject, effect_name(question, answer)
    leaders = question.leaders(averages(answer))
    if not answer.modifiers or not leaders:
        return "the model fits a curve" if by_level(answer) else ""
    fit, varying, is_settled = leaders[0], [], _tests_this_scale(question)
    for column in answer.modifiers:
        terms = _terms(question, {answer.column, column})
        test = _test(question, fit, terms[0]) if len(terms) == 1 else None
        if test is None:
            is_settled = False
        elif test.p_value < 1 - subject.level:
            varying.append(words.label(subject, column))
    others = listing((words.label(subject, column) for column in answer.modifiers), most=3)
    if not is_settled or question.needs_correction(fit) or (not varying and len(answer.modifiers) > 1):
        return f"the {name} may vary with {others}"
    if varying:
        return f"the {name} varied with {listing(varying, most=3)}"
    return f"the {name} did not clearly vary with {others}"


def _tests_this_scale(question: Question) -> bool:
    """A test is of the linear predictor, which under a probit link is not the scale of the effects."""
    outline = question.subject.design.outline
    return outline.linear or (bool(question.effects.ratio) and not outline.has("two parts"))


def _terms(question: Question, columns: set[str]) -> list[int]:
    """Those that are made of just these columns."""
    count = len(question.subject.design.coding.terms)
    return [term for term in range(count) if question.term_columns(term) == columns]


def _test(question: Question, fit: Fit, term: int) -> _Test | None:
    coding = question.subject.design.coding
    variables = [coding.variables[variable].label for variable in coding.terms[term]]
    row = anova.omnibus(question.subject, variables, fit)
    if row is None or row.p_value is None:
        return None
    text = f"{anova.quoted_test(row)}, {words.p_equals(question.subject, row.p_value)}"
    if question.subject.design.outline.has("two parts"):
        text += ", in the count part alone"
    return _Test(f"{text}, uncorrected" if question.needs_correction(fit) else text, row.p_value)
