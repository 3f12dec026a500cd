"""A verdict for every number in two sets of tables."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from bothways.audit import tolerance
from bothways.audit.published import Key, Row, Tables
from bothways.audit.tolerance import MonteCarlo, error_of, number
from bothways.config.catalogue import FAMILIES
from bothways.results.tables import KEY_COLUMNS

_SAME_DRAWS = 1e-9  # standard errors; far below rounding, so that chains that slowly drift apart do not qualify
_WITNESSES = ("bias", "rmse", "width", "mcse_bias", "mcse_rmse", "mcse_width")


class Verdict(StrEnum):
    IDENTICAL = "identical"
    ROUNDING = "equal to rounding"
    MONTE_CARLO = "within Monte Carlo error"
    CHANGED = "changed"
    ADDED = "added by a later release"
    CORRECTED = "corrected by a later release"


class Standard(StrEnum):
    """What is asked of the old tables."""

    BYTES = "bytes"
    """The new ones were made in the same environment, so nothing may differ."""
    AUDIT = "audit"
    """They may be forged, so only the new ones' errors count."""
    PEERS = "peers"
    """Both are honest runs, each with errors of its own."""


@dataclass(frozen=True)
class Compared:
    table: str
    key: Key
    column: str
    old: str | None
    new: str | None
    """None where the whole row is absent."""
    verdict: Verdict
    allowed: float | None = None
    """The largest difference that rounding, or chance in a sampled number, could explain."""
    sampled: bool = False
    same_draws: bool = False
    """The rest of the row rules chance out."""
    reason: str = ""
    """Which correction moved it."""

    @property
    def analysis(self) -> str:
        return dict(self.key).get("analysis", "")

    @property
    def fit(self) -> str:
        return dict(self.key).get("fit", "")


def compare_tables(
    old: Tables,
    new: Tables,
    config: Mapping[str, Any],
    standard: Standard,
    chains: Mapping[tuple[str, str], int] | None = None,
) -> list[Compared]:
    """`config` is that of the new tables, and `chains` has the number of each sampled fit."""
    monte_carlo = _monte_carlo(new, config, chains or {})
    return [
        compared
        for table, rows in new.items()
        for key in rows | old[table]
        for compared in _compare_row(table, key, old[table].get(key), rows.get(key), monte_carlo, standard)
    ]


def _monte_carlo(tables: Tables, config: Mapping[str, Any], chains: Mapping[tuple[str, str], int]) -> MonteCarlo:
    rows = [row for table in tables.values() for row in table.values()]
    sizes: dict[tuple[str, str], float] = {}
    for row in rows:
        if size := number(row.get("ess_tail")):
            fit = row.get("analysis", ""), row.get("fit", "")
            sizes[fit] = min(size, sizes.get(fit, size))
    comparisons = sum(error_of(row, column) is not None for row in rows for column in row if row[column])
    yes_or_no = frozenset(name for name, analysis in config["analyses"].items() if _is_yes_or_no(analysis))
    return MonteCarlo(comparisons, config["level"], sizes, yes_or_no, chains)


def _is_yes_or_no(analysis: Mapping[str, Any]) -> bool:
    family = FAMILIES.get(str(analysis.get("family")))
    return family is not None and not {"events", "classes", "thresholds"}.isdisjoint(family.traits)


def _compare_row(
    table: str, key: Key, old: Row | None, new: Row | None, monte_carlo: MonteCarlo, standard: Standard
) -> Iterator[Compared]:
    if old is None or new is None:
        yield Compared(table, key, "", None if old is None else "", None if new is None else "", Verdict.CHANGED)
        return
    pinned = standard is Standard.AUDIT and _same_draws(old, new)
    for column in new | old:
        before, after = old.get(column, ""), new.get(column, "")
        if column in KEY_COLUMNS or not (before or after):
            continue
        x, y = number(before), number(after)
        if x is None or y is None or standard is Standard.BYTES:
            if before != after or y is not None:
                verdict = Verdict.IDENTICAL if before == after else Verdict.CHANGED
                yield Compared(table, key, column, before, after, verdict)
            continue
        close = tolerance.rounding(new, column, y)
        allowed, error = None, error_of(new, column)
        if tolerance.is_diagnostic(column):
            passes = tolerance.diagnostics_agree(new, column, x, y)
            if column == "rhat" and not pinned:
                passes = passes or abs(x - y) <= monte_carlo.rhat_allowance(new)
        elif column == "den_df" and new.get("imputations"):  # it follows the variance between imputations, wildly
            passes = x > 0 and not pinned
        elif error is not None and min(x, y) > 0 and tolerance.is_p_value(new, column):  # judged by its logarithm
            spread = (error_of(old, column) or 0) / x if standard is Standard.PEERS else error / y
            reach = monte_carlo.allowance(new, column, math.hypot(error / y, spread))
            passes = abs(math.log(x / y)) <= reach and not pinned
        else:
            other = error_of(old, column) if standard is Standard.PEERS else error
            allowed = close
            if error is not None or other is not None:
                allowed += monte_carlo.allowance(new, column, math.hypot(error or 0, other or 0))
            passes = abs(x - y) <= allowed and not pinned
        verdict = _verdict(x, y, close, passes)
        yield Compared(table, key, column, before, after, verdict, allowed, error is not None, pinned)


def _verdict(old: float, new: float, close: float, passes: bool) -> Verdict:
    if abs(old - new) <= close:
        return Verdict.IDENTICAL if old == new else Verdict.ROUNDING
    return Verdict.MONTE_CARLO if passes else Verdict.CHANGED


def _same_draws(old: Row, new: Row) -> bool:
    """Whether the row's other numbers show that both runs drew the same values, so that chance excuses nothing.

    It takes a spread and a location: mirrored draws keep their spread, and partly changed ones may keep a quantile.
    """

    def agrees(column: str) -> bool:
        x, y = number(old.get(column)), number(new.get(column))
        return x is not None and y is not None and abs(x - y) < _SAME_DRAWS * (tolerance.spread(new) or 0)

    if "datasets" in new:
        return _same_datasets(old, new)
    if "mcse_f" in new:
        errors = number(old.get("mcse_f")), number(new.get("mcse_f"))
        return bool(errors[0] and errors[1] and abs(errors[0] - errors[1]) < _SAME_DRAWS * errors[1])
    # A new observation's estimate and interval come from different draws.
    one_sample = error_of(new, "estimate") is not None and new.get("kind") != "new"
    return one_sample and any(map(agrees, ("sd", "mcse"))) and any(map(agrees, ("estimate", "lower", "upper")))


def _same_datasets(old: Row, new: Row) -> bool:
    """The same for a simulation's row, where chance cannot repeat two continuous measures."""
    scale = number(new.get("rmse")) or 0
    pairs = ((number(old.get(column)), number(new.get(column))) for column in _WITNESSES)
    # An estimate that never moves, as a lasso's zero, has the same bias on any data sets.
    varies = (number(new.get("mcse_bias")) or 0) > _SAME_DRAWS * scale
    return varies and sum(bool(x and y and abs(x - y) < _SAME_DRAWS * scale) for x, y in pairs) > 1
