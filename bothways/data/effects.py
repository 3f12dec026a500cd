"""Design rows with one predictor changed, for average marginal effects and effect plots."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from bothways.arrays import Floats
from bothways.data.design import Design, NewRows
from bothways.data.effect_plan import Change, EffectPlan, Sweep, write_plan
from bothways.data.groups import ModelEncoder
from bothways.data.rows import Selection
from bothways.data.sample import representative_rows
from bothways.data.scenarios import Predictor, Scenarios
from bothways.errors import InputError
from bothways.formula.terms import columns_of

_MOST_ROWS = 1000
_MOST_PREDICTORS = 12
_MOST_EFFECTS = 24


def with_effects(design: Design, selection: Selection, encoder: ModelEncoder, factors: set[str]) -> Design:
    names, store = columns_of(encoder.formula.variables), design.store
    if not names:
        return design
    rows, counts = representative_rows(design.frequency() * design.vector("trials", 1.0), _MOST_ROWS)
    sample = _MOST_ROWS * (design.rows > _MOST_ROWS)
    scenarios = Scenarios(selection.table, encoder.fixed, factors, rows, counts)
    changes, sweeps, covered = list[Change](), list[tuple[Sweep, NewRows]](), set()
    for predictor in map(scenarios.predictor, names[:_MOST_PREDICTORS]):
        with suppress(InputError):  # a value that the formula cannot take, such as 1/x through zero
            found = list(_changes(scenarios, predictor, _MOST_EFFECTS - len(changes)))
            for label, derivative, start, step in found:
                store.write(f"effects.{len(changes)}", np.stack([np.c_[start.x, start.offset], np.c_[step, counts]]))
                changes.append(Change(f"effect({label})" + f" in {sample} rows" * bool(sample), derivative))
                covered.add(predictor.name)
        with suppress(InputError):
            grid, along = scenarios.sweep(predictor)
            sweeps.append((Sweep(predictor.name, tuple(grid.tolist()), predictor.levels, predictor.is_date), along))
    if sweeps:
        design.write_rows("effects.sweeps", NewRows(*map(np.concatenate, zip(*(r for _, r in sweeps), strict=True))))
    omitted = tuple(name for name in names if name not in covered)
    plan = EffectPlan(tuple(changes), tuple(sweep for sweep, _ in sweeps), omitted, scenarios.held_texts(), sample)
    write_plan(design, plan)
    return design


def _changes(scenarios: Scenarios, predictor: Predictor, room: int) -> Iterator[tuple[str, bool, NewRows, Floats]]:
    name = predictor.name
    if room < 1 or predictor.partial or name in columns_of(scenarios.encoder.formula.offsets):
        return
    if predictor.levels:
        labels, values = predictor.levels, predictor.values
    elif (slope := scenarios.derivative(name)) is not None:
        yield name, True, scenarios.observed, slope
        return
    else:
        labels, values = scenarios.quartiles(name)
    if len(labels) - 1 <= room:
        start = scenarios.everyone_at(name, values, 0)
        for level in range(1, len(labels)):
            step = scenarios.everyone_at(name, values, level).x - start.x
            yield f"{name}: {labels[level]} vs {labels[0]}", False, start, step
