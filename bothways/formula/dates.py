"""Dates in expressions. They are counts of days, so one compared with a plain number would pass unnoticed."""

from collections.abc import Collection, Iterable, Mapping
from datetime import datetime, timedelta

import numpy as np

from bothways.arrays import Floats
from bothways.errors import InputError, quoted
from bothways.formula.syntax import COMPARISONS, Node

_KEEP_DATES = ("I", "lag", "c", "mean", "median", "min", "max", "quantile", "pmin", "pmax")
DATE_UNIT = "days since 1970-01-01"


def days_of(text: str) -> Floats:
    """Since 1970, of an ISO date."""
    if not _is_iso_date(text):
        raise InputError(f'{quoted(text)} is not a date such as "2024-01-31".')
    return np.array((datetime.fromisoformat(text) - datetime(1970, 1, 1)) / timedelta(days=1))


def _is_iso_date(text: str) -> bool:
    try:
        return datetime.fromisoformat(text).tzinfo is None and "-" in text
    except ValueError:
        return False


def check_dates(expressions: Iterable[Node], kinds: Mapping[str, str]) -> None:
    """Refuses a date compared with a number. `kinds` says what each column holds."""
    dates = [name for name, kind in kinds.items() if kind == "date"]
    numbers = [name for name, kind in kinds.items() if kind == "number"]
    for node in (node for tree in expressions for node in tree.walk()):
        if node.is_operator(*COMPARISONS, "%in%") or node.is_call("pmin", "pmax"):
            sides = [side for child in node.children for side in (child.children if child.is_call("c") else [child])]
            _check_sides(node, sides, dates, numbers)
        if node.is_call("as.Date") and not all(_is_date(child, dates) for child in node.children):
            raise InputError(f'{node.text}: it takes a column of dates, or one date such as "2024-01-31".')


def _check_sides(comparison: Node, sides: list[Node], dates: Collection[str], numbers: Collection[str]) -> None:
    dated = [side for side in sides if _is_date(side, dates)]
    others = [side for side in sides if side not in dated]
    if not dated or not others:
        return
    if all(side.kind == "string" for side in dated) and not any(set(side.columns) & set(numbers) for side in others):
        return  # labels that look like dates
    date, other = dated[0], others[0]
    advice = "Compare dates with dates, and numbers with numbers."
    if date.kind != "string":
        operator = comparison.head if comparison.head in COMPARISONS and date is sides[0] else ">="
        advice = f'Write a whole date in quotes: {date.text} {operator} "{_example(other)}".'
    raise InputError(f"{comparison.text} compares the date {date.text} with {other.text}, which is not one. {advice}")


def _example(meant: Node) -> str:
    """2018 and an unquoted 2018-01-01, which is a subtraction, both suggest 2018-01-01."""
    typed = meant.text.replace(" ", "").strip('"')
    return next(filter(_is_iso_date, [typed, f"{typed}-01", f"{typed}-01-01"]), "2024-01-31")


def _is_date(node: Node, dates: Collection[str]) -> bool:
    if node.kind == "name":
        return node.head in dates
    if node.kind == "string":
        return _is_iso_date(node.head)
    if node.kind == "group" or node.is_call(*_KEEP_DATES):
        return any(_is_date(child, dates) for child in node.children)
    if node.is_call("ifelse"):
        return any(_is_date(child, dates) for child in node.children[1:])
    if node.is_operator("+", "-"):  # a date moved by some days is a date, and the gap between two is a number
        return sum(_is_date(child, dates) for child in node.children) == 1
    return node.is_call("as.Date")


def date_label(days: float) -> str:
    moment = datetime(1970, 1, 1) + timedelta(seconds=round(days * 86_400))
    return moment.isoformat(" ").removesuffix(" 00:00:00")
