"""One column of a table for a journal: the text that one fit of one analysis gives each row."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from bothways.config.schema import Parentheses
from bothways.report.answer import words
from bothways.report.answer.question import Question, by_level, corrected, overall
from bothways.report.instruments.evidence import weak_evidence
from bothways.report.manuscript import instruments, values
from bothways.report.manuscript.rows import Label, Term
from bothways.report.subject import Key, Subject
from bothways.report.view import Cell, Row
from bothways.results import Estimate, Fit
from bothways.results.explanation import Answer, Comparison, Effects

INTERVALS = {"confidence": ("CI", "confidence interval"), "credible": ("CrI", "credible interval")}
SPREADS = {"confidence": ("SE", "standard error"), "credible": ("SD", "posterior standard deviation")}
_CORRECTIONS = {"dispersion": "allowing for overdispersion", "hc3": "with robust errors"}
CONDITIONAL, IN_CURVE, NO_RATIO = "†", "‡", "§"


@dataclass(frozen=True)
class Column:
    """One analysis by one approach."""

    subject: Subject
    terms: dict[Label, Term]
    approach: str
    fit: Fit | None
    parentheses: Parentheses

    @property
    def has_errors(self) -> bool:
        """Whether it shows standard errors. They belong to coefficients, so it then has no ratios."""
        return self.parentheses == "se"

    @cached_property
    def effects(self) -> Effects:
        """A fit that failed has none of its own, and is headed like the others."""
        if self.fit is None or self.fit.status != "ok":
            return replace(Question(self.subject).effects, correction="")
        return (self.fit.explanation and self.fit.explanation.effects) or Effects()

    @cached_property
    def ratios(self) -> dict[str, str]:
        return {} if self.has_errors else dict(self.effects.ratios)

    @property
    def measure(self) -> str:
        if self.fit is None:
            return "Not fitted"
        name = f"{self.effects.ratio.capitalize()} ratio" if self.ratios else "Coefficient"
        if not self.fit.interval:
            return name
        if self.has_errors:
            return f"{name} ({SPREADS[self.fit.interval][0]})"
        return f"{name} ({self.subject.percent} {INTERVALS[self.fit.interval][0]})"

    def text(self, role: str, outcome: str, term: str, marks: str = "") -> str:
        if self.fit is None:
            return ""
        if self.fit.status == "not_converged":
            return "Not converged"
        e = self.subject.estimates.get((role, outcome, term), {}).get(self.fit.label, Estimate(role, outcome, term))
        if self.has_errors and e.estimate is not None:
            return values.over_error(e, marks)
        text = values.with_interval(e)
        if not text:
            return "Not estimable"
        if self.fit.interval and role != "auxiliary" and e.lower is None and e.upper is None:
            text += " (no interval)"
        return text + marks

    def parameter(self, key: Key) -> str:
        """Empty where it is no part of this fit's method, as the residual SD is none of a bootstrap's."""
        if self.fit is None or (self.fit.status == "ok" and self.fit.label not in self.subject.estimates[key]):
            return ""
        return self.text(*key)

    def coefficient(self, outcome: str, label: Label, level: Label) -> str:
        term = self.terms.get(label)
        if self.fit is None or term is None or level not in term.coefficients:
            return ""
        if outcome not in self.subject.design.outcomes:
            return ""
        printed = term.coefficients[level]
        if printed is None:
            return "Reference"
        marks = (CONDITIONAL if term.condition else "") + (IN_CURVE if term.in_curve else "")
        if weak := instruments.weak_cell(self.subject, self.fit, printed, self.has_errors):
            return weak + marks
        if printed in self.ratios:
            return self.text("derived", outcome, self.ratios[printed], marks)
        return self.text("coefficient", outcome, printed, marks + (NO_RATIO if self.ratios else ""))

    def further_effects(self, outcome: str) -> dict[tuple[str, str], str]:
        """By heading and row: a focus's effects that no one coefficient gives, and those with corrected intervals."""
        subject = self.subject
        found: dict[tuple[str, str], str] = {}
        for answer in self.effects.answers if self.fit and not weak_evidence(subject) else ():
            heading = f"Effect of {words.label(subject, answer.column)}"
            comparisons = [own for own in (*overall(answer), *by_level(answer)) if own.outcome == outcome]
            has_two_parts = subject.design.outline.has("two parts")
            if has_two_parts:
                heading += f", as a {'log ' if self.has_errors else ''}ratio of overall means"
            if (has_two_parts or not answer.is_coefficient) and answer.column in subject.analysis.focus:
                found |= self._effects(heading, answer, comparisons)
            if self.effects.correction:
                mended = [own for comparison in comparisons if (own := corrected(comparison)) and not own.within]
                found |= self._effects(f"{heading}, {_CORRECTIONS[self.effects.correction]}", answer, mended)
        return found

    def _effects(self, heading: str, answer: Answer, comparisons: list[Comparison]) -> dict[tuple[str, str], str]:
        """On the scale of the column's coefficients."""
        subject = self.subject
        found: dict[tuple[str, str], str] = {}
        for comparison in comparisons:
            linear = comparison.difference if subject.design.outline.linear else comparison.link
            is_ratio = not self.has_errors and (self.ratios or subject.design.outline.has("two parts"))
            if term := comparison.ratio if is_ratio else linear:
                row = words.against(subject, answer, comparison)
                if answer.modifiers or by_level(answer):
                    row += f", {words.setting(subject, comparison.within) or 'on average'}"
                found[heading, words.capitalised(row)] = self.text("derived", comparison.outcome, term)
        return found


def row_of(label: str, texts: Iterable[str], indent: bool = False) -> Row:
    return Cell(label, indent=indent), *(Cell(text, "center") for text in texts)


def heading_row(text: str, columns: Sequence[Column], strong: bool = False) -> Row:
    return Cell(text, strong=strong), *(Cell() for _ in columns)


def filled(rows: Iterable[Row]) -> list[Row]:
    return [row for row in rows if any(cell.text for cell in row[1:])]


def stacked(group: Sequence[Row]) -> list[Row]:
    """With each standard error in a row below its estimate."""
    rows: list[Row] = []
    for label, *cells in group:
        parts = [cell.text.partition(values.BELOW) for cell in cells]
        if any(below for _, _, below in parts):
            rows.append((replace(label, rows=2), *(Cell(above, "center") for above, _, _ in parts)))
            rows.append(tuple(Cell(below, "center") for _, _, below in parts))
        else:
            rows.append((label, *cells))
    return rows
