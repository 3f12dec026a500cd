"""The levels of absorbed effects, and the rows that say nothing about the slopes once their level has an effect."""

from dataclasses import dataclass, replace

import numpy as np

from bothways.arrays import Floats, Integers, Mask, ranked
from bothways.config.schema import Analysis
from bothways.design.absorbed import Absorbed, EffectSet
from bothways.design.absorbed_newton import pull_of
from bothways.design.rows import Selection
from bothways.design.survey_rows import clusters_of
from bothways.errors import InputError, counted, listing, quoted
from bothways.families import Family
from bothways.families.support import Amounts
from bothways.formula.evaluate import Evaluator
from bothways.formula.parts import set_name
from bothways.formula.syntax import Node
from bothways.formula.values import Labels, as_labels
from bothways.reading.table import Table

_IF_AN_INSTRUMENT = "If it is an instrument, as in AER's ivreg, write y ~ controls | x ~ z."


@dataclass(frozen=True)
class Kept:
    """Of the complete rows, those that are fitted."""

    sets: tuple[tuple[Node, ...], ...]
    codes: list[Integers]
    """Of those rows in each set, counted from 0 without gaps."""
    mask: Mask
    dropped: Absorbed
    sizes: list[Integers]
    """The rows of each level."""

    @classmethod
    def every_row(cls, sets: tuple[tuple[Node, ...], ...], table: Table, evaluator: Evaluator) -> "Kept":
        codes, sizes = list[Integers](), list[Integers]()
        for first, *others in sets:
            labels = _labels(first, table, evaluator)
            own, counts = labels.codes, labels.sizes
            if not counts.all():
                own, counts = renumbered(own), counts[counts > 0]
            for node in others:
                further = _labels(node, table, evaluator)
                own = renumbered(own.astype(np.int64) * len(further.levels) + further.codes)
            codes.append(own.astype(np.int32, copy=False))
            sizes.append(np.bincount(own) if others else counts)
        return cls(sets, codes, np.ones(len(table), bool), Absorbed(()), sizes)

    def of(self, values: Floats) -> Floats:
        """From the complete rows to these."""
        return values if len(self.codes[0]) == len(values) else values[self.mask]

    def informative(self, family: Family, y: Floats, frequency: Floats | None) -> "Kept":
        """Leaving out one level's rows may leave another level with a single row, so this goes on until none does."""
        pull = None if isinstance(family.support, Amounts) else self.of(pull_of(family, y))
        counts = None if frequency is None else self.of(frequency)
        codes, rows, dropped = self.codes, np.arange(len(self.codes[0]), dtype=np.int32), self.dropped
        settled = index = 0
        while settled < len(codes) and len(rows):
            own = codes[index]
            sizes = self.sizes[index] if codes is self.codes else np.bincount(own)
            is_single = (sizes if counts is None else np.bincount(own, counts)) == 1
            is_constant = np.zeros_like(is_single)
            if pull is not None:
                is_constant = (np.abs(np.bincount(own, pull)) == sizes) & (sizes > 0) & ~is_single
                dropped = replace(
                    dropped,
                    constant_groups=dropped.constant_groups + int(is_constant.sum()),
                    constant_rows=dropped.constant_rows + int(sizes[is_constant].sum()),
                )
            settled, index = settled + 1, (index + 1) % len(codes)
            if is_single.any() or is_constant.any():
                dropped = replace(dropped, singletons=dropped.singletons + int(is_single.sum()))
                stays = np.flatnonzero(~(is_single | is_constant)[own])
                codes, rows = [each[stays] for each in codes], rows[stays]
                pull = None if pull is None else pull[stays]
                counts = None if counts is None else counts[stays]
                settled = 1
        return self if codes is self.codes else self._only(rows, dropped)

    def without_separated(self, separated: Mask) -> "Kept":
        dropped = replace(self.dropped, separated=self.dropped.separated + int(separated.sum()))
        return self._only(np.flatnonzero(~separated), dropped)

    def _only(self, rows: Integers, dropped: Absorbed) -> "Kept":
        if not len(rows):
            raise InputError(self._nothing_left(dropped))
        mask = np.zeros_like(self.mask)
        mask[np.flatnonzero(self.mask)[rows]] = True
        codes = [renumbered(own[rows]) for own in self.codes]
        return Kept(self.sets, codes, mask, dropped, [np.bincount(own) for own in codes])

    def _nothing_left(self, dropped: Absorbed) -> str:
        causes = {
            "alone in a level": dropped.singletons,
            "in levels whose response never varies": dropped.constant_rows,
            "predicted with certainty (separation)": dropped.separated,
        }
        found = listing(f"{counted(count, 'row')} {cause}" for cause, count in causes.items() if count)
        remedy = "Remove the predictor that separates them." if dropped.separated else "Absorb a coarser grouping."
        return (
            f"with fixed effects of {listing(quoted(set_name(own)) for own in self.sets)}, no row is left to estimate "
            f"the coefficients from: there are {found}. {remedy}"
        )

    @property
    def by_name(self) -> dict[str, Integers]:
        return dict(zip(map(set_name, self.sets), self.codes, strict=True))

    def within(self, selection: Selection, analysis: Analysis) -> Selection:
        """`selection` has the complete rows."""
        dropped, sizes = self.dropped, selection.stratum_sizes
        if sizes is not None:  # a stratum may have lost all of its rows
            clusters = clusters_of(selection.table, analysis, sizes)
            sizes = clusters.sizes[np.unique(clusters.strata[clusters.of_rows[self.mask]])].tolist()
        counts = {
            "singleton": dropped.singletons,
            "no_variation": dropped.constant_rows,
            "separated": dropped.separated,
        }
        return selection._replace(
            table=selection.table.where(self.mask),
            weights=None if selection.weights is None else self.of(selection.weights),
            left_out=selection.left_out | counts,
            stratum_sizes=sizes,
        )

    def record(self, frequency: Floats | None) -> Absorbed:
        """`frequency` is of the rows kept."""
        sets = []
        for variables, codes, rows in zip(self.sets, self.codes, self.sizes, strict=True):
            sizes = rows if frequency is None else np.bincount(codes, frequency)
            spread = float(sizes.min()), float(np.median(sizes)), float(sizes.max())
            sets.append(EffectSet(set_name(variables), tuple(node.label for node in variables), len(sizes), *spread))
        return replace(self.dropped, sets=tuple(sets))


def _labels(node: Node, table: Table, evaluator: Evaluator) -> Labels:
    if node.kind != "name":
        value = evaluator.variable(node)
        if isinstance(value, np.ndarray) and value.ndim > 1:
            raise InputError(f"{node.text} has several columns, so it cannot be absorbed. Move it before the |.")
        return as_labels(value)
    labels = table.labels(node.column)
    is_number = table.columns[node.column].kind == "number"
    if is_number and labels.numbers is not None and np.any(labels.numbers % 1 > 0) and np.any(labels.counts() == 1):
        raise InputError(
            f"{quoted(node.label)} comes after |, so each of its values would have a fixed effect, but it holds "
            f"measurements. If they do name groups, write factor({node.text}). {_IF_AN_INSTRUMENT}"
        )
    return labels


def renumbered(codes: Integers) -> Integers:
    """In the same order, without the numbers that no row has."""
    return ranked(codes, np.int32)[1]
