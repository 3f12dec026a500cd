"""What `verify` or `diff` found, and which changes alter what a reader concludes."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Literal

from bothways.audit.compare import Compared, Verdict
from bothways.audit.published import Key, Published, Row, Tables
from bothways.audit.tolerance import is_count, number, spread

_TABLE = "estimates.csv"


@dataclass(frozen=True)
class Conclusion:
    key: Key
    change: str
    beyond_chance: bool
    """False where a number on the very edge crossed it within Monte Carlo error."""
    by_correction: bool = False


class State(StrEnum):
    HOLDS = "holds"
    BROKEN = "broken"
    UNCHECKED = "not checked"


@dataclass(frozen=True)
class Link:
    """One step of the chain from raw inputs to pages."""

    state: State
    detail: str = ""
    """Full sentences: what was done, or why it was not."""


OF_ANOTHER_RELEASE = Link(State.UNCHECKED, "Another release made them.")


@dataclass(frozen=True)
class PrintedNumber:
    """A number of a paper, against the recomputed one."""

    analysis: str
    fit: str
    term: str
    summary: str
    printed: str
    recomputed: float | None
    allowed: float
    consistent: bool
    convention: str = ""
    """Of standard errors, where the table follows another than the fit."""
    could_be_chance: bool = False
    """Whether too few digits were printed to be sure of that convention."""


@dataclass(frozen=True)
class Outcome:
    command: Literal["verify", "diff"]
    numbers: Sequence[Compared]
    conclusions: Sequence[Conclusion]
    inputs: dict[str, list[str]]
    """For each of data, config, code and environment, what differs."""
    resolution: dict[str, float]
    """See `resolution`. Empty where identical bytes were demanded."""
    identical_bytes: bool = False
    from_extracts: bool = False
    """Whether a bundle's extracts stood in for the data files."""
    other_seed: bool = False
    """Whether the config file has another seed than the report's, which is the one recomputed."""
    problems: Sequence[str] = ()
    """Reasons to fail, beside the numbers."""
    unchecked: Sequence[str] = ()
    notes: Sequence[str] = ()
    raw_to_data: Link = Link(State.UNCHECKED, "The data were taken as given.")
    data_to_numbers: Link = Link(State.UNCHECKED)
    numbers_to_pages: Link = Link(State.UNCHECKED)
    cautions: Sequence[str] = ()
    """For the first line, so free of users' text. They fail nothing, and `notes` has their details."""
    printed: Sequence[PrintedNumber] = ()
    """Those of `--published`."""
    page: str = ""
    """Where the page on them was written."""

    @property
    def pages_checked(self) -> bool:
        return self.numbers_to_pages.state is not State.UNCHECKED

    @property
    def counts(self) -> dict[Verdict, int]:
        found = Counter(number.verdict for number in self.numbers)
        return {verdict: found[verdict] for verdict in Verdict}

    @property
    def changed(self) -> list[Compared]:
        return [number for number in self.numbers if number.verdict is Verdict.CHANGED]

    @property
    def corrected(self) -> list[Compared]:
        return [number for number in self.numbers if number.verdict is Verdict.CORRECTED]

    @property
    def passed(self) -> bool:
        return self.report_passed and all(number.consistent for number in self.printed)

    @property
    def report_passed(self) -> bool:
        """`diff` asks whether any number moved, for whatever reason."""
        if self.command == "diff" and self.corrected:
            return False
        if self.raw_to_data.state is State.BROKEN:
            return False
        return not (self.changed or self.problems or any(found.beyond_chance for found in self.conclusions))


def resolution(numbers: Sequence[Compared], tables: Tables) -> dict[str, float]:
    """The largest difference that would have passed, in standard errors, for each kind of number."""
    largest: dict[str, float] = {}
    for found in numbers:
        row = tables[found.table].get(found.key, {})
        if is_count(row) and found.column != "estimate":
            continue
        if found.allowed is not None and found.column in ("estimate", "sd", "lower", "upper") and (sd := spread(row)):
            kind = "sampled_interval_end" if found.column in ("lower", "upper") else "sampled_mean_or_sd"
            kind = kind if found.sampled else "exact"
            largest[kind] = max(largest.get(kind, 0), found.allowed / sd)
    return largest


def changed_conclusions(old: Published, new: Published, numbers: Sequence[Compared]) -> list[Conclusion]:
    verdicts = {(found.key, found.column): found.verdict for found in numbers if found.table == _TABLE}
    corrected = {(found.analysis, found.fit) for found in numbers if found.verdict is Verdict.CORRECTED}
    conclusions = list(_statuses(old.manifest, new.manifest, corrected))
    for key, after in new.tables[_TABLE].items():
        before = old.tables[_TABLE].get(key)
        for columns, change in _changes(before, after) if before else ():
            found = {verdicts.get((key, column)) for column in columns}
            if Verdict.CORRECTED in found:
                conclusions.append(Conclusion(key, f"{change}, by a correction", True, True))
            elif found & {Verdict.CHANGED, Verdict.MONTE_CARLO}:
                conclusions.append(Conclusion(key, change, Verdict.CHANGED in found))
        if before and verdicts.get((key, "estimate")) is Verdict.CORRECTED and _moved_far(before, after):
            conclusions.append(Conclusion(key, "a correction moved the estimate by over a standard error", True, True))
    return sorted(conclusions, key=lambda conclusion: not conclusion.beyond_chance)


def _moved_far(old: Row, new: Row) -> bool:
    before, after, error = number(old.get("estimate")), number(new.get("estimate")), spread(new)
    return before is not None and after is not None and error is not None and abs(before - after) > error


def _statuses(old: Mapping[str, Any], new: Mapping[str, Any], corrected: set[tuple[str, str]]) -> Iterator[Conclusion]:
    for name, analysis in new["analyses"].items():
        for label, fit in analysis["fits"].items():
            before = old["analyses"].get(name, {"fits": {}})["fits"].get(label, fit)["status"]
            if before != fit["status"]:
                change = f"the status went from {before} to {fit['status']}"
                is_mended = fit["status"] == "ok" and (name, label) in corrected
                yield Conclusion((("analysis", name), ("fit", label)), change, True, is_mended)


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
