"""What one fit found of its instruments, read from its rows and statistics."""

import math
from dataclasses import dataclass

from bothways.report import digits
from bothways.report.answer import words
from bothways.report.answer.question import Question
from bothways.report.labels import singular
from bothways.report.subject import Subject
from bothways.results import Estimate, Fit
from bothways.results.instruments import WEAK_BELOW, Endogenous, Identification

TESTS = {"sargan": "Sargan's test", "hansen_j": "Hansen's J test"}


@dataclass(frozen=True)
class Evidence:
    subject: Subject
    fit: Fit
    record: Identification

    def row(self, term: str, role: str = "derived") -> Estimate:
        return self.subject.estimates.get((role, "", term), {}).get(self.fit.label, Estimate(role, "", term))

    def name(self, own: Endogenous) -> str:
        """Inside a sentence."""
        coding = self.subject.design.coding
        names = []
        for index, choice in coding.columns[coding.names.index(own.term)].parts:
            variable = coding.variables[index]
            name, level = words.label(self.subject, variable.label), self.subject.wording.level(variable, choice)
            names.append(f"{name} ({level})" if level else name)
        return " × ".join(names)

    def coefficient(self, own: Endogenous) -> str:
        unit = singular(self.subject.unit(own.term))
        return f"the coefficient of {self.name(own)}" + (f" (per {unit})" if unit else "")

    def pieces(self, own: Endogenous) -> list[tuple[float, float]]:
        rows = map(self.row, own.pieces or ())
        return [(-math.inf if e.lower is None else e.lower, math.inf if e.upper is None else e.upper) for e in rows]

    def set_text(self, own: Endogenous) -> str:
        """For a cell of a table."""
        if own.pieces is None:
            return "no valid interval"
        return " or ".join(_piece_text(*piece) for piece in self.pieces(own)) or "empty"

    def strength(self, own: Endogenous) -> tuple[str, float | None]:
        """The name and value of its robust F, which is conditional if other columns are instrumented too."""
        name = "conditional_f" if len(self.record.endogenous) > 1 else "first_stage_f"
        return name, self.fit.statistics.get(own.statistic(name))

    @property
    def overidentification_p_value(self) -> float | None:
        return self.fit.statistics.get(f"{self.record.overidentification}_p_value")

    @property
    def instruments_disagree(self) -> bool:
        p_value = self.overidentification_p_value
        is_empty = any(own.pieces == () for own in self.record.endogenous)
        return is_empty or (p_value is not None and p_value < 1 - self.subject.level)


def evidence(subject: Subject, fit: Fit | None = None) -> Evidence | None:
    """Of this fit, or of the one that leads the answer. None without instruments or estimates."""
    if subject.design.instruments is None:
        return None
    for own in [fit] if fit else Question(subject).speakers:
        if own.identification:
            return Evidence(subject, own, own.identification)
    return None


def weak_evidence(subject: Subject) -> Evidence | None:
    """Only if the leading fit's instruments are weak."""
    found = evidence(subject)
    return found if found and found.record.weak else None


def f_text(value: float | None) -> str:
    return digits.number(value, -1, thresholds=[WEAK_BELOW])


def number_text(value: float | None) -> str:
    """To three digits, or to the unit."""
    return digits.number(value, min(digits.place_of(value) or 0, 0))


def with_interval(e: Estimate) -> str:
    text = digits.interval(e.estimate, e.lower, e.upper)
    return text.estimate if e.lower is None else f"{text.estimate} ({text.lower} to {text.upper})"


def _piece_text(low: float, high: float) -> str:
    if math.isinf(low) and math.isinf(high):
        return "any value"
    if math.isinf(low):
        return f"at most {number_text(high)}"
    if math.isinf(high):
        return f"at least {number_text(low)}"
    text = digits.interval(None, low, high)
    return f"{text.lower} to {text.upper}"
