"""Which marginal effects and effect plots a design's store has rows for."""

from dataclasses import dataclass

import numpy as np

from bothways import serial
from bothways.arrays import Floats
from bothways.data.design import Design, NewRows


@dataclass(frozen=True)
class Change:
    term: str
    derivative: bool


@dataclass(frozen=True)
class Sweep:
    column: str
    grid: tuple[float, ...]
    levels: tuple[str, ...]
    is_date: bool


@dataclass(frozen=True)
class EffectPlan:
    changes: tuple[Change, ...]
    sweeps: tuple[Sweep, ...]
    """The store's rows `effects.sweeps` run through these in turn."""
    omitted: tuple[str, ...]
    held: tuple[tuple[str, str], ...]
    sample: int


def write_plan(design: Design, plan: EffectPlan) -> None:
    design.store.write("effects.plan", np.frombuffer(serial.adapter(EffectPlan).dump_json([plan]), np.uint8))


def read_plan(design: Design) -> EffectPlan:
    if "effects.plan" not in design.store.slots:
        return EffectPlan((), (), (), (), 0)
    return serial.adapter(EffectPlan).validate_json(design.store.read("effects.plan").tobytes())[0]


def read_change(design: Design, index: int) -> tuple[NewRows, Floats, Floats]:
    """The rows before the change, the change (or derivative) of their columns, and each row's share."""
    start, step = design.store.read(f"effects.{index}")
    return NewRows.of(start[:, :-1], start[:, -1]), step[:, :-1], step[:, -1] / step[:, -1].sum()
