"""An Outcome for the terminal, as Markdown and as JSON."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from bothways.audit.compare import Compared, Verdict
from bothways.audit.markdown import markdown_text, visible
from bothways.audit.outcome import Conclusion, Outcome
from bothways.audit.published import Key
from bothways.audit.tolerance import is_diagnostic
from bothways.errors import counted, listing

JSON_FORMAT = 1
_TERMINAL_LINES, _MARKDOWN_LINES = 8, 200
_MARKDOWN = re.compile(rb"## bothways (verify|diff)\n\n\*\*.*\*\*\n(\n### .*\n\n(- .*\n)+)*")
_JSON_START = re.compile(rb'\{\n "format_version": \d+,\n "passed": (true|false),\n "summary": ')
_LATER = (Verdict.ADDED, Verdict.CORRECTED)
_KINDS = {
    "exact": "standard errors in an exact result",
    "sampled_mean_or_sd": "posterior sd in a sampled mean or sd",
    "sampled_interval_end": "posterior sd in the end of a sampled interval (one step more for a count)",
}


def as_text(outcome: Outcome) -> str:
    lines = [_headline(outcome)]
    for title, items in _parts(outcome, _TERMINAL_LINES):
        lines += [f"{title}:", *(f"  {visible(item)}" for item in items)]
    return "\n".join(lines)


def as_markdown(outcome: Outcome) -> str:
    lines = [f"## bothways {outcome.command}", "", f"**{_headline(outcome)}**"]
    for title, items in _parts(outcome, _MARKDOWN_LINES):
        lines += ["", f"### {title}", "", *(f"- {markdown_text(item)}" for item in items)]
    return "\n".join(lines) + "\n"


def as_json(outcome: Outcome) -> str:
    found = {
        "format_version": JSON_FORMAT,
        "passed": outcome.passed,
        "summary": _headline(outcome),
        "counts": outcome.counts,
        **{name: value for name, value in vars(outcome).items() if name not in ("conclusions", "numbers")},
        "raw_to_data": asdict(outcome.raw_to_data),
        "conclusions": [asdict(found) | {"key": dict(found.key)} for found in outcome.conclusions],
        "numbers": [vars(found) | {"key": dict(found.key)} for found in outcome.numbers],
    }
    return json.dumps(found, indent=1) + "\n"


def is_markdown_summary(path: Path) -> bool:
    """One with paragraphs of the user's own is not."""
    return _start(path).startswith(b"## bothways") and bool(_MARKDOWN.fullmatch(path.read_bytes()))


def is_json_summary(path: Path) -> bool:
    return bool(_JSON_START.match(_start(path)))


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(100)


def _headline(outcome: Outcome) -> str:
    if outcome.command == "diff":
        return "No number changed." if outcome.passed else "Changed: the two reports do not agree."
    if not outcome.passed:
        if outcome.changed:
            return "NOT verified: numbers changed."
        if outcome.corrected and not outcome.problems:
            return "NOT verified: a later release corrected numbers that bear on the conclusions."
        return "NOT verified: the tables agree, but not all else does."
    verified = "Verified from the bundle's extracts" if outcome.from_extracts else "Verified"
    data = "their rows" if outcome.from_extracts else "the data"
    if outcome.corrected:
        verified += f", except for {counted(len(outcome.corrected), 'number')} that a later release corrected"
    if outcome.identical_bytes:
        return f"{verified}: every file is identical to the recomputed one, byte for byte."
    if not outcome.pages_checked:
        return f"{verified}, tables only: the numbers follow from {data}. The pages were not checked."
    but = ", except for what is listed as not checked" if outcome.unchecked else ""
    return f"{verified}{but}: the numbers follow from {data}, and the pages from the numbers."


def _parts(outcome: Outcome, most: int) -> Iterator[tuple[str, list[str]]]:
    changed = sorted(outcome.changed, key=lambda number: is_diagnostic(number.column))
    counts = {verdict: count for verdict, count in outcome.counts.items() if count or verdict not in _LATER}
    parts = {
        "Changed conclusions": [_conclusion(found) for found in outcome.conclusions],
        "Problems": list(outcome.problems),
        "Numbers": [", ".join(f"{count:,} {verdict}" for verdict, count in counts.items())],
        "Changed numbers": [_change(number, outcome.command) for number in changed],
        "Corrected by a later release, so not comparable": _corrections(outcome),
        "Inputs": list(_inputs(outcome)),
        "Could have been missed": [
            f"a difference below {_rounded_up(outcome.resolution[kind])} {words}"
            for kind, words in _KINDS.items()
            if kind in outcome.resolution
        ],
        "Not checked": list(outcome.unchecked),
        "Notes": list(outcome.notes),
    }
    for title, items in parts.items():
        if len(items) > most:
            yield title, [*items[:most], f"and {len(items) - most:,} more; --json lists all"]
        elif items:
            yield title, items


def _conclusion(found: Conclusion) -> str:
    text = f"{_named(found.key)}: {found.change}"
    return text if found.beyond_chance else f"{text} (within Monte Carlo error)"


def _corrections(outcome: Outcome) -> list[str]:
    counts = Counter((_named(found.key[:2]), found.reason) for found in outcome.corrected)
    return [f"{where}: {counted(count, 'number')}, as {reason}" for (where, reason), count in counts.items()]


def _inputs(outcome: Outcome) -> Iterator[str]:
    for name, found in outcome.inputs.items():
        if found:
            more = f"; and {len(found) - 4:,} more" if len(found) > 4 else ""
            yield f"{name} differs: {'; '.join(found[:4])}{more}"
    if same := [name for name, found in outcome.inputs.items() if not found]:
        yield f"the same {listing(same)}"


def _change(number: Compared, command: str) -> str:
    old, new = ("published", "recomputed") if command == "verify" else ("old", "new")
    where = f"{number.table}, {_named(number.key)}"
    if number.old is None or number.new is None:
        return f"{where}: this row is only in the {new if number.old is None else old} table"
    allowed = "" if number.allowed is None else f" (allowed difference {number.allowed:.2g})"
    allowed = " (the rest of the row shows the same draws)" if number.same_draws else allowed
    return f"{where}, {number.column}: {old} {number.old[:40] or 'empty'}, {new} {number.new[:40] or 'empty'}{allowed}"


def _named(key: Key) -> str:
    words = (f"{column} {value}" if column in ("row", "type", "n", "copy") else value for column, value in key)
    return ", ".join(word for word in words if word != "coefficient")


def _rounded_up(value: float) -> str:
    unit = 10.0 ** (math.floor(math.log10(value)) - 1) if 0 < value < math.inf else 0
    return f"{math.ceil(value / unit - 1e-3) * unit if unit else value:.2g}"
