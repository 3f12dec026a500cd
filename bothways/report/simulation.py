"""Do the intervals work? How each method did on data sets drawn from the fitted model."""

import math
from collections.abc import Iterator, Sequence

from scipy.special import bdtr

from bothways import limits
from bothways.errors import counted, listing
from bothways.report import canvas, digits
from bothways.report.answer.words import fit_name
from bothways.report.subject import Key, Subject, quantity
from bothways.report.tables import numeric, table
from bothways.report.view import Block, Cell, Figure, Heading, Panel, Paragraph, Row, Span, line
from bothways.results.simulation import Performance, Simulation

FALSE_ALARMS = 0.01
"""For all of an analysis's fits and terms together."""
_MOST_TERMS, _MOST_DRAWN, _MOST_NAMED = 20, 6, 4
_DODGE = 0.05  # of the gap between two sizes, so that equal results do not hide each other


def blocks(subject: Subject, simulation: Simulation) -> Iterator[Block]:
    yield Heading("Do the intervals work?")
    if not simulation.rows:
        yield Paragraph(line(notes(simulation)[0]), "warning")
        return
    yield Paragraph(line(*_setting(subject, simulation)))
    short = undercovering(simulation, subject.level)
    yield Paragraph(line(_verdict(subject, simulation, short)), "warning" if short else "plain")
    keys = list(dict.fromkeys(row.key for row in simulation.rows))
    yield _table(subject, simulation, keys)
    drawn = [key for key in keys if any(row.key == key and row.rmse for row in simulation.rows)]
    drawn, cut = subject.plotted(drawn, _MOST_DRAWN)
    if drawn:
        caption = (
            "Root mean squared error (left) and coverage (right) as the sample grows, with two Monte Carlo standard "
            f"errors on each side. Dashes mark an error that falls as 1/√n, and {subject.percent}.{cut}"
        )
        panels = (_panel(subject, simulation, key, measure) for key in drawn for measure in ("rmse", "coverage"))
        yield Figure(line(caption), tuple(panels), 2, subject.legend(subject.fits))


def notes(simulation: Simulation) -> tuple[str, ...]:
    return () if simulation.rows else (f"Nothing was simulated, because {simulation.obstacle}.",)


def findings(subject: Subject, simulation: Simulation) -> tuple[Paragraph, ...]:
    """The main part hears only of intervals that fall short."""
    short = undercovering(simulation, subject.level)
    if not short:
        return ()
    worst = short[0]
    fit = fit_name(subject, next(fit for fit in subject.fits if fit.label == worst.fit))
    text = (
        f"In simulation, the {subject.percent} interval of {fit} for {subject.wording.term(quantity(worst.key))} "
        f"covers the truth in only {_percent(worst, subject.level)} of data sets."
    )
    return (Paragraph(line(text), "warning"),)


def undercovering(simulation: Simulation, level: float) -> list[Performance]:
    """At the observed size, by exact one-sided binomial tests with Bonferroni's correction. The worst comes first."""
    tested = [row for row in simulation.rows if row.n == simulation.sizes[0] and row.coverage is not None]

    def chance(row: Performance) -> float:
        intervals = round(row.with_interval * row.datasets)
        return bdtr(round((row.coverage or 0) * intervals), intervals, level)

    short = (row for row in tested if chance(row) < FALSE_ALARMS / len(tested))
    return sorted(short, key=lambda row: row.coverage or 0)


def _setting(subject: Subject, simulation: Simulation) -> Iterator[str | Span]:
    design, (n, *larger) = subject.design, simulation.sizes
    yield "The estimates of "
    yield subject.tag(next(fit for fit in subject.fits if fit.label == simulation.source))
    yield f" are taken for the truth. From that model, {simulation.datasets:,} data sets of {counted(n, 'observation')}"
    yield " were drawn at the observed predictors"
    if design.groupings:
        yield ", each with new group effects"
    yield f", and every method was refitted to each. The same was done for {listing(f'{size:,}' for size in larger)}"
    yield " observations, by repeating the rows"
    if design.groupings or design.clusters or (design.outline.correlated and subject.analysis.series_by):
        yield " in new groups"
    yield ". This tests the methods where the model is right; it cannot show that the model is right."
    if design.clusters:
        yield " The simulated rows are independent within clusters."
    if any(fit.interval == "credible" for fit in subject.fits):
        yield " A credible interval promises its coverage on average over the prior, and not at any one truth."


def _verdict(subject: Subject, simulation: Simulation, short: Sequence[Performance]) -> str:
    n = simulation.sizes[0]
    if short:
        named = (f"{row.fit} for {quantity(row.key)} ({_percent(row, subject.level)})" for row in short)
        return (
            f"With {counted(n, 'observation')}, coverage falls short of {subject.percent} by more than chance "
            f"explains: {listing(named, most=_MOST_NAMED)}."
        )
    if not any(row.n == n and row.coverage is not None for row in simulation.rows):
        return "Too few of the data sets gave an interval to measure its coverage."
    error = 100 * math.sqrt(subject.level * (1 - subject.level) / simulation.datasets)
    measured = {(row.fit, row.key) for row in simulation.rows if row.n == n and row.coverage is not None}
    unmeasured = [
        f"{fit.label} for {quantity(key)}"
        for fit in subject.fits
        for key in subject.coefficients
        if fit.interval and (fit.label, key) not in measured
    ]
    coverage = "measured coverage" if unmeasured else "interval's coverage"
    text = (
        f"With {counted(n, 'observation')}, no {coverage} falls short of {subject.percent} by more than "
        f"chance explains. A shortfall of less than about {digits.significant(4 * error, 1)} percentage points could "
        "go unseen with this many data sets."
    )
    if unmeasured:
        text += f" These were not measured: {listing(unmeasured, most=_MOST_NAMED)}."
    return text


def _table(subject: Subject, simulation: Simulation, keys: Sequence[Key]) -> Block:
    fits, n = {fit.label: fit for fit in subject.fits}, simulation.sizes[0]
    shown = [[row for row in simulation.rows if row.key == key and row.n == n] for key in keys[:_MOST_TERMS]]
    failed = {row: _failed(row, bool(fits[row.fit].interval)) for rows in shown for row in rows}
    failures = any(failed.values())
    groups = []
    for rows in shown:
        place = digits.place_of(min((row.rmse for row in rows if row.rmse), default=None))
        cells = [
            (subject.cell(fits[row.fit]), *_cells(row, subject.level), numeric(f"{failed[row]:,}")) for row in rows
        ]
        first, *rest = cells if failures else [own[:-1] for own in cells]
        truth = Cell(digits.number(rows[0].truth, place, rows[0].mcse_truth), "right", rows=len(rows))
        groups.append([(Cell(quantity(rows[0].key), rows=len(rows)), truth, *first), *rest])
    caption = (
        f"Bias, root mean squared error (RMSE), and the coverage and mean width of {subject.percent} intervals, in "
        f"{simulation.datasets:,} data sets of {counted(n, 'observation')}, each with its "
        "Monte Carlo standard error (MCSE)."
    )
    header = [Cell("Term"), numeric("Truth"), Cell("Fit")]
    for name in ("Bias", "RMSE", "Coverage, %", "Width"):
        header += [numeric(name), numeric("MCSE", muted=True)]
    if failures:
        header.append(numeric("Missing"))
        caption += " Missing counts the data sets without an estimate or interval, which that measure omits."
    if len(keys) > _MOST_TERMS:
        caption += f" The first {_MOST_TERMS} terms are shown;"
        caption += f" simulation.csv has up to {limits.SIMULATED_COEFFICIENTS}."
    return table(line(caption), (tuple(header),), groups, wrapping=(0, 2))


def _failed(row: Performance, gives_intervals: bool) -> int:
    share = min(row.with_estimate, row.with_interval) if gives_intervals else row.with_estimate
    return round((1 - share) * row.datasets)


def _cells(row: Performance, level: float) -> Row:
    coverage, error = (None if share is None else 100 * share for share in (row.coverage, row.mcse_coverage))
    return (
        *_with_error(row.bias, row.mcse_bias),
        *_with_error(row.rmse, row.mcse_rmse),
        *_with_error(coverage, error, thresholds=[100 * level]),
        *_with_error(row.width, row.mcse_width),
    )


def _with_error(value: float | None, error: float | None, thresholds: Sequence[float] = ()) -> Row:
    """Both to the error's second digit."""
    place = digits.place_of(error, 2)
    bracket = "" if error is None else f"({digits.number(error, place)})"
    return numeric(digits.number(value, place, thresholds=thresholds)), numeric(bracket, muted=True)


def _percent(row: Performance, level: float) -> str:
    return digits.number(100 * (row.coverage or 0), 0, thresholds=[100 * level]) + "%"


def _panel(subject: Subject, simulation: Simulation, key: Key, measure: str) -> Panel:
    sizes, rmse = simulation.sizes, measure == "rmse"
    rows = [row for row in simulation.rows if row.key == key and getattr(row, measure) is not None]
    bars = {row: _bar(row, rmse) for row in rows}
    start = min((row.rmse * math.sqrt(row.n) for row in rows if row.rmse and row.n == sizes[-1]), default=None)
    guide = [start / math.sqrt(n) for n in sizes if start] if rmse else [100 * subject.level] * len(sizes)
    values = [*guide, *(end for bar in bars.values() for end in bar)]
    heights = (0.0, canvas.padded_range([0.0, *values])[1]) if rmse else canvas.padded_range(values)
    marks = range(len(sizes)), [f"n = {n:,}" for n in sizes]
    axes = canvas.framed((canvas.PAGE_INCHES / 2, 1.3), (-0.35, len(sizes) - 0.65), heights, marks=marks)
    axes.plot(range(len(guide)), guide, color=canvas.GREY, linewidth=0.7, dashes=(3, 2))
    for index, fit in enumerate(subject.fits):
        shift = (index - (len(subject.fits) - 1) / 2) * min(_DODGE, 0.4 / len(subject.fits))
        own = [(sizes.index(row.n) + shift, *bar) for row, bar in bars.items() if row.fit == fit.label]
        x, low, middle, high = zip(*own, strict=True) if own else ((),) * 4
        colour = subject.colours[fit.label]
        axes.plot(x, middle, color=colour, linewidth=0.8)
        axes.scatter(x, middle, "o" if fit.interval == "credible" else "s", size=2.5, color=colour)
        axes.vlines(x, low, high, color=colour, linewidth=0.6)
    title = f"{quantity(key)}: {'RMSE' if rmse else 'coverage, %'}"
    return Panel(line(title), axes.svg(), f"{title}, for each fit and sample size")


def _bar(row: Performance, rmse: bool) -> tuple[float, float, float]:
    if rmse:
        value, reach = row.rmse or 0, 2 * (row.mcse_rmse or 0)
        return max(value - reach, 0), value, value + reach
    value, reach = 100 * (row.coverage or 0), 200 * (row.mcse_coverage or 0)
    return max(value - reach, 0), value, min(value + reach, 100)
