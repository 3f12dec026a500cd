"""The section that compares analyses. Only likelihoods of the same data, of the same kind, ever meet."""

import math
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import PurePath

from bothways.config.schema import Analysis, Config
from bothways.errors import listing
from bothways.report import digits, tables
from bothways.report.criticism.accuracy import EVIDENCE, Entry, evidence_blocks, loo_blocks, loo_gap
from bothways.report.view import Block, Cell, Heading, Paragraph, Section, Span, Table, line
from bothways.results import Fit
from bothways.results.criticism import Outcome
from bothways.serial import digest

_CLEAR_ELPD = 4.0  # below this the standard error of a difference is itself unreliable
_CLEAR_AIC = 10.0
_EQUAL_AIC = 0.05  # prints as 0.0
_IGNORES_CLUSTERS = " That takes the rows as independent, as clustered errors do not, so a gap may well be chance."
_NAMES = ("Analysis", "Fit")

Entries = dict[str, list[Entry]]
"""By analysis."""


def comparison_sections(config: Config, fits: Mapping[str, Sequence[Fit]]) -> list[Section]:
    outcomes = {
        name: own[0].criticism.outcome for name, own in fits.items() if own[0].criticism and own[0].criticism.outcome
    }
    responses: dict[Hashable, dict[Hashable, list[str]]] = {}
    for name, outcome in outcomes.items():
        analysis = config.analyses[name]
        sets = responses.setdefault(
            (PurePath(analysis.data), analysis.sheet, outcome.label, analysis.by, analysis.by_level), {}
        )
        sets.setdefault(_identity(analysis, outcome), []).append(name)
    verdicts, details = list[Block](), list[Block]()
    for groups in (list(sets.values()) for sets in responses.values()):
        if sum(map(len, groups)) < 2:
            continue
        first = groups[0][0]
        label = config.analyses[first].labels.get(outcomes[first].label, outcomes[first].label)
        details.append(Heading(f"Models of {label}"))
        for names in (names for names in groups if len(names) > 1):
            entries = {name: [_entry(name, fit) for fit in fits[name]] for name in names}
            details.append(Paragraph(line(f"{listing(names)} share their response and rows.")))
            tag = _tag(config.analyses[names[0]], outcomes[names[0]])
            for block in _tables(config, entries):
                details.append(replace(block, name=f"{block.name}-{tag}") if isinstance(block, Table) else block)
            titled = _by_title(config, entries)
            if verdict := _by_loo(titled) or _by_aic(titled):
                if any(config.analyses[name].clusters for name in names):
                    verdict += _IGNORES_CLUSTERS
                verdicts.append(Paragraph(line(Span(f"{label}.", "strong"), f" {verdict}")))
        if len(groups) > 1:
            details.append(Paragraph(line(_apart(groups, outcomes))))
    return [Section("Model comparison", tuple(verdicts), appendix=tuple(details))] if details else []


def _by_title(config: Config, entries: Entries) -> Entries:
    """If every analysis has a title of its own."""
    titled = {f"“{title}”": own for name, own in entries.items() if (title := config.analyses[name].title)}
    return titled if len(titled) == len(entries) else entries


def _identity(analysis: Analysis, outcome: Outcome) -> Hashable:
    """Different rows can hold the same counts or classes by chance, so there the choice of rows must match too."""
    chosen = ("".join((analysis.subset or "").split()), outcome.incomplete, analysis.order_by, analysis.series_by)
    return outcome.digest, outcome.discrete, None if outcome.distinctive else chosen


def _tag(analysis: Analysis, outcome: Outcome) -> str:
    """Tells one comparison's files from another's, whichever analyses take part."""
    rows = [
        PurePath(analysis.data).name,
        analysis.sheet,
        analysis.by_level,
        analysis.subset,
        sorted(outcome.incomplete),
    ]
    return digest([*rows, outcome.label, outcome.discrete])[:8]


def _entry(name: str, fit: Fit) -> Entry:
    return Entry(fit, (Cell(name), Cell(fit.label)), f"{fit.label} in {name}")


def _apart(groups: list[list[str]], outcomes: Mapping[str, Outcome]) -> str:
    kinds: dict[bool, list[list[str]]] = {False: [], True: []}
    for names in groups:
        kinds[outcomes[names[0]].discrete].append(names)
    sentences = [
        f"No comparison is made between {listing(' / '.join(names) for names in sets)}, "
        "as they are not known to share their rows, values and frequencies."
        for sets in kinds.values()
        if len(sets) > 1
    ]
    if all(kinds.values()):
        dense, discrete = (listing(name for names in sets for name in names) for sets in kinds.values())
        sentences.append(
            f"A density ({dense}) changes with the response's units and a probability ({discrete}) does not, so "
            "their AIC, elpd and marginal likelihoods cannot be compared."
        )
    return " ".join(sentences)


def _first(entries: Entries, statistic: str) -> dict[str, Entry]:
    """Each analysis is represented by its first fit that has the statistic."""
    found = {name: [entry for entry in own if entry.has(statistic)] for name, own in entries.items()}
    return {name: own[0] for name, own in found.items() if own}


def _by_loo(entries: Entries) -> str:
    """Only if it can speak for every analysis that AIC can."""
    first = _first(entries, "elpd_loo")
    if len(first) < 2 or any(e.loo.unreliable for e in first.values()) or _first(entries, "aic").keys() - first.keys():
        return ""
    leader, *others = sorted(first, key=lambda name: -first[name].value("elpd_loo"))
    gaps = {name: loo_gap(first[leader], first[name]) for name in others}
    close = [name for name, gap in gaps.items() if gap.value <= max(_CLEAR_ELPD, 2 * math.hypot(gap.se, gap.mcse))]
    if close:
        tied = listing(name for name in first if name == leader or name in close)
        behind = [name for name in others if name not in close]
        rest = f", but puts them ahead of {listing(behind)}" if behind else ""
        return f"Leave-one-out finds no clear difference between {tied}{rest}.{_unranked(entries, first)}"
    gap = gaps[others[0]]
    value = digits.number(gap.value, -1, gap.mcse, thresholds=[_CLEAR_ELPD])
    se = digits.number(gap.se, -1, gap.mcse)
    verdict = f"Leave-one-out favours {leader}, by {value} in elpd (standard error {se}) over {others[0]}."
    return verdict + _unranked(entries, first)


def _unranked(entries: Entries, ranked: Collection[str]) -> str:
    names = [name for name in entries if name not in ranked]
    return f" It cannot rank {listing(names)}." if names else ""


def _by_aic(entries: Entries) -> str:
    scores = {name: entry.value("aic") for name, entry in _first(entries, "aic").items()}
    if len(scores) < 2:
        return ""
    leader, second, *_ = sorted(scores, key=scores.__getitem__)
    gap = scores[second] - scores[leader]
    if gap < _EQUAL_AIC:
        tied = [name for name in scores if scores[name] - scores[leader] < _EQUAL_AIC]
        return f"AIC does not tell {listing(tied)} apart.{_unranked(entries, scores)}"
    strength = "clearly" if gap > _CLEAR_AIC else "but not decisively"
    lead = digits.number(gap, -1, thresholds=[_CLEAR_AIC])
    return f"AIC favours {leader} over {second}, {strength}: by {lead}.{_unranked(entries, scores)}"


def _tables(config: Config, entries: Entries) -> Iterator[Block]:
    scored = _first(entries, "aic")
    least = min((entry.value("aic") for entry in scored.values()), default=0.0)
    rows = [
        (
            Cell(name),
            Cell(_model(config.analyses[name])),
            *(
                tables.numeric(digits.number(scored[name].value("aic") - base if name in scored else None, -1))
                for base in (0.0, least)
            ),
        )
        for name in entries
    ]
    caption = "The models and their AIC, of which lower is better."
    if len(scored) < len(entries):
        caption += " A dash means that no fit has a maximised likelihood; that of REML cannot compare models."
    header = tables.headings("Analysis", "Model", "AIC", "Above the least", text_columns=2)
    yield tables.table(line(caption), header, [rows], wrapping=(1,), name="likelihoods")
    every = [entry for own in entries.values() for entry in own]
    if len(_first(entries, "elpd_loo")) > 1:
        yield from loo_blocks(every, _NAMES)
    if len(_first(entries, EVIDENCE)) > 1:
        yield from evidence_blocks(every, _NAMES)


def _model(analysis: Analysis) -> str:
    errors = f"ar: {analysis.ar}" if analysis.ar else analysis.covariance
    details = [analysis.family, analysis.link, errors, analysis.weights and "weighted"]
    return f"{analysis.formula} ({', '.join(str(detail) for detail in details if detail)})"
