"""Surv() and strata() as numbers."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bothways import limits
from bothways.arrays import Floats, Integers, Mask
from bothways.config.schema import Analysis
from bothways.design.factors import level_named
from bothways.design.records import Response
from bothways.design.response import Outcome, refuse_rows
from bothways.errors import InputError, UnsettledError, listing, quoted
from bothways.families.support import Times
from bothways.formula.evaluate import Evaluator
from bothways.formula.survival import surv_of
from bothways.formula.syntax import Node
from bothways.formula.values import Labels, LevelIndex, as_labels
from bothways.reading.scan import Spool
from bothways.reading.table import Table

_CODINGS = (("0", "1"), ("1", "2"), ("false", "true"), ("no", "yes"))
"""Censored, and then the event."""
_TIE = 1e-12  # times that differ by this share differ by rounding alone, as 0.3 and 0.1 + 0.2 do


def read_times(node: Node, analysis: Analysis, table: Table, support: Times, weights: Floats | None) -> Outcome:
    parts = surv_of(node)
    evaluator = Evaluator(table)
    stop = _times(parts.stop, evaluator, table)
    if not support.may_be_zero:
        advice = "If it was under one unit, enter half a unit. `family: cox` takes times of zero."
        refuse_rows(parts.stop, evaluator, stop, stop == 0, f"but `family: {analysis.family}` needs more. {advice}")
    start = None
    if parts.start is None:
        stop = _tied(stop)
    else:
        start, stop = np.split(_tied(np.r_[_times(parts.start, evaluator, table), stop]), 2)
        complaint = f"which is not before {quoted(parts.stop.label)}. Each row's start must come before its stop."
        refuse_rows(parts.start, evaluator, start, start >= stop, complaint)
    if not stop.any():
        raise InputError(f"{quoted(parts.stop.label)} is zero in every row, so there is no follow-up.")
    event, is_event = _status(parts.status, analysis.event, evaluator, table)
    if weights is not None and weights @ is_event > max(limits.WEIGHTED_EVENTS, len(stop)):
        raise InputError(f"the frequencies give more events than the limit of {limits.WEIGHTED_EVENTS:,}.")
    return Outcome(Response(node.label, event=event), Times.pack(stop, is_event), start=start)


def _times(node: Node, evaluator: Evaluator, table: Table) -> Floats:
    if node.kind == "name" and table.columns[node.column].kind == "date":
        raise InputError(
            f"{quoted(node.label)} holds dates, but Surv() needs the time since each row's origin. "
            f"Subtract the date of entry, as in {node.text} - entry."
        )
    times = evaluator.numbers(node)
    advice = "If it marks a gap, add it to `missing`."
    refuse_rows(node, evaluator, times, times < 0, f"but a time cannot be negative. {advice}")
    return times


def _tied(times: Floats) -> Floats:
    ranked = np.sort(times)
    gaps = np.diff(ranked)
    is_near = gaps <= _TIE * ranked[1:]
    if not gaps[is_near].any():
        return times
    distinct = ranked[np.r_[True, ~is_near]]
    return distinct[np.searchsorted(distinct, times, "right") - 1]


def _status(node: Node, event: str | None, evaluator: Evaluator, table: Table) -> tuple[str, Mask]:
    """The value that marks an event, and the rows that have it."""
    labels = as_labels(evaluator.variable(node))
    values = _codes(labels)
    present = {value for value, count in zip(values, labels.counts(), strict=True) if count}
    if len(present) > 2:
        raise _odd_status(node, labels, table)
    if present == {"1"} and node.kind == "name":  # whether 1 is the event shows only in the rows that were left out
        content = table.columns[node.column].content
        whole = Table(table.columns, np.arange(content.length if isinstance(content, Spool) else len(content)))
        present |= {"2"} & set(_codes(as_labels(whole.values(node.column))))
    if event is not None:
        chosen = values[LevelIndex(labels.levels).require(level_named(event, labels), node.label)]
    else:
        chosen = _usual_event(node, labels, present, table)
    is_event = np.array([value == chosen for value in values])[labels.codes]
    if not is_event.any():
        raise InputError(f"there are no events: {quoted(node.label)} is never {chosen} in the rows used.")
    return labels.levels[values.index(chosen)], is_event


def _codes(labels: Labels) -> list[str]:
    """What each level is taken for: a file's code, or its text in lower case."""
    if labels.labelled and labels.numbers is not None:
        return [f"{number:g}" for number in labels.numbers]
    return [level.lower() for level in labels.levels]


def _usual_event(node: Node, labels: Labels, present: set[str], table: Table) -> str:
    coding = next((coding for coding in _CODINGS if present <= set(coding)), None)
    if coding is not None and not labels.labelled:
        return coding[1]
    if labels.numbers is not None and not labels.labelled:
        raise _odd_status(node, labels, table)
    words = labels.present()
    raise UnsettledError(
        f"the status {quoted(node.label)} has the values {listing(map(quoted, words))}. "
        f"Say which one is the event with the `event` key, as in `event: {words[-1]}`."
    )


def _odd_status(node: Node, labels: Labels, table: Table) -> InputError:
    counts = np.where(labels.counts() > 0, labels.counts(), np.inf)
    is_usual = np.isin(labels.levels, ("0", "1", "2")) * len(labels)
    odd = int(np.argmin(counts + is_usual))
    example = "1" if labels.numbers is not None else f'"{labels.present()[-1]}"'
    return InputError(
        f"the status {quoted(node.label)} is {labels.levels[odd]} in {table.place(int(np.argmax(labels.codes == odd)))}"
        f", and has the values {listing(labels.present(), most=6)}. A status is 0 (censored) or 1 (event), or else "
        f"1 (censored) or 2 (event). Mend the value, or name the event: Surv(time, {node.text} == {example})."
    )


@dataclass(frozen=True)
class Strata:
    """The combinations of levels that have a baseline hazard of their own."""

    nodes: list[Node]
    memory: dict[str, Any]
    levels: list[tuple[str, ...]]
    combinations: Integers
    """(stratum, node)."""

    @classmethod
    def learn(cls, calls: tuple[Node, ...], table: Table, evaluator: Evaluator) -> tuple["Strata", Integers]:
        """With the stratum of each row."""
        nodes = [node for call in calls for node in call.children]
        labels = [_labels(node, table, evaluator) for node in nodes]
        codes = np.zeros(len(table), np.int64)
        for own in labels:
            _, first, codes = np.unique(codes * len(own.levels) + own.codes, return_index=True, return_inverse=True)
        combinations = np.column_stack([own.codes[first] for own in labels])
        return cls(nodes, evaluator.memory, [own.levels for own in labels], combinations), codes

    def codes(self, table: Table) -> Integers:
        evaluator = Evaluator(table, memory=self.memory)
        pairs = zip(self.nodes, self.levels, strict=True)
        given = [_labels(node, table, evaluator).recoded(levels).codes.tolist() for node, levels in pairs]
        known = {tuple(row): stratum for stratum, row in enumerate(self.combinations.tolist())}
        codes = np.array([known.get(row, -1) for row in zip(*given, strict=True)])
        if np.any(codes < 0):
            names = listing(quoted(node.label) for node in self.nodes)
            raise InputError(f"{table.place(int(codes.argmin()))} is in a stratum of {names} that no fitted row is in.")
        return codes


def _labels(node: Node, table: Table, evaluator: Evaluator) -> Labels:
    return table.labels(node.column) if node.kind == "name" else as_labels(evaluator.variable(node))
