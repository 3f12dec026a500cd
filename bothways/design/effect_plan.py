"""Which marginal effects and effect plots a design has, and the design rows that an effect compares."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bothways import serial
from bothways.arrays import Floats, Mask
from bothways.design.coding import Coding
from bothways.design.design import Design
from bothways.results.explanation import Answer, Setting


@dataclass(frozen=True)
class Change:
    """One column of the data changed in every row. The store has what becomes of the variables made from it."""

    column: str
    variables: tuple[int, ...]
    before: str | None
    """The prefix of those variables in the store; None for a derivative, which is taken at the observed values."""
    after: str
    """Likewise; for a derivative, that of their derivatives."""
    level: str = ""
    baseline: str = ""
    within: Setting = ()
    among: tuple[str, int] | None = None
    """Where only the rows at one level of a factor count: the factor's codes in the store, and that level's."""
    fixed: tuple[int, ...] = ()
    """The variables made from a column that is set to one value in every row. The store has them under `at`."""
    at: str = ""
    step: tuple[float, ...] = ()
    """The average change of the design row. Times the coefficients, it is the effect on the linear predictor."""

    @property
    def label(self) -> str:
        text = self.column if self.before is None else f"{self.column}: {self.level} vs {self.baseline}"
        return " | ".join([text, *(f"{column} = {value}" for column, value in self.within)])

    @property
    def term(self) -> str:
        return f"effect({self.label})"

    def counted(self, read: Callable[[str], np.ndarray]) -> Mask | slice:
        """Which of the rows that `read` gives it is averaged over."""
        return slice(None) if self.among is None else read(self.among[0]) == self.among[1]

    def columns(self, coding: Coding) -> list[int]:
        """The design columns that change."""
        return coding.columns_using(self.variables + self.fixed)

    def is_uniform(self, design: Design) -> bool:
        """Whether those columns change alike in every row."""
        coding = design.coding
        parts = [coding.columns[j].parts for j in self.columns(coding)]
        if self.among or self.fixed:
            return False
        if self.before is None and any(len(part) > 1 for part in parts):
            return False
        if any(variable not in self.variables for part in parts for variable, _ in part):
            return False
        return all(design.store.slots[f"{self.after}.{variable}"].shape[0] == 1 for variable in self.variables)

    def rows(self, design: Design, read: Callable[[str], np.ndarray], count: int) -> tuple[Floats, Floats]:
        """Its `columns` before the change, and their change or derivative, in the `count` rows that `read` gives."""
        coding = design.coding
        columns = self.columns(coding)
        observed = {v: read(f"variable{v}") for v in {v for j in columns for v, _ in coding.columns[j].parts}}

        def stored(prefix: str) -> dict[int, np.ndarray]:
            return {variable: read_or_repeat(f"{prefix}.{variable}") for variable in self.variables}

        def read_or_repeat(name: str) -> np.ndarray:
            """A single stored row stands for all."""
            return design.store.read(name) if design.store.slots[name].shape[0] == 1 else read(name)

        observed |= {variable: read_or_repeat(f"{self.at}.{variable}") for variable in self.fixed}
        if self.before is not None:
            start = columns_with(coding, columns, observed | stored(self.before), count)
            return start, columns_with(coding, columns, observed | stored(self.after), count) - start
        step = np.zeros((count, len(columns)))
        for index, slope in stored(self.after).items():  # the product rule
            variables = list(coding.variables)
            variables[index] = replace(variables[index], centres=(0.0,) * len(variables[index].centres))
            own = [place for place, j in enumerate(columns) if any(v == index for v, _ in coding.columns[j].parts)]
            uncentred = replace(coding, variables=tuple(variables))
            step[:, own] += columns_with(uncentred, [columns[place] for place in own], observed | {index: slope}, count)
        return columns_with(coding, columns, observed, count), step

    def side(self, design: Design, read: Callable[[str], np.ndarray], observed: Floats) -> tuple[Floats, Floats]:
        """As `rows`, for the columns of random slopes and submodels. The store has only those that differ."""
        before, after = f"{self.before or self.at}.side", f"{self.after}.side"
        start = read(before) if before in design.store.slots else observed
        if after not in design.store.slots:
            return start, np.zeros_like(start)
        return start, read(after) if self.before is None else read(after) - start


def average_step(design: Design, change: Change) -> Floats:
    counts = np.ones(1) if change.is_uniform(design) else design.frequency() * design.vector("trials", 1.0)
    columns = change.columns(design.coding)
    total = np.zeros(len(design.names))
    count = 0.0
    for start in range(0, len(counts), design.block_rows):
        some = counts[start : start + design.block_rows]
        read = partial(design.store.read, start=start, stop=start + len(some))
        kept = change.counted(read)
        total[columns] += some[kept] @ change.rows(design, only(kept, read), len(some[kept]))[1]
        count += some[kept].sum()
    return total / count


def only(kept: Mask | slice, read: Callable[[str], np.ndarray]) -> Callable[[str], np.ndarray]:
    return lambda name: read(name)[kept]


def columns_with(coding: Coding, columns: Sequence[int], variables: Mapping[int, np.ndarray], rows: int) -> Floats:
    """Some working columns, from the variables that they are made of."""
    values = [variables.get(index, np.empty(0)) for index in range(len(coding.variables))]
    return replace(coding, columns=tuple(coding.columns[j] for j in columns)).matrix(values, rows)


@dataclass(frozen=True)
class Sweep:
    column: str
    grid: tuple[float, ...]
    levels: tuple[str, ...]
    is_date: bool
    within: Setting = ()


@dataclass(frozen=True)
class Question:
    """What every fit is to say of one column."""

    answer: Answer
    """All of it that is the same for every fit."""
    changes: tuple[Change, ...]
    doubling: tuple[Change, ...] = ()
    cells: tuple[Setting, ...] = ()
    """The store has their rows under `effects.cells.` and the question's place in the plan."""
    sweeps: tuple[Sweep, ...] = ()
    """Likewise under `effects.sweeps.`."""


@dataclass(frozen=True)
class EffectPlan:
    changes: tuple[Change, ...] = ()
    sweeps: tuple[Sweep, ...] = ()
    """The store's rows `effects.sweeps` run through these in turn."""
    omitted: tuple[str, ...] = ()
    held: tuple[tuple[str, str], ...] = ()
    questions: tuple[Question, ...] = ()
    exposure: str = ""
    """Under a log link, what the offset is the logarithm of."""
    log_base: float | None = None
    """Of a linear model whose response is a logarithm."""
    response_sd: float | None = None
    """Of a linear model."""
    absorbed: tuple[str, ...] = ()
    """The columns whose own effects are lost in the fixed effects."""


def write_plan(design: Design, plan: EffectPlan) -> None:
    design.store.write("effects.plan", np.frombuffer(serial.adapter(EffectPlan).dump_json([plan]), np.uint8))


def read_plan(design: Design) -> EffectPlan:
    if "effects.plan" not in design.store.slots:
        return EffectPlan()
    return serial.adapter(EffectPlan).validate_json(design.store.read("effects.plan").tobytes())[0]
