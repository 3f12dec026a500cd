"""Chooses a design's marginal effects, plots and questions, and stores the rows behind them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property
from itertools import count, product

import numpy as np

from bothways import limits
from bothways.arrays import Floats
from bothways.design.contrasts import ReferenceGrid
from bothways.design.design import Design, NewRows
from bothways.design.effect_plan import Change, EffectPlan, Question, Sweep, average_step, write_plan
from bothways.design.encoder import ModelEncoder
from bothways.design.scenarios import Predictor, Scenarios, Swept, Variables
from bothways.design.side import SideColumns
from bothways.errors import InputError, quoted
from bothways.families.links import LOG
from bothways.formula.syntax import Node
from bothways.formula.terms import Formula, columns_of
from bothways.formula.values import Value, as_labels
from bothways.reading.passes import squares_about
from bothways.results.explanation import Answer, Setting

_GRID_POINTS = 25
_MOST_PREDICTORS = 12
_MOST_EFFECTS = 24
_MOST_WITHIN = 48  # effects within levels or at quartiles, where there is no focus
_MOST_CELLS = 100
_MOST_LINES = 8  # in an interaction plot
_ABSORBED = 1e-6  # of a column's length, left after the fixed effects
_LOG_BASES = {"log": math.e, "log2": 2.0, "log10": 10.0}


def plan_effects(design: Design, scenarios: Scenarios, encoder: ModelEncoder, focus: Sequence[str]) -> None:
    """Writes the plan and its rows to the design's store."""
    if scenarios.nodes or scenarios.zero_nodes:
        write_plan(design, _Planner(design, scenarios, encoder, focus).plan())


class _Planner:
    def __init__(self, design: Design, scenarios: Scenarios, encoder: ModelEncoder, focus: Sequence[str]) -> None:
        self.design = design
        self.side = SideColumns(design, scenarios, encoder)
        self.scenarios = scenarios
        self.focus = focus
        self.formula = scenarios.encoder.formula
        self.in_zero_part = columns_of(scenarios.zero_nodes)
        self.names = columns_of([*scenarios.nodes, *scenarios.zero_nodes])
        self.exposure = _exposure(self.formula) if design.distribution.link is LOG else ""
        self.predictor = cache(scenarios.predictor)
        self.slots = (f"effects.{number}" for number in count())
        self.room_within = math.inf if focus else _MOST_WITHIN
        self.absorbed = tuple(name for name in self.names if design.absorbed and self._is_absorbed(name))

    def plan(self) -> EffectPlan:
        averages: dict[str, list[Change]] = {}
        sweeps: dict[Sweep, Swept] = {}
        room = _MOST_EFFECTS
        for place, name in enumerate(self.names):
            is_listed = place < _MOST_PREDICTORS
            if not is_listed and name not in self.focus:
                continue
            predictor = self.predictor(name)
            needed = max(len(predictor.levels) - 1, 1)
            fits = is_listed and needed <= room
            if (fits or name in self.focus) and (found := self._averages(predictor)):
                averages[name] = found
                room -= len(found) if fits else 0
            sweeps |= self._sweep(predictor, (), {})
        self._write_sweeps("effects.sweeps", sweeps)
        questions: list[Question] = []
        for name in self.focus or averages:
            if question := self._question(name, averages.get(name, []), len(questions)):
                questions.append(question)
            elif self.focus and name not in self.absorbed:
                raise InputError(f"focus: {quoted(name)} has no effect to report, as {self._obstacle(name)}")
        is_linear = self.design.outline.linear
        held = [*self.names, *columns_of(self.formula.offsets), *self.side.names]
        return EffectPlan(
            changes=tuple(change for found in averages.values() for change in found),
            sweeps=tuple(sweeps),
            omitted=tuple(name for name in self.names if name not in averages and name not in self.absorbed),
            absorbed=self.absorbed,
            held=self.scenarios.typical_texts(dict.fromkeys(held)),
            questions=tuple(questions),
            exposure=self.exposure,
            log_base=_log_base(self.formula.response) if is_linear else None,
            response_sd=_response_sd(self.design) if is_linear else None,
        )

    def _is_absorbed(self, name: str) -> bool:
        """Whether the fixed effects take in a column's own effect, even if the formula has it only in interactions."""
        design, coding = self.design, self.design.coding
        assert design.absorbed
        alone = {(index,) for index, node in enumerate(self.scenarios.nodes) if node.columns == [name]}
        own = [column.name for column in coding.columns if column.parts and coding.terms[column.term] in alone]
        if own:
            return set(own) <= set(design.absorbed.columns)
        table = self.scenarios.table
        values = table.labels(name).codes if self.predictor(name).levels else table.numbers(name)
        centred = values - values.mean()
        left = design.projection().residuals(centred[:, None])
        return bool(np.linalg.norm(left) <= _ABSORBED * np.linalg.norm(centred))

    def _obstacle(self, name: str) -> str:
        if name in columns_of(self.formula.offsets):
            return "it is in an offset. Focus on another column."
        if self._in_bands(name).partial:
            return (
                f"it has over {limits.EFFECT_LEVELS} levels. "
                "Merge some, or name the comparisons that matter in `contrasts`."
            )
        return (
            "the formula has no slope in it, and no change between its quartiles. "
            "Compute the term as a column of the data, and focus on that."
        )

    # Changes

    def _averages(self, predictor: Predictor) -> list[Change]:
        if predictor.partial or predictor.name in (*columns_of(self.formula.offsets), *self.absorbed):
            return []
        if predictor.levels:
            return self._changes(predictor, {})
        return self._changes(predictor, {}) or self._changes(self._between_quartiles(predictor.name), {})

    def _between_quartiles(self, name: str) -> Predictor:
        labels, values = self.scenarios.quartiles(name)
        return Predictor(name, values, labels)

    def _changes(self, predictor: Predictor, fixed: Mapping[str, Value]) -> list[Change]:
        """Each level against the first, or else the slope, with at most one column `fixed`."""
        scenarios, name, levels = self.scenarios, predictor.name, predictor.levels
        variables = tuple(scenarios.made_from(name))
        held = tuple(index for column in fixed for index in scenarios.made_from(column))
        found = []
        with suppress(InputError):  # a value that the formula cannot take, such as 1/x at zero
            at = self._stored(scenarios.everyone_at(fixed, held), self.side.everyone_at(fixed))
            blank = Change(name, variables, None, "", fixed=held, at=at)
            if levels:
                settings = ({**fixed, name: value} for _, value in _each_level(predictor))
                slots = [
                    self._stored(scenarios.everyone_at(setting, variables), self.side.everyone_at(setting))
                    for setting in settings
                ]
                for slot, level in zip(slots[1:], levels[1:], strict=True):
                    found.append(replace(blank, before=slots[0], after=slot, level=level, baseline=levels[0]))
            elif (slopes := scenarios.derivatives(name, fixed)) is not None:
                found.append(replace(blank, after=self._stored(slopes, self.side.derivative(name, fixed))))
        return [self._with_step(change) for change in found]

    def _with_step(self, change: Change) -> Change:
        return replace(change, step=tuple(average_step(self.design, change).tolist()))

    def _stored(self, values: Variables, side: Floats | None) -> str:
        prefix = next(self.slots)
        if side is not None:
            self.design.store.write(f"{prefix}.side", side)
        for index, array in values.items():
            self.design.store.write(f"{prefix}.{index}", array)
        return prefix

    # Questions

    def _question(self, name: str, averages: list[Change], place: int) -> Question | None:
        predictor = self._in_bands(name)
        if predictor is not self.predictor(name):
            averages = self._averages(predictor)
        averages = [change for change in averages if change.before is None or self._moves_mean(change)]
        if not averages:
            return None
        answer = Answer(name, "levels" if predictor.levels else "slope")
        if not predictor.levels and averages[0].before is not None:
            predictor = self._between_quartiles(name)
            answer = replace(answer, kind="quartiles")
        modifiers = self._modifiers(name)
        along = self._along_curve(predictor)
        answer = replace(
            answer,
            is_coefficient=not modifiers and not along and answer.kind != "quartiles",
            adjusted_for=tuple(other for other in self.names if other != name),
            modifiers=modifiers,
            sd=self._sd(name) if answer.kind == "slope" else None,
        )
        within = [change for modifier in modifiers for change in self._within(predictor, averages, modifier)]
        sweeps = self._interaction_sweeps(name, modifiers)
        self._write_sweeps(f"effects.sweeps.{place}", sweeps)
        cells = self._cells([name, *modifiers], f"effects.cells.{place}") if self.predictor(name).levels else ()
        # An effect that the formula itself sets to zero is no finding.
        details = [change for change in (*within, *along) if self._moves_mean(change)]
        return Question(answer, (*averages, *details), self._doubling(predictor), cells, tuple(sweeps))

    def _moves_mean(self, change: Change) -> bool:
        return any(change.step) or change.column in self.in_zero_part

    def _in_bands(self, name: str) -> Predictor:
        """A number that enters only as a factor, as in cut(x, 3), is compared by that factor's levels."""
        predictor = self.predictor(name)
        if name in self.in_zero_part:  # where it may vary within the bands
            return predictor
        index, *others = self.scenarios.made_from(name)
        is_alone = not others and self.scenarios.nodes[index].columns == [name]
        if predictor.levels or not is_alone or not self.design.coding.variables[index].levels:
            return predictor
        return self.scenarios.bands(name, self.design.store.read(f"variable{index}"))

    def _modifiers(self, name: str) -> tuple[str, ...]:
        terms = [
            columns_of([encoder.formula.variables[index] for index in term])
            for encoder in self.scenarios.encoders
            for term in encoder.coding.terms
        ]
        partners = {other for term in terms if name in term for other in term}
        return tuple(other for other in self.names if other != name and other in partners)

    def _sd(self, name: str) -> float | None:
        moments = next((column.moments for column in self.design.profile.columns if column.name == name), None)
        return moments[1] if moments and math.isfinite(moments[1]) else None

    def _along_curve(self, predictor: Predictor) -> list[Change]:
        """The slopes at a number's own quartiles, unless it has one slope throughout."""
        name = predictor.name
        if predictor.levels or all(self.scenarios.nodes[i].kind == "name" for i in self.scenarios.made_from(name)):
            return []
        found = self._at_quartiles(predictor, name)
        ends = (self._changes(predictor, {name: predictor.values[np.array([end])]}) for end in (0, 1))
        steps = np.array([change.step for changes in (found, *ends) for change in changes])
        is_straight = len(steps) > len(found) and np.all(np.ptp(steps, axis=0) <= 1e-6 * np.abs(steps).max(axis=0))
        return [] if is_straight else found

    def _doubling(self, predictor: Predictor) -> tuple[Change, ...]:
        scenarios, name = self.scenarios, predictor.name
        variables = tuple(scenarios.made_from(name))
        nodes = [node for node in (*scenarios.nodes, *scenarios.zero_nodes) if name in node.columns]
        if predictor.levels or not all(_log_base(node) and node.children[0].kind == "name" for node in nodes):
            return ()
        numbers = scenarios.table.numbers(name)
        before, after = (
            self._stored(
                {index: scenarios.variable(index, {name: values}) for index in variables},
                self.side.everyone_at({name: values}),
            )
            for values in (numbers, 2 * numbers)
        )
        return (self._with_step(Change(name, variables, before, after, level="doubled", baseline="observed")),)

    def _at_quartiles(self, predictor: Predictor, column: str) -> list[Change]:
        return [
            replace(change, within=((column, label),))
            for label, value in _each_level(self.scenarios.at_quartiles(column))
            for change in self._changes(predictor, {column: value})
        ]

    def _within(self, predictor: Predictor, averages: list[Change], column: str) -> list[Change]:
        """Among the rows at each level of a modifier or, if it is a number, with all rows at each of its quartiles."""
        modifier = self._in_bands(column)
        needed = len(averages) * (len(modifier.levels) or 3)
        if modifier.partial or needed > self.room_within:
            return []
        self.room_within -= needed
        if not modifier.levels:
            return self._at_quartiles(predictor, column)
        if modifier is not self.predictor(column):
            slot = f"variable{self.scenarios.made_from(column)[0]}"
        else:
            slot = next(self.slots)
            labels = as_labels(self.scenarios.table.values(column, as_typed=True))
            self.design.store.write(slot, labels.recoded(modifier.levels).codes.astype(np.int8))
        return [
            self._with_step(replace(change, within=((column, level),), among=(slot, code)))
            for code, level in enumerate(modifier.levels)
            for change in averages
        ]

    # Means

    @cached_property
    def _grid(self) -> ReferenceGrid:
        return ReferenceGrid(self.design, self.scenarios)

    def _cells(self, names: list[str], slot: str) -> tuple[Setting, ...]:
        """Of those of these columns that are factors, if there are several."""
        factors = [self.predictor(name) for name in self.names if name in names and self.predictor(name).levels]
        size = math.prod(len(factor.levels) for factor in factors)
        # A single factor's adjusted means are on the link's scale, which says too little of these means.
        fewest = 1 if self.side.matter else 2
        if (
            not self.design.has_fitted_means
            or len(factors) < fewest
            or size > _MOST_CELLS
            or any(factor.partial for factor in factors)
        ):
            return ()
        try:
            rows = self._cell_rows(factors)
            sides = self._cell_sides(factors)
        except InputError:  # such as 1/x at a mean of zero
            return ()
        exists = ~np.isnan(rows.sum(axis=1))
        offset = (
            0.0 if self.exposure else np.average(self.design.vector("offset", 0.0), weights=self.design.frequency())
        )
        found = NewRows.of(rows[exists], np.full(exists.sum(), offset))
        self.design.write_rows(slot, found if sides is None else found.with_side(self.design, sides[exists]))
        cells = product(*([(factor.name, level) for level in factor.levels] for factor in factors))
        return tuple(cell for cell, kept in zip(cells, exists, strict=True) if kept)

    def _cell_rows(self, factors: Sequence[Predictor]) -> Floats:
        """They are alike at each level of a factor that is in the zero part alone."""
        own = [factor for factor in factors if self.scenarios.made_from(factor.name)]
        rows = self._grid.cell_rows(own)
        shape = [len(factor.levels) if self.scenarios.made_from(factor.name) else 1 for factor in factors]
        cells = np.broadcast_to(np.arange(len(rows)).reshape(shape), [len(factor.levels) for factor in factors])
        return rows[cells.ravel()]

    def _cell_sides(self, factors: Sequence[Predictor]) -> Floats | None:
        if not self.side.matter:
            return None
        cells = product(*([(factor.name, value) for _, value in _each_level(factor)] for factor in factors))
        return np.array([self.side.adjusted(dict(cell)) for cell in cells])

    def _interaction_sweeps(self, name: str, modifiers: Sequence[str]) -> dict[Sweep, Swept]:
        """Along each number that is in an interaction with the column, at the levels or quartiles of its partner."""
        found: dict[Sweep, Swept] = {}
        for modifier in modifiers:
            along, lines = self.predictor(name), self._in_bands(modifier)
            if along.levels:
                along, lines = self.predictor(modifier), along
            if along.levels or len(lines.levels) > _MOST_LINES:
                continue
            for label, value in _each_level(lines if lines.levels else self.scenarios.at_quartiles(lines.name)):
                found |= self._sweep(along, ((lines.name, label),), {lines.name: value})
        if self.exposure:
            return {sweep: own._replace(offset=np.zeros(len(own.offset))) for sweep, own in found.items()}
        return found

    def _sweep(self, predictor: Predictor, within: Setting, fixed: Mapping[str, Value]) -> dict[Sweep, Swept]:
        if not self.design.has_fitted_means:
            return {}
        try:
            grid, table = self.scenarios.sweep(predictor, _GRID_POINTS, fixed)
            variables = self.scenarios.swept_variables(table, {predictor.name, *fixed})
            offset = self.scenarios.encoder.offset(table)
            rows = Swept(variables, offset, self.side.encoder.side(table) if self.side.matter else None)
        except InputError:  # such as 1/x through zero
            return {}
        return {Sweep(predictor.name, tuple(grid.tolist()), predictor.levels, predictor.is_date, within): rows}

    def _write_sweeps(self, slot: str, sweeps: Mapping[Sweep, Swept]) -> None:
        """All at once, as a matrix of many columns takes as long for few rows as for many."""
        if not sweeps:
            return
        variables, offsets, sides = zip(*sweeps.values(), strict=True)
        values, offset = [np.concatenate(own) for own in zip(*variables, strict=True)], np.concatenate(offsets)
        rows = NewRows.of(self.scenarios.encoder.coding.matrix(values, len(offset)), offset)
        self.design.write_rows(slot, rows.with_side(self.design, np.concatenate(sides)) if self.side.matter else rows)


def _each_level(predictor: Predictor) -> Iterator[tuple[str, Value]]:
    return ((level, predictor.values[np.array([index])]) for index, level in enumerate(predictor.levels))


def _exposure(formula: Formula) -> str:
    """What the offsets together are the logarithm of."""
    factors = []
    for offset in formula.offsets:
        node = offset.children[0] if offset.is_call("offset") else offset
        is_log = node.is_call("log") and len(node.children) == 1
        factors.append(node.children[0].label if is_log else f"exp({node.label})")
    return " × ".join(factors)


def _log_base(node: Node) -> float | None:
    """Not of log(y + 1), whose changes are no ratios of y."""
    if not node.is_call(*_LOG_BASES) or len(node.children) != 1:
        return None
    if any(inner.is_operator("+", "-") for inner in node.walk()):
        return None
    return _LOG_BASES[node.head]


def _response_sd(design: Design) -> float | None:
    if design.n <= 1:
        return None
    y, weights = design.store.read("y"), design.frequency() if design.is_counted else None
    squares = squares_about(np.average(y, weights=weights), y, weights)
    return math.sqrt(squares / (len(y) if weights is None else weights.sum()) * design.n / (design.n - 1)) or None
