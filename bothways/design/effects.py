"""The data with one predictor changed, for average marginal effects and effect plots."""

from contextlib import suppress
from functools import partial

import numpy as np

from bothways.arrays import Floats
from bothways.design.design import Design, NewRows
from bothways.design.effect_plan import Change, EffectPlan, Sweep, write_plan
from bothways.design.scenarios import Predictor, Scenarios, Variables
from bothways.errors import InputError
from bothways.formula.terms import columns_of

_MOST_PREDICTORS = 12
_MOST_EFFECTS = 24


def plan_effects(design: Design, scenarios: Scenarios) -> None:
    """Writes the plan and its rows to the design's store."""
    names = columns_of(scenarios.nodes)
    if not names:
        return
    changes: list[Change] = []
    sweeps: dict[Sweep, NewRows] = {}
    omitted = list(names)
    for predictor in map(scenarios.predictor, names[:_MOST_PREDICTORS]):
        with suppress(InputError):  # a value that the formula cannot take, such as 1/x through zero
            if found := _changes(design, scenarios, predictor, len(changes)):
                changes += found
                omitted.remove(predictor.name)
        with suppress(InputError):
            grid, rows = scenarios.sweep(predictor)
            sweeps[Sweep(predictor.name, tuple(grid.tolist()), predictor.levels, predictor.is_date)] = rows
    if sweeps:
        design.write_rows("effects.sweeps", NewRows(*map(np.concatenate, zip(*sweeps.values(), strict=True))))
    if changes and design.outline.linear:
        design.store.write("effects.rows", np.array([_average_step(design, change) for change in changes]))
    write_plan(design, EffectPlan(tuple(changes), tuple(sweeps), tuple(omitted), scenarios.held_texts()))


def _changes(design: Design, scenarios: Scenarios, predictor: Predictor, earlier: int) -> list[Change]:
    name = predictor.name
    variables = tuple(scenarios.made_from(name))
    if earlier == _MOST_EFFECTS or predictor.partial or name in columns_of(scenarios.encoder.formula.offsets):
        return []

    def stored(level: int, values: Variables) -> str:
        prefix = f"effects.{earlier}.{level}"
        for index, array in values.items():
            design.store.write(f"{prefix}.{index}", array)
        return prefix

    if predictor.levels:
        labels, values = predictor.levels, predictor.values
    elif (slopes := scenarios.derivatives(name)) is not None:
        return [Change(f"effect({name})", variables, None, stored(0, slopes))]
    else:
        labels, values = scenarios.quartiles(name)
    if earlier + len(labels) - 1 > _MOST_EFFECTS:
        return []
    prefixes = [stored(level, scenarios.everyone_at(name, values[np.array([level])])) for level in range(len(labels))]
    return [
        Change(f"effect({name}: {labels[level]} vs {labels[0]})", variables, prefixes[0], prefixes[level])
        for level in range(1, len(labels))
    ]


def _average_step(design: Design, change: Change) -> Floats:
    """Over all observations. A linear model's effect is this row times its coefficients."""
    counts = np.ones(1) if change.is_uniform(design) else design.frequency()
    columns = change.columns(design.coding)
    total = np.zeros(len(design.names))
    for start in range(0, len(counts), design.block_rows):
        some = counts[start : start + design.block_rows]
        read = partial(design.store.read, start=start, stop=start + len(some))
        total[columns] += some @ change.rows(design, read, len(some))[1]
    return total / counts.sum()
