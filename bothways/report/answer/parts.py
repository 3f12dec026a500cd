"""How an effect on the mean of a zero-inflated or hurdle count comes about: through its two parts."""

from collections.abc import Iterator, Sequence

from bothways.errors import listing
from bothways.report import population
from bothways.report.answer import words
from bothways.report.answer.question import Question
from bothways.results import Fit
from bothways.results.explanation import Comparison

Part = tuple[str, list[Comparison]]
"""What its ratios are, and those that the model has."""


def of(question: Question, comparisons: Sequence[Comparison]) -> dict[str, Part]:
    """By the part's name. It is empty for a family of one part."""
    design = question.subject.design
    if not design.outline.has("two parts"):
        return {}
    counts = [own.on(own.count_ratio, own.count_link) for own in comparisons if own.count_ratio]
    zeros = [own.on(own.zero_ratio, own.zero_link) for own in comparisons if own.zero_ratio]
    where = f" {population.within(question.subject)}" if design.has_two_means else ""
    return {
        "count part": (f"rate ratio{where}", counts),
        "zero part": (f"odds ratio of {design.distribution.parameters[0].meaning}", zeros),
    }


def sentences(question: Question, column: str, comparisons: Sequence[Comparison], quoted: Fit) -> Iterator[str]:
    """`quoted` is the fit that the paragraph speaks for."""
    subject = question.subject
    name = words.label(subject, column)
    for part, (ratio, own) in of(question, comparisons).items():
        if not own:
            yield f"The model leaves {name} out of the {part}."
        elif leaders := question.leaders(own):
            clauses = []
            for comparison in own:
                number = question.number(leaders[0], comparison)
                where = f" {words.at_level(subject, column, comparison.level)}" if len(own) > 1 else ""
                if number.has_interval:
                    clauses.append(f"{number.text.estimate}{where} ({number.text.lower} to {number.text.upper})")
                else:
                    clauses.append(f"not estimable{where}")
            source = "" if leaders[0] is quoted else f" by {words.fit_name(subject, leaders[0])},"
            yield f"In the {part},{source} the {ratio} was {listing(clauses)}."
        else:
            yield f"In the {part}, the {ratio} has no estimate."
