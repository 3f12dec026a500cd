"""What correlated errors need of the rows' times: their stretches, the visits, and enough pairs to learn from."""

from dataclasses import replace

import numpy as np

from bothways import limits
from bothways.arrays import Integers
from bothways.design.design import NO_VISIT, Design, NewRows
from bothways.design.rows import Selection
from bothways.design.stretches import Stretches, write_stretches
from bothways.design.timeline import Timeline
from bothways.errors import InputError, located, quoted
from bothways.reading.table import Table

_FEWEST_UNITS, _LONGEST_UNIT = 10, 250


def with_correlated_errors(design: Design, selection: Selection) -> Design:
    """The store has each row's series already."""
    timeline, store = selection.timeline, design.store
    if timeline is None or not design.outline.correlated:
        return design
    series = store.read("series")
    if design.ar:
        write_stretches(store, series, store.read("periods"), design.ar)
        _require_lags(Stretches.read(store), design.ar)
    else:
        with located("covariance"):
            visits, codes = _visits(timeline, selection.table)
            store.write("visits", codes)
            write_stretches(store, series, codes, 0)
            _require_pairs(Stretches.read(store), visits)
        design = replace(design, visits=visits)
    sizes = np.bincount(series)
    if len(sizes) >= _FEWEST_UNITS and sizes.max() <= _LONGEST_UNIT:
        return replace(design, short_series=len(sizes))
    return design


def at_visits(rows: NewRows, table: Table, selection: Selection, design: Design) -> NewRows:
    """The coded rows of `table`, each with its visit if it names one."""
    timeline = selection.timeline
    if timeline is None or not design.visits:
        return rows
    if timeline.column not in table.columns:
        return rows._replace(horizon=np.full(len(rows.x), NO_VISIT))
    codes = {visit: code for code, visit in enumerate(design.visits)}
    times, which = np.unique(timeline.times_of(table), return_inverse=True)
    return rows._replace(horizon=np.array([codes.get(timeline.label(time), NO_VISIT) for time in times])[which])


def _visits(timeline: Timeline, table: Table) -> tuple[tuple[str, ...], Integers]:
    distinct, codes = np.unique(timeline.times_of(table), return_inverse=True)
    if len(distinct) > limits.VISITS:
        raise InputError(
            f"`order_by` has {len(distinct):,} different times, past the limit of {limits.VISITS} for an unstructured "
            "covariance. Name a column of scheduled visits there, or use `ar` or group terms in its place."
        )
    if len(distinct) < 2:
        raise InputError("the rows used all have one time, so nothing is repeated. Remove `covariance`.")
    return tuple(map(timeline.label, distinct)), codes


def _require_pairs(stretches: Stretches, visits: tuple[str, ...]) -> None:
    together = np.zeros((len(visits), len(visits)), bool)
    for pattern in stretches.patterns:
        together[np.ix_(pattern.times, pattern.times)] = True
    if not together.all():
        one, other = np.argwhere(~together)[0]
        raise InputError(
            f"no unit has a row at both {quoted(visits[one])} and {quoted(visits[other])}, so nothing tells their "
            "correlation. Leave one of these times out with `subset`, or use `ar` or group terms in its place."
        )


def _require_lags(stretches: Stretches, order: int) -> None:
    seen = np.concatenate([pattern.lags.ravel() for pattern in stretches.patterns])
    absent = np.setdiff1d(np.arange(1, order + 1), seen)
    if not len(absent):
        return
    if absent[0] == 1:
        raise InputError(
            "`ar` needs some rows in consecutive periods of one series, but the rows used have none. Check "
            "`series_by`, or leave out the empty periods with `subset`."
        )
    raise InputError(
        f"`ar: {order}` needs rows of one series that are {absent[0]} periods apart, but there are none. "
        f"Use `ar: {absent[0] - 1}`."
    )
