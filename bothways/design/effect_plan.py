"""Which marginal effects and effect plots a design has, and the design rows that an effect compares."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bothways import serial
from bothways.arrays import Floats
from bothways.design.coding import Coding
from bothways.design.design import Design


@dataclass(frozen=True)
class Change:
    """One column of the data changed in every row. The store has what becomes of the variables made from it."""

    term: str
    variables: tuple[int, ...]
    before: str | None
    """The prefix of those variables in the store; None for a derivative, which is taken at the observed values."""
    after: str
    """Likewise; for a derivative, that of their derivatives."""

    def columns(self, coding: Coding) -> list[int]:
        """The design columns that change."""
        return coding.columns_using(self.variables)

    def is_uniform(self, design: Design) -> bool:
        """Whether those columns change alike in every row."""
        coding = design.coding
        parts = [coding.columns[j].parts for j in self.columns(coding)]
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


@dataclass(frozen=True)
class EffectPlan:
    changes: tuple[Change, ...] = ()
    """In a linear model the store's `effects.rows` has each one's average change of the design row."""
    sweeps: tuple[Sweep, ...] = ()
    """The store's rows `effects.sweeps` run through these in turn."""
    omitted: tuple[str, ...] = ()
    held: tuple[tuple[str, str], ...] = ()


def write_plan(design: Design, plan: EffectPlan) -> None:
    design.store.write("effects.plan", np.frombuffer(serial.adapter(EffectPlan).dump_json([plan]), np.uint8))


def read_plan(design: Design) -> EffectPlan:
    if "effects.plan" not in design.store.slots:
        return EffectPlan()
    return serial.adapter(EffectPlan).validate_json(design.store.read("effects.plan").tobytes())[0]
