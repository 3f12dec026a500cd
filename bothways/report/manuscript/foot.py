"""The rows below the estimates of a table for a journal: effects, errors, sizes and statistics."""

from collections.abc import Iterator, Sequence

from bothways.report.answer import words
from bothways.report.answer.sample import units
from bothways.report.manuscript import values
from bothways.report.manuscript.columns import Column, filled, row_of
from bothways.report.subject import Subject
from bothways.report.view import Row

_STATISTICS = {
    "r_squared": "R²",
    "within_r_squared": "Within R²",
    "log_likelihood": "Log-likelihood",
    "aic": "AIC",
    "elpd_loo": "Leave-one-out elpd",
}


def effects(columns: Sequence[Column]) -> list[Row]:
    return []


def errors(columns: Sequence[Column]) -> list[Row]:
    return []


def sizes(columns: Sequence[Column]) -> list[Row]:
    counts = [dict(_counts(column.subject)) for column in columns]
    names = dict.fromkeys(name for own in counts for name in own)
    return [row_of(name, (values.count(own[name]) if name in own else "" for own in counts)) for name in names]


def _counts(subject: Subject) -> Iterator[tuple[str, float]]:
    design = subject.design
    yield "N", design.n
    if design.response.trials:
        yield "Trials", design.profile.trials
    for outcome, count in values.events(subject).items():
        yield f"N, {outcome}" if outcome else "Events", count
    for column, count in units(subject).items():
        yield f"Groups, by {words.grouping(subject, column)}", count


def statistics(columns: Sequence[Column]) -> list[Row]:
    def text(column: Column, name: str) -> str:
        return values.statistic(column.subject, column.fit, name) if column.fit and column.fit.status == "ok" else ""

    return filled(row_of(label, (text(column, name) for column in columns)) for name, label in _STATISTICS.items())
