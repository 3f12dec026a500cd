"""The rows that one analysis gives a table for a journal, in a form that lets several analyses share them."""

from collections.abc import Collection, Hashable, Iterator
from dataclasses import dataclass, field

from bothways.design.coding import Coding, Variable
from bothways.errors import listing
from bothways.report.subject import Subject

_MOST_NUISANCE_COEFFICIENTS = 5
_MOST_COEFFICIENTS = 50  # of one term, where no focus says which terms matter


@dataclass(frozen=True)
class Label:
    """Two analyses share a row if its key is the same, as for a:b and b:a."""

    key: Hashable
    text: str = field(compare=False)


@dataclass(frozen=True)
class Term:
    label: Label
    coefficients: dict[Label, str | None]
    """The printed name for each level, or None for the reference. A number's one label has no text."""
    is_nuisance: bool
    condition: str
    """If it is part of an interaction: where its coefficients hold."""
    in_curve: bool
    """Whether its column of the data cannot change without changing another coefficient's."""


def terms_of(subject: Subject, focus: Collection[str]) -> Iterator[Term]:
    """`focus` is that of all the table's analyses together."""
    coding = subject.design.coding
    sources = [set(variable.sources) for variable in coding.variables]
    in_model = {variable for term in coding.terms for variable in term}
    for index, term in enumerate(coding.terms):
        variables = [coding.variables[variable] for variable in term]
        columns = [column for column in coding.columns if column.term == index]
        is_basis = any(len(variable.centres) > 1 for variable in variables)
        if not focus:
            is_nuisance = len(columns) > _MOST_COEFFICIENTS
        elif any(sources[variable] & set(focus) for variable in term):
            is_nuisance = False
        else:
            is_nuisance = is_basis or len(columns) > _MOST_NUISANCE_COEFFICIENTS
        shares_source = any(sources[own] & sources[other] for own in term for other in in_model - {own})
        coefficients: dict[Label, str | None] = {}
        if len(term) == 1 and _has_baseline(variables[0]) and len(columns) < len(variables[0].levels):
            coefficients[_level_label(subject, ((term[0], 0),))] = None
        coefficients |= {_level_label(subject, column.parts): column.name for column in columns}
        label = _term_label(subject, variables)
        yield Term(label, coefficients, is_nuisance, _condition(subject, coding, term), is_basis or shares_source)


def _has_baseline(variable: Variable) -> bool:
    return bool(variable.levels) and variable.contrast == "treatment"


def _term_label(subject: Subject, variables: list[Variable]) -> Label:
    words = [
        subject.wording.part(variable, 0) if len(variable.centres) == 1 else subject.label(variable.label)
        for variable in variables
    ]
    return Label(frozenset(zip((variable.label for variable in variables), words, strict=True)), " × ".join(words))


def _level_label(subject: Subject, parts: tuple[tuple[int, int], ...]) -> Label:
    variables = subject.design.coding.variables
    levels = {variables[index].label: subject.wording.level(variables[index], choice) for index, choice in parts}
    return Label(frozenset(levels.items()), " × ".join(filter(None, levels.values())))


def _condition(subject: Subject, coding: Coding, term: tuple[int, ...]) -> str:
    larger = (other for other in coding.terms if set(term) < set(other))
    partners = [coding.variables[index] for index in sorted({v for other in larger for v in other} - set(term))]
    held, averaged = [], []
    for variable in partners:
        label = subject.label(variable.label)
        if _has_baseline(variable):
            held.append(f"{label} is {variable.levels[0]}")
        elif variable.levels:
            averaged.append(label)
        elif len(variable.centres) > 1:
            held.append(f"every column of {label} is 0")
        else:
            held.append(f"{label} is 0")
    phrases = [f"where {listing(held)}"] if held else []
    if averaged:
        phrases.append(f"on average over the levels of {listing(averaged)}")
    return ", ".join(phrases)
