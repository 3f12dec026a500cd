"""Tables that set fits of the same response and rows against each other: by leave-one-out, and by evidence."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from bothways.errors import counted, listing
from bothways.report import digits, tables
from bothways.report.subject import Subject
from bothways.report.view import Block, Cell, Heading, Paragraph, Row, line
from bothways.results import Fit
from bothways.results.criticism import Criticism, Loo

EVIDENCE = "log_marginal_likelihood"


@dataclass(frozen=True)
class Entry:
    fit: Fit
    cells: Row
    """What names it in a table."""
    name: str

    def value(self, statistic: str) -> float:
        found = self.fit.statistics.get(statistic)
        return math.nan if found is None else found

    def error(self, statistic: str) -> float:
        return self.fit.statistic_errors.get(statistic) or 0.0

    def has(self, statistic: str) -> bool:
        return self.fit.status == "ok" and math.isfinite(self.value(statistic))

    def number(self, statistic: str, place: int = -1) -> Cell:
        return tables.numeric(digits.number(self.value(statistic), place, self.error(statistic)))

    @property
    def loo(self) -> Loo:
        assert self.fit.criticism is not None and self.fit.criticism.loo is not None
        return self.fit.criticism.loo


@dataclass(frozen=True)
class Gap:
    value: float
    se: float
    mcse: float


def loo_gap(entry: Entry, best: Entry) -> Gap:
    """The standard error is of the paired differences, and far smaller than that of either total."""
    differences = np.subtract(entry.loo.pointwise, best.loo.pointwise)
    return Gap(
        entry.value("elpd_loo") - best.value("elpd_loo"),
        math.sqrt((best.loo.series or best.value("n")) * differences.var(ddof=1)),
        math.hypot(entry.error("elpd_loo"), best.error("elpd_loo")),
    )


def blocks(subject: Subject) -> Iterator[Block]:
    entries = [Entry(fit, (subject.cell(fit),), fit.label) for fit in subject.fits]
    found = [*loo_blocks(entries, ("Fit",)), *evidence_blocks(entries, ("Fit",))]
    absent = [
        *_absences(entries, "leave-one-out estimate", lambda own: own.no_loo),
        *_absences(entries, "marginal likelihood", lambda own: own.no_evidence),
    ]
    if found or absent:
        yield Heading("Predictive accuracy")
        yield from found
    if subject.design.short_series and found:
        absent.append(f"Each {subject.analysis.series_by} is left out as a whole, and predicted from the others.")
    elif subject.design.outline.correlated and found:
        absent.append("Each row is predicted from the rows before it, with parameters learnt from the whole series.")
    if subject.design.groupings and found:
        absent.append("Each row is predicted from the other rows of its groups, so this says nothing of new groups.")
    if absent:
        yield Paragraph(line(" ".join(absent)))


def _absences(entries: Sequence[Entry], what: str, reason_of: Callable[[Criticism], str]) -> Iterator[str]:
    owners: dict[str, list[str]] = {}
    for entry in entries:
        if entry.fit.criticism and (reason := reason_of(entry.fit.criticism)):
            owners.setdefault(reason, []).append(entry.name)
    return (f"There is no {what} for {listing(names)}, as {reason}." for reason, names in owners.items())


def loo_blocks(entries: Sequence[Entry], names: Sequence[str]) -> Iterator[Block]:
    """Differences are from the first fit, since the best of several near equals would change with the draws."""
    entries = [entry for entry in entries if entry.has("elpd_loo")]
    if not entries:
        return
    base = next((entry for entry in entries if not entry.loo.unreliable), entries[0])
    several, examined = len(entries) > 1, len(base.loo.pointwise)
    unit, paired = ("unit", "units") if base.loo.series else ("observation", "rows")
    rows = [
        (
            *entry.cells,
            entry.number("elpd_loo"),
            entry.number("elpd_loo_se"),
            *(_gap_cells(entry, base) if several else ()),
            entry.number("p_loo"),
            _pareto_cell(entry),
        )
        for entry in entries
    ]
    caption = (
        f"Leave-one-out cross-validation (PSIS-LOO). The elpd sums each {unit}'s log probability given the "
        "others, so higher is better; p is the effective number of parameters, and k the greatest Pareto k."
    )
    if several:
        caption += f" Differences are from {base.name}, with the standard error of the paired {paired}."
    if examined < (base.loo.series or round(base.value("n"))):
        caption += f" A subsample of {examined:,} {unit}s is left out in turn."
    gaps = ("Difference", "SE") if several else ()
    header = tables.headings(*names, "elpd", "SE", *gaps, "p", "k", text_columns=len(names))
    yield tables.table(line(caption), header, [rows], name="predictive-accuracy")
    if doubtful := [entry for entry in entries if entry.loo.unreliable]:
        counts = listing(f"{counted(entry.loo.unreliable, unit)} of {entry.name}" for entry in doubtful)
        text = f"Pareto k is above {doubtful[0].loo.k_limit:.2g} (starred) for {counts}. "
        yield Paragraph(line(text, "Such an elpd is unreliable, and probably too high."), "warning")


def _pareto_cell(entry: Entry) -> Cell:
    text = digits.number(entry.value("pareto_k"), -1, thresholds=[entry.loo.k_limit])
    return tables.numeric(text + "*" if entry.loo.unreliable else text)


def _gap_cells(entry: Entry, base: Entry) -> Row:
    if entry is base:
        return tables.numeric(""), tables.numeric("")
    gap = loo_gap(entry, base)
    return tables.numeric(digits.number(gap.value, -1, gap.mcse)), tables.numeric(digits.number(gap.se, -1, gap.mcse))


def evidence_blocks(entries: Sequence[Entry], names: Sequence[str]) -> Iterator[Block]:
    entries = [entry for entry in entries if entry.has(EVIDENCE)]
    if not entries:
        return
    caveat = "A marginal likelihood depends on the prior's width however many rows there are."
    if automatic := [entry.name for entry in entries if entry.fit.prior and entry.fit.prior.kind != "given"]:
        caveat += f" The prior of {listing(automatic)} was scaled to the data by default."
    if len(entries) == 1:
        value = entries[0].number(EVIDENCE, -2).text
        yield Paragraph(line(f"The log marginal likelihood of {entries[0].name} is {value}. {caveat}"))
        return
    best = max(entries, key=lambda entry: entry.value(EVIDENCE))
    rows = [(*e.cells, e.number(EVIDENCE, -2), tables.numeric("" if e is best else _factor(best, e))) for e in entries]
    caption = f"Marginal likelihoods, and the Bayes factor for {best.name} over each other fit. {caveat}"
    header = tables.headings(*names, "Log marginal likelihood", "Bayes factor", text_columns=len(names))
    yield tables.table(line(caption), header, [rows], name="marginal-likelihoods")


def _factor(best: Entry, entry: Entry) -> str:
    """A large one is a power of ten, which cannot overflow."""
    gap = best.value(EVIDENCE) - entry.value(EVIDENCE)
    if gap > math.log(1e6):
        return digits.power_of_ten(round(gap / math.log(10)))
    return digits.number(math.exp(gap), digits.place_of(math.exp(gap), 2))
