"""The tests of whole terms that bear on an answer."""

from collections.abc import Iterator

from bothways.errors import listing
from bothways.report.answer import words
from bothways.report.answer.question import Question
from bothways.report.parts import anova
from bothways.results import Fit
from bothways.results.explanation import Answer


def effect_name(question: Question, answer: Answer) -> str:
    if any(comparison.ratio for comparison in answer.comparisons):
        return question.ratio_name
    return "slope" if answer.kind == "slope" else "difference"


def overall(question: Question, answer: Answer, fit: Fit) -> Iterator[str]:
    """Of all of a factor's levels, or of all classes, at once. Without an intercept it would test another thing."""
    terms = _terms(question, {answer.column})
    is_plain = len(terms) == 1 and not answer.modifiers and question.subject.design.coding.intercept
    if is_plain and (test := _test(question, fit, terms[0])):
        yield f"The overall test of {words.label(question.subject, answer.column)} gives {test}."


def variation(question: Question, answer: Answer, columns: tuple[str, ...], fit: Fit) -> Iterator[str]:
    terms = _terms(question, {answer.column, *columns})
    if columns == (answer.column,):
        text = "The model fits a curve"
        tested = "overall test" if len(terms) == 1 else "test of its last term"
    else:
        others = listing(words.label(question.subject, column) for column in columns)
        text = f"The model lets the {effect_name(question, answer)} vary with {others}"
        tested = "test of interaction" if len(terms) == 1 else "test of the interaction's last term"
    test = _test(question, fit, terms[-1]) if terms else ""
    yield f"{text} ({tested}: {test})." if test else f"{text}."


def _terms(question: Question, columns: set[str]) -> list[int]:
    """Those that are made of just these columns."""
    count = len(question.subject.design.coding.terms)
    return [term for term in range(count) if question.term_columns(term) == columns]


def _test(question: Question, fit: Fit, term: int) -> str:
    coding = question.subject.design.coding
    variables = [coding.variables[variable].label for variable in coding.terms[term]]
    row = anova.omnibus(question.subject, variables, fit)
    if row is None or row.p_value is None:
        return ""
    text = f"{anova.quoted_test(row)}, {words.p_equals(question.subject, row.p_value)}"
    return f"{text}, uncorrected" if question.needs_correction(fit) else text
