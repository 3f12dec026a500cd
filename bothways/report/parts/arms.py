"""The descriptive table, split by the focus, and the values missing from each arm."""

from collections.abc import Iterator, Sequence

from bothways.design.profile import Arms, Attendance, ColumnByArm
from bothways.formula.dates import date_label
from bothways.formula.terms import parse_formula
from bothways.report import digits, survey
from bothways.report.answer import words
from bothways.report.subject import Subject
from bothways.report.tables import table
from bothways.report.view import Block, Cell, Row, Table, line

MOST_COLUMNS = 100


def blocks(subject: Subject, arms: Arms) -> Iterator[Block]:
    before = arms.attendance
    order = _in_model_order(subject, before.column, before.levels)
    yield _described(subject, arms, order)
    if before.missing:
        yield _missing(subject, before, order)
    varies = len({tally.counts for tally in before.complete_at}) > 1
    if before.time and (before.missing or varies):
        yield _by_time(subject, before, order)


def _in_model_order(subject: Subject, column: str, levels: Sequence[str]) -> list[int]:
    """The indices of a column's levels: first those that the model has, with its baseline in front."""
    nodes = parse_formula(subject.analysis.formula).walk()
    names = {column, *(node.label for node in nodes if node.columns == [column])}
    variables = (variable for variable in subject.design.coding.variables if variable.label in names)
    coded = next((own.levels for own in variables if own.levels and set(own.levels) <= set(levels)), ())
    return sorted(range(len(levels)), key=lambda i: coded.index(levels[i]) if levels[i] in coded else len(coded))


def _header(subject: Subject, before: Attendance, order: Sequence[int], further: Sequence[str]) -> tuple[Row, ...]:
    focus = Cell(subject.wording.with_unit(before.column), "center", columns=len(order))
    names = [*(before.levels[arm] for arm in order), *further]
    return (Cell(), focus, *(Cell() for _ in further)), (Cell(), *(Cell(name, "center") for name in names))


def _described(subject: Subject, arms: Arms, order: Sequence[int]) -> Table:
    shown = [*order, -1]
    sizes = [_row("Observations" if arms.units else "N", [_count(n) for n in arms.n], shown)]
    for tally in arms.units:
        name = " × ".join(map(subject.label, tally.name.split(":")))
        sizes.append(_row(f"{name}, number", [_count(n) for n in tally.counts], shown))
    # The response comes last, after what describes the arms.
    response = parse_formula(subject.analysis.formula).children[0].columns
    columns = sorted(arms.columns[:MOST_COLUMNS], key=lambda column: column.name in response)
    caption = f"The observations used, by {words.label(subject, arms.attendance.column)}."
    if survey.is_weighted(subject):
        caption += " Percentages, means and SDs are weighted, and counts are not."
    if once := [column for column in columns if column.per]:
        unit = " × ".join(words.label(subject, name) for name in once[0].per.split(":"))
        caption += f" A dagger (†) marks what is the same throughout each {unit}, and is counted once for each."
    if len(arms.columns) > MOST_COLUMNS:
        caption += f" Only the first {MOST_COLUMNS} of {len(arms.columns):,} columns are listed."
    groups = [sizes, *(_column_rows(subject, column, shown) for column in columns)]
    return table(line(caption), _header(subject, arms.attendance, order, ["All"]), groups, name="descriptive")


def _column_rows(subject: Subject, column: ColumnByArm, shown: Sequence[int]) -> list[Row]:
    name = subject.wording.with_unit(column.name) + ("†" if column.per else "")
    if column.distinct:
        return [_row(f"{name}, number of levels", [_count(n) for n in column.distinct], shown)]
    if column.levels:
        totals = [sum(own) for own in zip(*(tally.weighted or tally.counts for tally in column.levels), strict=True)]
        order = _in_model_order(subject, column.name, [tally.name for tally in column.levels])
        tallies = (column.levels[index] for index in order)
        unit = "weighted %" if survey.is_weighted(subject) else "%"
        return [
            _row(f"{name}: {own.name}, n ({unit})", _shares(own.counts, totals, own.weighted), shown) for own in tallies
        ]
    moments = list(zip(column.means, column.sds, strict=True))
    place = digits.place_of(column.sds[-1]) if column.sds[-1] else None
    if any(own.name == column.name and own.kind == "date" for own in subject.design.profile.columns):
        texts = [f"{_day(mean)} ({digits.number(sd, place)})" for mean, sd in moments]
        return [_row(f"{name}, mean (SD in days)", texts, shown)]
    texts = [f"{digits.number(mean, place)} ({digits.number(sd, place)})" for mean, sd in moments]
    return [_row(f"{name}, mean (SD)", texts, shown)]


def _day(mean: float | None) -> str:
    return digits.number(None, None) if mean is None else date_label(round(mean))


def _missing(subject: Subject, before: Attendance, order: Sequence[int]) -> Table:
    shown, further = _with_unknown(before, order)
    total = _summed(before.total)
    by_column = [
        _row(f"{subject.label(tally.name)} missing, n (%)", _shares(_summed(tally.counts), total), shown)
        for tally in before.missing[:MOST_COLUMNS]
    ]
    groups = [
        [_row("Before any were left out", [_count(n) for n in total], shown)],
        by_column,
        [_row("Left out for a missing value, n (%)", _shares(_summed(before.incomplete), total), shown)],
    ]
    caption = f"Missing values, by {words.label(subject, before.column)}. An observation may lack several."
    if survey.is_weighted(subject):
        caption += " These numbers are not weighted."
    return table(line(caption), _header(subject, before, order, further), groups, name="missing")


def _by_time(subject: Subject, before: Attendance, order: Sequence[int]) -> Table:
    shown, further = _with_unknown(before, order)
    rows = []
    for index in _in_model_order(subject, before.time, [tally.name for tally in before.complete_at]):
        complete, incomplete = before.complete_at[index], before.incomplete_at[index]
        pairs = zip(_summed(complete.counts), _summed(incomplete.counts), strict=True)
        texts = [f"{_count(used)} ({_count(lost)})" for used, lost in pairs]
        rows.append(_row(f"{subject.wording.with_unit(before.time)}: {complete.name}", texts, shown))
    caption = (
        f"Observations used at each {words.label(subject, before.time)}, and in brackets those left out for a "
        "missing value. One that has no row in the data is in neither count."
    )
    return table(line(caption), _header(subject, before, order, further), [rows], name="missing-by-time")


def _with_unknown(before: Attendance, order: Sequence[int]) -> tuple[list[int], list[str]]:
    """Which of the `_summed` counts to show, and the headings of those that are no arm's."""
    if before.total[-1]:
        return [*order, -2, -1], ["Unknown", "All"]
    return [*order, -1], ["All"]


def _summed(counts: Sequence[float]) -> list[float]:
    return [*counts, sum(counts)]


def _row(name: str, texts: Sequence[str], shown: Sequence[int]) -> Row:
    return Cell(name), *(Cell(texts[index], "center") for index in shown)


def _count(n: float) -> str:
    return f"{n:,.0f}"


def _shares(counts: Sequence[float], totals: Sequence[float], weighted: Sequence[float] = ()) -> list[str]:
    cells = zip(counts, weighted or counts, totals, strict=True)
    return [f"{_count(count)} ({100 * part / total:.1f})" if total else _count(count) for count, part, total in cells]
