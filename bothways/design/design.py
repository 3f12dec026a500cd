"""The Design: the rows and coding that every fit of an analysis shares. Its arrays stay on disk."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from threading import RLock
from typing import NamedTuple, TypeVar

import numpy as np

from bothways import serial
from bothways.arrays import Floats, Integers
from bothways.config.catalogue import Outline
from bothways.design import long_matrix
from bothways.design.absorbed import Absorbed, count_parameters, is_nested
from bothways.design.coding import Coding
from bothways.design.instruments import Instruments
from bothways.design.profile import Profile
from bothways.design.projection import Projection
from bothways.design.records import Derived, Grouping, Response
from bothways.design.reduction import Reduction
from bothways.design.stretches import Stretches
from bothways.families import Family, family_of
from bothways.families.links import LOG
from bothways.families.support import Amounts
from bothways.reading.store import Store

_BLOCK_CELLS = 1 << 17
_ONE_AT_A_TIME = RLock()
T = TypeVar("T")


class Block(NamedTuple):
    x: Floats
    """Working columns; see coding.py."""
    y: Floats
    """The response: a proportion if binomial, and the class's number if it has classes."""
    offset: Floats
    weights: Floats
    """Each row's multiplier in the log-likelihood: its weight of any kind, times binomial trials."""
    rows: slice


NEW_GROUP, NO_GROUP = -1, -2
NO_VISIT = -1


class NewRows(NamedTuple):
    x: Floats
    offset: Floats
    precision: Floats
    effects: Floats
    """The standardised columns of every grouping, side by side."""
    groups: Integers
    """(rows, groupings): a level's code, NEW_GROUP, or NO_GROUP for the population's average."""
    horizon: Integers
    """Periods after the last row of its series. Under a free covariance, the code of its visit, or NO_VISIT."""
    origin: Integers
    """That last row."""
    submodels: Floats
    """The working columns of every submodel, side by side."""

    @classmethod
    def of(cls, x: Floats, offset: Floats) -> "NewRows":
        rows = len(x)
        none = np.zeros((rows, 0))
        return cls(x, offset, np.ones(rows), none, none.astype(int), np.zeros(rows, int), np.zeros(rows, int), none)

    def part(self, some: Integers | slice) -> "NewRows":
        return NewRows._make(own[some] for own in self)

    @property
    def side(self) -> Floats:
        """The columns beside x that a mean may depend on."""
        return np.c_[self.effects, self.submodels]

    def with_side(self, design: "Design", side: Floats) -> "NewRows":
        """In no particular group."""
        width = sum(len(grouping.effects) for grouping in design.groupings)
        groups = np.full((len(side), len(design.groupings)), NO_GROUP)
        return self._replace(effects=side[:, :width], submodels=side[:, width:], groups=groups)


@dataclass(frozen=True)
class Design:
    outline: Outline
    response: Response
    coding: Coding
    rows: int
    n: float
    """The number of observations: the rows, or the sum of their frequencies."""
    weighting: str | None
    has_offset: bool
    store: Store
    ar: int = 0
    visits: tuple[str, ...] = ()
    """The times over which the errors have a free covariance."""
    short_series: int = 0
    """How many series have correlated errors, if they are so many and so short that checks take each as a whole."""
    groupings: tuple[Grouping, ...] = ()
    """The one with the most effects first."""
    submodels: dict[str, Coding] = field(default_factory=dict)
    """For each of the family's parameters that has a formula. Its variables follow all earlier ones in the store."""
    group_effects: bool = False
    """Whether fits list each group's own effects."""
    clusters: tuple[str, ...] = ()
    derived: tuple[Derived, ...] = ()
    hypotheses: dict[str, str] = field(default_factory=dict)
    """As the config has them."""
    feedback: tuple[tuple[int, int], ...] = ()
    """(column, lag) of each lagged response that forecasts must fill in from earlier forecasts."""
    instruments: Instruments | None = None
    profile: Profile = field(default_factory=Profile)
    absorbed: Absorbed | None = None

    @property
    def names(self) -> list[str]:
        return self.coding.names

    @property
    def outcomes(self) -> tuple[str, ...]:
        """The label of each linear predictor."""
        return self.response.classes[1:] if self.baseline else ("",)

    @property
    def baseline(self) -> str:
        """The class that each linear predictor compares its own with, if there is one for each."""
        return self.response.classes[0] if self.outline.has("classes") else ""

    @property
    def printed(self) -> slice:
        """The columns whose coefficients are printed. Thresholds, a baseline hazard or absorbed effects take the
        intercept's place.
        """
        is_replaced = self.outline.has("thresholds") or self.outline.has("baseline hazard") or self.outline.absorbed
        return slice(1 if is_replaced else 0, None)

    @property
    def distribution(self) -> Family:
        return family_of(self.outline.family, self.outline.link).over(self.response.classes)

    @property
    def is_probability(self) -> bool:
        """Whether the response's mean is the probability of an event or a class."""
        return self.outline.has("events") or bool(self.response.classes)

    @property
    def has_two_means(self) -> bool:
        """Whether the mean over all groups differs from that of a typical group, whose effects are zero."""
        return bool(self.groupings) and not self.outline.linear

    @property
    def has_lognormal_means(self) -> bool:
        """The population's mean then grows as exp(sd^2 / 2), faster than the sd's posterior falls.

        So it has no posterior mean, and its median stands in.
        """
        return bool(self.groupings) and self.distribution.link is LOG

    @property
    def has_mean(self) -> bool:
        """Whether effects are also given on the response's mean.

        Censoring leaves that to extrapolation. Under a link it depends on absorbed effects, which have no errors.
        """
        return not self.outline.has("censored") and (self.outline.linear or not self.outline.absorbed)

    @property
    def has_fitted_means(self) -> bool:
        """Whether the mean itself is known at values of the predictors. Absorbed effects leave only differences."""
        return self.has_mean and not self.outline.absorbed

    @property
    def has_latent_scale(self) -> bool:
        """Whether an effect is told as a shift of the linear predictor, for want of one mean or a ratio."""
        return self.outline.has("thresholds") or not (self.has_mean or self.distribution.ratio)

    @property
    def discrete(self) -> bool:
        return not isinstance(self.distribution.support, Amounts)

    @cached_property
    def stretches(self) -> Stretches:
        """Of correlated errors."""
        return Stretches.read(self.store)

    def once(self, name: str, compute: Callable[[], T]) -> T:
        """For a small, costly function of the design alone, which several fits need.

        It is computed again after any write to the store, such as a simulation's new response, which makes a new slot.
        """
        with _ONE_AT_A_TIME:
            slots = list(self.store.slots.values())
            if list(map(id, vars(self).get("_slots", ()))) != list(map(id, slots)):
                vars(self).update(_slots=slots, _known={})
            known: dict[str, T] = vars(self)["_known"]
            if name not in known:
                known[name] = compute()
            return known[name]

    @property
    def block_rows(self) -> int:
        return max(_BLOCK_CELLS // len(self.coding.columns), 4 * len(self.coding.columns))

    def row_slices(self) -> Iterator[slice]:
        """Of a size fixed by the design alone, so that sums never depend on the machine."""
        size = self.block_rows
        return (slice(start, min(start + size, self.rows)) for start in range(0, self.rows, size))

    def blocks(self) -> Iterator[Block]:
        """The rows as a fit takes them. A linear model's absorbed effects are already taken out."""
        return self.within_blocks() if self.absorbed and self.outline.linear else self.raw_blocks()

    def raw_blocks(self) -> Iterator[Block]:
        for rows in self.row_slices():
            start, stop = rows.start, rows.stop
            values = [self.store.read(f"variable{i}", start, stop) for i in range(len(self.coding.variables))]
            yield Block(
                self.coding.matrix(values, stop - start),
                self.store.read("y", start, stop),
                self.vector("offset", 0.0, start, stop),
                self.vector("weights", 1.0, start, stop),
                rows,
            )

    def within_blocks(self) -> Iterator[Block]:
        """Without the absorbed effects, which leaves the intercept's column alone. The response has lost its offset."""
        count = len(self.coding.columns)
        for rows in self.row_slices():
            start, stop = rows.start, rows.stop
            x = np.ones((stop - start, count), order="F")
            for index in range(1, count):
                x[:, index] = self.store.read(f"within{index}", start, stop)
            y = self.store.read(f"within{count}", start, stop)
            yield Block(x, y, np.zeros(len(y)), self.vector("weights", 1.0, start, stop), rows)

    def within_columns(self, basis: Floats) -> long_matrix.Long:
        """(row, direction): the transformed columns along each direction of `basis`."""
        columns = long_matrix.empty(self.rows, basis.shape[1])
        for block in self.within_blocks():
            columns[block.rows] = block.x @ basis
        return columns

    def absorbed_codes(self) -> list[Integers]:
        """Each row's level in each set of absorbed effects."""
        sets = self.absorbed.sets if self.absorbed else ()
        return [self.store.read(f"absorbed{index}") for index in range(len(sets))]

    def projection(self, weights: Floats | None = None) -> Projection:
        """Of the absorbed effects, under the rows' own weights unless others are given."""
        if weights is None and "weights" in self.store.slots:
            weights = self.store.read("weights")
        return Projection(self.absorbed_codes(), weights)

    def parameters_not_nested(self, clusterings: Sequence[Integers]) -> int:
        """The intercept, and the absorbed effects of each set whose levels do not lie within one of these."""
        free = [own for own in self.absorbed_codes() if not any(is_nested(own, codes) for codes in clusterings)]
        return count_parameters([int(own.max()) + 1 for own in free])

    def vector(self, name: str, default: float, start: int = 0, stop: int | None = None) -> Floats:
        if name in self.store.slots:
            return self.store.read(name, start, stop)
        return np.full(len(range(self.rows)[start:stop]), default)

    def frequency(self) -> Floats:
        """How many observations each row stands for, in any average. Sampling weights have a mean of 1."""
        if not self.is_counted:
            return np.ones(self.rows)
        return self.vector("weights", 1.0) / self.vector("trials", 1.0)

    def copies(self) -> Floats:
        """How many observations each row is."""
        return self.frequency() if self.weighting == "frequency" else np.ones(self.rows)

    @property
    def is_counted(self) -> bool:
        """Whether the weights say how much each row counts, and not how precise it is."""
        return self.weighting in ("frequency", "sampling")

    def reduction(self) -> Reduction:
        return Reduction.read(self.store)

    def new_rows(self, name: str) -> NewRows:
        """`predict` for the user's rows, or `curve` for the grid of the fitted curve."""
        if f"{name}.x" not in self.store.slots:
            return NewRows.of(np.empty((0, len(self.names))), np.empty(0))
        return NewRows(*(self.store.read(f"{name}.{part}") for part in NewRows._fields))

    def write_rows(self, name: str, rows: NewRows) -> None:
        for part, array in rows._asdict().items():
            self.store.write(f"{name}.{part}", array)

    def save(self, path: Path) -> None:
        """The store's folder is expected beside `path`, with the suffix .bin."""
        serial.save(path, [replace(self, store=replace(self.store, path=None))], Design)

    @staticmethod
    def load(path: Path) -> "Design":
        (design,) = serial.load(path, Design)
        return replace(design, store=replace(design.store, path=path.with_suffix(".bin")))
