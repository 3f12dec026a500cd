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
from bothways.audit.outcome import OF_ANOTHER_RELEASE, Conclusion, Outcome, PrintedNumber, State
from bothways.audit.published import Key
from bothways.audit.tolerance import is_diagnostic
from bothways.errors import counted, listing

JSON_FORMAT = 1
_TERMINAL_LINES, _MARKDOWN_LINES = 8, 200
_MARKDOWN = re.compile(rb"## bothways (verify|diff)\n\n\*\*.*\*\*\n(\n### .*\n\n(- .*\n)+)*")
_JSON_START = re.compile(rb'\{\n "format_version": \d+,\n "passed": (true|false),\n "summary": ')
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
        "pages_checked": outcome.pages_checked,
        **{name: value for name, value in vars(outcome).items() if name not in ("conclusions", "numbers")},
        "conclusions": [asdict(found) | {"key": dict(found.key)} for found in outcome.conclusions],
        "numbers": [vars(found) | {"key": dict(found.key)} for found in outcome.numbers],
    }
    return json.dumps(found, indent=1, default=asdict) + "\n"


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
        return _diff_verdict(outcome)
    verdict = report_verdict(outcome)
    if not outcome.printed:
        return verdict
    if not outcome.report_passed:
        return f"{verdict} {printed_verdict(outcome)}"
    opening = "Consistent." if outcome.passed else "NOT consistent."
    return f"{opening} {printed_verdict(outcome)} The report itself is {verdict[0].lower()}{verdict[1:]}"


def _diff_verdict(outcome: Outcome) -> str:
    counts = outcome.counts
    corrected = f"a later release corrected {counted(len(outcome.corrected), 'number')}"
    if outcome.changed:
        besides = f" Besides, {corrected}." if outcome.corrected else ""
        places = counted(len(outcome.changed), "place")
        return f"Changed: the two reports do not agree. They differ beyond rounding and chance in {places}.{besides}"
    if outcome.corrected:
        return f"Changed: {corrected}. The other numbers agree."
    if not outcome.passed:
        return "Changed: the numbers agree, but the status of a fit does not."
    verdict = "No number changed."
    if counts[Verdict.MONTE_CARLO]:
        verdict = "No number changed by more than Monte Carlo error."
    elif counts[Verdict.ROUNDING]:
        verdict = "No number changed by more than rounding."
    if counts[Verdict.ADDED]:
        verdict += f" A later release added {counts[Verdict.ADDED]:,} of the new report's cells or rows."
    return verdict


def report_verdict(outcome: Outcome) -> str:
    verdict = _success(outcome) if outcome.report_passed else f"NOT verified: {_failure(outcome)}."
    return " ".join([verdict, *outcome.cautions])


def _success(outcome: Outcome) -> str:
    verified, data = "Verified", "the data"
    if outcome.raw_to_data.state is State.HOLDS:
        verified = "Verified from the raw inputs"
    elif outcome.from_extracts:
        verified, data = "Verified from the bundle's extracts", "their rows"
    if outcome.identical_bytes:
        return f"{verified}: every file of the report is identical to the recomputed one, byte for byte."
    numbers = "the numbers"
    if outcome.corrected:
        verified += f", except for {counted(len(outcome.corrected), 'number')} that a later release corrected"
        numbers = "the other numbers"
    if not outcome.pages_checked:
        return f"{verified}, tables only: {numbers} in the CSV files follow from {data}. The pages were not checked."
    return f"{verified}: {numbers} follow from {data}, and the pages from the numbers."


def _failure(outcome: Outcome) -> str:
    """The first thing that is wrong along the chain, as the rest may follow from it."""
    if outcome.raw_to_data.state is State.BROKEN:
        return "the link from the raw inputs to the data is broken"
    effect = "and numbers changed" if outcome.changed else "although no number changed"
    if outcome.inputs.get("data"):
        return f"these are not the data that the report was made from, {effect}"
    if outcome.inputs.get("config"):
        return f"this is not the config that the report was made from, {effect}"
    if outcome.changed and all(number.old is None or number.new is None for number in outcome.changed):
        return "the CSV files do not have the same rows as the recomputed ones"
    if outcome.changed:
        return "numbers changed when the report was recomputed"
    if any(found.beyond_chance and found.by_correction for found in outcome.conclusions):
        return "a later release corrected numbers that bear on the conclusions"
    if any(found.beyond_chance for found in outcome.conclusions):
        return "the numbers agree with the recomputed ones, but the status of a fit does not"
    if outcome.data_to_numbers.state is State.BROKEN:
        return "the numbers in the CSV files are right, but the files of numbers or the manifest differ in other ways"
    if outcome.numbers_to_pages.state is State.BROKEN:
        return "the numbers follow from the data, but a page, table or figure is missing or is not what they give"
    if outcome.pages_checked:
        return "the report follows from the data, but the project has other problems"
    if outcome.numbers_to_pages == OF_ANOTHER_RELEASE:
        return "the numbers in the CSV files follow from the data, but this release cannot check another's pages"
    return "the numbers in the CSV files follow from the data, but the project has other problems"


def printed_verdict(outcome: Outcome) -> str:
    total = len(outcome.printed)
    consistent = sum(number.consistent for number in outcome.printed)
    if total == 1:
        text = f"The printed number {'agrees' if consistent else 'does not agree'} with the recomputed one."
    elif consistent == total:
        text = f"All {total:,} printed numbers agree with the recomputed ones."
    else:
        verb = "differs" if total - consistent == 1 else "differ"
        text = f"Of {total:,} printed numbers, {total - consistent:,} {verb} from the recomputed ones."
    if any(number.convention for number in outcome.printed):
        text += " A table agrees only under another convention for standard errors than the report's."
    if any(number.could_be_chance for number in outcome.printed):
        text += " With so few digits, that could be chance."
    return text


def links(outcome: Outcome) -> list[str]:
    named = {
        "Raw inputs to data": outcome.raw_to_data,
        "Data to numbers": outcome.data_to_numbers,
        "Numbers to pages and tables": outcome.numbers_to_pages,
    }
    return [f"{name}: {link.state}. {link.detail}".strip() for name, link in named.items()]


def _parts(outcome: Outcome, most: int) -> Iterator[tuple[str, list[str]]]:
    changed = sorted(outcome.changed, key=lambda number: is_diagnostic(number.column))
    counts = [f"{count:,} {verdict}" for verdict, count in outcome.counts.items() if count]
    is_verify = outcome.command == "verify"
    inputs = "Inputs, from the report's to those here" if is_verify else "Inputs, from old to new"
    conclusions = "Changed conclusions, from reported to recomputed" if is_verify else "Changed conclusions"
    has_slack = outcome.counts[Verdict.ROUNDING] or outcome.counts[Verdict.MONTE_CARLO]
    parts = {
        "Printed numbers that differ": [_printed(number) for number in outcome.printed if not number.consistent],
        "Printed under another convention": _conventions(outcome),
        "A page on the printed numbers, to send to their author": [outcome.page] if outcome.page else [],
        conclusions: [_conclusion(found) for found in outcome.conclusions if found.beyond_chance],
        "Problems": list(outcome.problems),
        "Links": links(outcome) if is_verify else [],
        "Numbers in the CSV files": [", ".join(counts) or "none"],
        "Changed numbers": [_change(number, outcome.command) for number in changed],
        "On the edge, and crossed it within Monte Carlo error": [
            _conclusion(found) for found in outcome.conclusions if not found.beyond_chance
        ],
        "Corrected by a later release": _corrections(outcome),
        inputs if any(outcome.inputs.values()) else "Inputs": list(_inputs(outcome)),
        "Could have been missed": [
            f"a difference below {_rounded_up(outcome.resolution[kind])} {words}"
            for kind, words in _KINDS.items()
            if has_slack and kind in outcome.resolution
        ],
        "Not checked": list(outcome.unchecked),
        "Notes": list(outcome.notes),
    }
    for title, items in parts.items():
        if len(items) > most:
            yield title, [*items[:most], f"and {len(items) - most:,} more; --json lists all"]
        elif items:
            yield title, items


def _printed(number: PrintedNumber) -> str:
    where = f"{number.analysis}, {number.fit}, {number.term}, {number.summary}: printed {number.printed}"
    if number.recomputed is None:
        return f"{where}, but the recomputed fit has no such number"
    decimals = max(1 - math.floor(math.log10(number.allowed)), 0)
    return f"{where}, recomputed {number.recomputed:.{decimals}f} (allowed difference {number.allowed:.2g})"


def _conventions(outcome: Outcome) -> list[str]:
    found = (
        f"{number.analysis}, {number.fit}: standard errors that are {number.convention}"
        for number in outcome.printed
        if number.convention
    )
    return list(dict.fromkeys(found))


def _conclusion(found: Conclusion) -> str:
    return f"{_named(found.key)}: {found.change}"


def _corrections(outcome: Outcome) -> list[str]:
    counts = Counter((_named(found.key[:2]), found.reason) for found in outcome.corrected)
    return [f"{where}: {counted(count, 'number')}, as {reason}" for (where, reason), count in counts.items()]


def _inputs(outcome: Outcome) -> Iterator[str]:
    for name, found in outcome.inputs.items():
        if name == "config" and not found and outcome.other_seed:
            yield "config differs only in its seed"
        elif found:
            more = f"; and {len(found) - 4:,} more" if len(found) > 4 else ""
            verb = "differ" if name == "data" else "differs"
            yield f"{name} {verb}: {'; '.join(found[:4])}{more}"
    same = [name for name, found in outcome.inputs.items() if not (found or (name == "config" and outcome.other_seed))]
    if same:
        yield f"the same {listing(same)}"


def _change(number: Compared, command: str) -> str:
    old, new = ("reported", "recomputed") if command == "verify" else ("old", "new")
    where = f"{number.table}, {_named(number.key)}"
    if number.old is None or number.new is None:
        return f"{where}: this row is only in the {new if number.old is None else old} table"
    allowed = "" if number.allowed is None else f" (allowed difference {number.allowed:.2g})"
    allowed = " (not chance: the rest of the row shows the same draws)" if number.same_draws else allowed
    return f"{where}, {number.column}: {old} {number.old[:40] or 'empty'}, {new} {number.new[:40] or 'empty'}{allowed}"


def _named(key: Key) -> str:
    words = (f"{column} {value}" if column in ("row", "type", "n", "copy") else value for column, value in key)
    return ", ".join(word for word in words if word != "coefficient")


def _rounded_up(value: float) -> str:
    unit = 10.0 ** (math.floor(math.log10(value)) - 1) if 0 < value < math.inf else 0
    return f"{math.ceil(value / unit - 1e-3) * unit if unit else value:.2g}"
