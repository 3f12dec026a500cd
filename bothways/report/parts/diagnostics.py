"""How each sampler did: its settings, R-hat, effective sample sizes, Monte Carlo errors and traces."""

from collections.abc import Iterator

import numpy as np

from bothways.report import canvas, digits
from bothways.report.subject import Subject, quantity
from bothways.report.tables import headings, numeric, table
from bothways.report.view import Block, Cell, Figure, Heading, Panel, Paragraph, Row, line
from bothways.results import Estimate, Fit, Sampler
from bothways.results.sketch import slowness

_MOST_ROWS = 12
_GREATEST_RHAT = 1.01
_OPACITIES = (0.9, 0.65, 0.45, 0.3)  # one for each chain that is traced


def blocks(subject: Subject) -> Iterator[Block]:
    sampled = [(fit, fit.sampler) for fit in subject.fits if fit.sampler is not None]
    if not sampled:
        return
    yield Heading("Sampler diagnostics")
    groups, cut = [], False
    for fit, sampler in sampled:
        yield Paragraph(
            line(subject.tag(fit), ": " + _account(fit, sampler)), "plain" if fit.status == "ok" else "failure"
        )
        slowest = sorted(subject.sampled(fit), key=slowness)[:_MOST_ROWS]
        rows = [_cells(estimate, sampler) for estimate in subject.sampled(fit) if estimate in slowest]
        groups.append([(subject.cell(fit, rows=len(rows)), *rows[0]), *rows[1:]])
        cut |= len(rows) < len(subject.sampled(fit))
    caption = "Rank-normalised split R-hat, effective sample sizes (ESS) and Monte Carlo standard errors (MCSE)."
    if cut:
        caption += f" For each fit the {_MOST_ROWS} slowest terms are shown; estimates.csv has all."
    header = (
        (Cell(), Cell(), Cell(), Cell("ESS", "center", columns=2), Cell("MCSE", "center", columns=4)),
        *headings("Fit", "Term", "R-hat", "Bulk", "Tail", "Mean", "SD", "Lower", "Upper", text_columns=2),
    )
    yield table(line(caption), header, groups, wrapping=(0, 1))
    yield Figure(
        line(f"The first draws of {len(_OPACITIES)} chains after warm-up, for each fit's slowest term."),
        tuple(_trace(subject, fit) for fit, _ in sampled),
        columns=2,
    )


def _account(fit: Fit, sampler: Sampler) -> str:
    text = f"{sampler.name}, with {sampler.draws:,} draws from {sampler.chains} chains"
    text += f", each after {sampler.warmup:,} warm-up steps." if sampler.warmup else "."
    if sampler.acceptance is not None:
        text += f" It accepted {sampler.acceptance:.0%} of its proposals"
        text += "." if sampler.divergences is None else f", and {sampler.divergences or 'none'} diverged."
    if fit.pooling:
        text += (
            f" These are totals over {fit.pooling.imputations} imputations, each of which had to converge alone. R-hat "
            "is the worst of them, Monte Carlo errors include their variation, and the trace is of the first."
        )
    return (
        f"{text} It {'met' if fit.status == 'ok' else 'did not meet'} its targets (R-hat below {_GREATEST_RHAT}, "
        f"bulk ESS of {sampler.target:,} and tail ESS of {sampler.target / 2:,.0f}) within its cap of "
        f"{sampler.cap:,} draws."
    )


def _cells(e: Estimate, sampler: Sampler) -> Row:
    errors = (
        digits.number(error, digits.place_of(error, 2)) for error in (e.mcse, e.mcse_sd, e.mcse_lower, e.mcse_upper)
    )
    rhat = digits.number(e.rhat, -3, thresholds=[_GREATEST_RHAT])
    bulk = _sample_size(e.ess_bulk, sampler.target)
    tail = _sample_size(e.ess_tail, sampler.target / 2)
    return Cell(quantity(e.key)), *map(numeric, (rhat, bulk, tail, *errors))


def _sample_size(size: float | None, target: float) -> str:
    if size is None or abs(size - target) < 1:
        return digits.number(size, 0, thresholds=[target])
    return f"{size:,.0f}"


def _trace(subject: Subject, fit: Fit) -> Panel:
    sketch = subject.sketches[fit.label]
    estimate = fit.estimates[sketch.traced]
    chains = np.array(sketch.trace)
    limits, span = canvas.padded_range([chains.min(), chains.max()]), (0.0, float(chains.shape[1]))
    marks = canvas.ticks(limits)
    axes = canvas.new_axes(canvas.PAGE_INCHES / 2, 1.2, max(map(canvas.text_inches, marks[1]), default=0) + 0.12)
    for chain, opacity in zip(chains, _OPACITIES, strict=True):
        axes.plot(range(len(chain)), chain, color=subject.colours[fit.label], alpha=opacity, linewidth=0.5)
    canvas.x_scale(axes, span, canvas.ticks(span))
    canvas.y_scale(axes, limits, marks)
    name = quantity(estimate.key)
    return Panel(line(subject.tag(fit), f" {name}"), axes.svg(), f"Trace of {name} in {fit.label}")
