"""Sums over the rows at risk at each event, with Efron's handling of ties.

A moment is a time at which some stratum has events. Of d events at one moment, the l-th (from 0) has the risk set
in which each of those d rows counts 1 - l/d. Every array has rows, moments or events down its first axis.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csc_array, csr_array

from bothways.arrays import Floats, Integers
from bothways.design.design import Design
from bothways.design.kaplan_meier import Spells


@dataclass(frozen=True)
class RiskSets:
    spells: Spells
    strata: Integers
    """Of each row."""
    times: Floats
    """Of each moment, rising within each stratum."""
    bounds: Integers
    """Where each stratum's moments begin, and where the last one's end."""
    first: Integers
    after: Integers
    """Each row is at risk from its `first` moment up to, but not at, this one."""
    copies: Floats
    """How many tied observations each row is."""

    @classmethod
    def of(cls, design: Design) -> "RiskSets":
        spells = Spells.of(design)
        strata = design.vector("strata", 0).astype(np.int64)
        distinct, ranks = np.unique(spells.stop, return_inverse=True)
        span = len(distinct) + 1
        stops = strata * span + ranks + 1
        keys, places = np.unique(stops, return_inverse=True) if strata.any() else (np.arange(1, span), ranks)
        has_event = np.bincount(places[spells.is_event], minlength=len(keys)) > 0
        moments = keys[has_event]
        bounds = np.searchsorted(moments, np.arange(strata.max() + 2) * span)
        first = bounds[strata]
        if np.isfinite(spells.start[0]):
            first = np.searchsorted(moments, strata * span + np.searchsorted(distinct, spells.start, "right"), "right")
        after = np.cumsum(has_event.astype(np.int64))[places]
        return cls(spells, strata, distinct[moments % span - 1], bounds, first, after, design.copies())

    @cached_property
    def _changes(self) -> csc_array:
        """(moment, row): 1 where a row joins the risk set as time runs backwards, and -1 where it leaves.

        It is stored by row of the data: as these have equally many entries, its products are several times as fast.
        """
        joins = np.flatnonzero(self.after > self.first)
        leaves = joins[self.first[joins] > self.bounds[self.strata[joins]]]
        signs = np.r_[np.ones(len(joins)), -np.ones(len(leaves))]
        places = np.r_[self.after[joins], self.first[leaves]] - 1, np.r_[joins, leaves]
        return csc_array((signs, places), (len(self.times), len(self.strata)))

    @cached_property
    def _failures(self) -> csr_array:
        """(moment, row): 1 where the row has its event."""
        rows = np.flatnonzero(self.spells.is_event)
        return csr_array((np.ones(len(rows)), (self.after[rows] - 1, rows)), (len(self.times), len(self.strata)))

    @cached_property
    def counts(self) -> Integers:
        """Of the events at each moment."""
        return np.rint(self._failures @ self.copies).astype(np.int64)

    @cached_property
    def event_bounds(self) -> Integers:
        """Where each moment's events begin, and where the last one's end."""
        return np.r_[0, np.cumsum(self.counts)]

    @cached_property
    def moments(self) -> Integers:
        """Of each event."""
        return np.repeat(np.arange(len(self.times)), self.counts)

    @cached_property
    def _efron(self) -> csr_array:
        """(event, twice the moments): 1 for the moment's whole risk set, and then -l/d for the rows that fail in it."""
        events, count = np.arange(len(self.moments)), len(self.times)
        shares = (events - self.event_bounds[self.moments]) / self.counts[self.moments]
        entries = np.c_[np.ones(len(events)), -shares].ravel(), np.c_[self.moments, count + self.moments].ravel()
        return csr_array((*entries, 2 * np.arange(len(events) + 1)), (len(events), 2 * count))

    @cached_property
    def _of_events(self) -> csc_array:
        return self._efron.T

    @cached_property
    def _ends(self) -> tuple[Integers, Integers | None]:
        """Each row's places in `spread`'s table: of its last moment, and if any row enters late, of the one before."""
        is_at_risk = self.after > self.first
        last = self.after * is_at_risk + len(self.times) * (self.spells.is_event & self._has_ties)
        before = self.first * (is_at_risk & (self.first > self.bounds[self.strata]))
        return last, before if before.any() else None

    @property
    def _has_ties(self) -> bool:
        return len(self.moments) > len(self.times)

    def sums(self, values: Floats) -> Floats:
        """(row, k) -> (event, k): over each event's risk set. The values include the rows' weights."""
        totals = self.running(self._changes @ values, backwards=True)
        if not self._has_ties:
            return totals
        return self._efron @ np.concatenate([totals, self._failures @ values])

    def spread(self, values: Floats) -> Floats:
        """(event, k) -> (row, k): the transpose of `sums`, which adds up the events that each row is at risk at."""
        count, (last, before) = len(self.times), self._ends
        # A zero, the sums up to each moment, and under ties the same again for the rows that fail in it.
        table = np.concatenate([np.zeros_like(values[:1]), self._of_events @ values if self._has_ties else values])
        totals = self.running(table[1 : count + 1])
        if self._has_ties:
            table[count + 1 :] += totals
        found = table.take(last, axis=0)
        return found if before is None else found - table.take(before, axis=0)

    @cached_property
    def _members(self) -> csr_array:
        events = np.arange(len(self.moments))
        return csr_array((np.ones(len(events)), events, self.event_bounds))

    def by_moment(self, values: Floats) -> Floats:
        """(event, k) -> (moment, k): the sums."""
        return self._members @ values if self._has_ties else values.copy()

    def of_failures(self, values: Floats) -> Floats:
        """(row, k) -> (moment, k): the sums over the rows that have their event then."""
        return self._failures @ values

    def running(self, values: Floats, backwards: bool = False) -> Floats:
        """Cumulative sums over each stratum's moments, in place. One sum over all strata would lose small ones."""
        starts, lengths = self.bounds[:-1], np.diff(self.bounds)
        direction = -1 if backwards else 1
        if len(lengths) <= lengths.max():
            for start, length in zip(starts.tolist(), lengths.tolist(), strict=True):
                own = values[start : start + length][::direction]
                np.cumsum(own, axis=0, out=own)
            return values
        origins = starts + lengths - 1 if backwards else starts
        for step in range(1, lengths.max()):  # many short strata, as with matched sets
            places = origins[lengths > step] + direction * step
            values[places] += values[places - direction]
        return values

    def last_moments(self, strata: Integers, times: Floats) -> Integers:
        """The last moment of each stratum up to each time, or -1 if there is none."""
        found = np.full(len(times), -1)
        for stratum in np.unique(strata).tolist():
            start, stop = self.bounds[stratum : stratum + 2]
            passed = np.searchsorted(self.times[start:stop], times[strata == stratum], "right")
            found[strata == stratum] = np.where(passed > 0, start + passed - 1, -1)
        return found

    @cached_property
    def ends(self) -> Floats:
        """Of each stratum's follow-up."""
        found = np.zeros(len(self.bounds) - 1)
        np.maximum.at(found, self.strata, self.spells.stop)
        return found
