"""The changes that alter what a reader concludes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from bothways.audit.compare import Compared, Verdict
from bothways.audit.published import Key, Published, Row
from bothways.audit.tolerance import number

_TABLE = "estimates.csv"


@dataclass(frozen=True)
class Conclusion:
    key: Key
    change: str
    beyond_chance: bool
    """False where a number on the very edge crossed it within Monte Carlo error."""


def changed_conclusions(old: Published, new: Published, numbers: Sequence[Compared]) -> list[Conclusion]:
    verdicts = {(found.key, found.column): found.verdict for found in numbers if found.table == _TABLE}
    conclusions = list(_statuses(old.manifest, new.manifest))
    for key, after in new.tables[_TABLE].items():
        before = old.tables[_TABLE].get(key)
        for columns, change in _changes(before, after) if before else ():
            found = {verdicts.get((key, column)) for column in columns}
            if found & {Verdict.CHANGED, Verdict.MONTE_CARLO}:
                conclusions.append(Conclusion(key, change, Verdict.CHANGED in found))
    return sorted(conclusions, key=lambda conclusion: not conclusion.beyond_chance)


def _statuses(old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[Conclusion]:
    for name, analysis in new["analyses"].items():
        for label, fit in analysis["fits"].items():
            before = old["analyses"].get(name, {"fits": {}})["fits"].get(label, fit)["status"]
            if before != fit["status"]:
                change = f"the status went from {before} to {fit['status']}"
                yield Conclusion((("analysis", name), ("fit", label)), change, True)


def _changes(old: Row, new: Row) -> Iterator[tuple[tuple[str, ...], str]]:
    """Each with the columns that it rests on."""
    before, after = number(old.get("estimate")), number(new.get("estimate"))
    if (before is None) != (after is None):
        yield ("estimate",), f"the estimate {'no longer' if after is None else 'now'} exists"
    elif before is not None and after is not None and min(before, after) < 0 < max(before, after):
        yield ("estimate",), f"the sign changed, from {before:.4g} to {after:.4g}"
    was, now = _interval(old), _interval(new)
    if was and now and _covers_zero(was) != _covers_zero(now):
        ends = " to ".join(f"[{lower:.4g}, {upper:.4g}]" for lower, upper in (was, now))
        yield ("lower", "upper"), f"the interval {'now' if _covers_zero(now) else 'no longer'} covers zero, from {ends}"


def _interval(row: Row) -> tuple[float, float] | None:
    lower, upper = number(row.get("lower")), number(row.get("upper"))
    return None if lower is None or upper is None else (lower, upper)


def _covers_zero(interval: tuple[float, float]) -> bool:
    return interval[0] <= 0 <= interval[1]
