"""Chooses an equation for each incomplete column, and sweeps through them."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from bothways import limits
from bothways.arrays import Floats, Integers, Mask
from bothways.config.schema import Analysis
from bothways.design.factors import Factors
from bothways.design.imputation.continuum import Continuum
from bothways.design.imputation.equations import Equation, Target
from bothways.design.imputation.gaps import Gap, Gaps
from bothways.design.imputation.groupings import groupings_of, groups_of, strata_nodes
from bothways.design.imputation.matching import match
from bothways.design.imputation.substantive import Substantive
from bothways.design.imputation.terms import Term, Terms, terms_of
from bothways.design.outcome import read_outcome
from bothways.design.response import Outcome
from bothways.design.rows import Selection
from bothways.errors import InputError, quoted
from bothways.families.binomial import Logit
from bothways.families.multinomial import Multinomial
from bothways.families.ordinal import OrderedLogit
from bothways.formula.categories import contrast_of
from bothways.formula.evaluate import Evaluator
from bothways.formula.syntax import Node, parse
from bothways.formula.terms import Formula, columns_of
from bothways.formula.values import Labels, as_labels, as_numbers, is_missing
from bothways.reading.table import Table

_MOST_INDICATORS = 50  # a complete factor with more levels is taken as groups
_BY_CHANCE = 0.01
_SKEWED = 1.0
_OPENING_SWEEPS = 2
_ROWS_FOR_EACH_COEFFICIENT = 3


class Chain:
    """Its state changes as it runs, so it makes one data set."""

    def __init__(self, selection: Selection, analysis: Analysis, formula: Formula) -> None:
        assert analysis.impute is not None
        table = selection.table
        self.sweeps = analysis.impute.sweeps
        self.outline = analysis.outline
        self.formula = formula
        self.factors = Factors(analysis, formula)
        terms = terms_of(analysis, formula, analysis.impute.using)
        large = self._large_factors(terms, table)
        terms = [term for term in terms if term[0] not in large]
        self.groupings = groupings_of(table, analysis, formula, large)
        variables = [term[0] for term in terms if len(term) == 1]
        self.informants = list(selection.missing)
        names = columns_of([formula.response, *variables])
        self.gaps = Gaps(table, names, variables, self.groupings)
        self.conditions = _conjuncts(parse(analysis.subset, names)) if analysis.subset else []
        self.response = next((self.gaps.columns[name] for name in self.gaps.within(formula.response)), None)

        def read(rows: Table, weights: Floats | None) -> Outcome:
            evaluator = Evaluator(rows, memory=self.gaps.memory)
            return read_outcome(formula.response, analysis, rows, evaluator, self.factors, weights)

        if self.response is not None:
            read(table.where(~self.response.absent), None)  # a fault is then named in its own row
        self.start = self.gaps.filled(self.gaps.donated(self.gaps.start))
        self.outcome = read(self.start, selection.weights)
        self.terms = Terms(terms, self.gaps, self.factors)
        self.precision = selection.weights if analysis.weights and analysis.weights.kind == "precision" else None
        strata = groups_of(strata_nodes(formula), table).codes
        self.substantive = Substantive(
            self.outline, formula, self.outcome, self.precision, self.terms, self.groupings, strata
        )
        self.equations = [self._equation(gap) for gap in self.gaps.columns.values() if gap is not self.response]
        for gap in self.gaps.columns.values():
            self._require_enough(gap)

    def run(self, seed: int) -> dict[str, list[float]]:
        """Leaves the imputed values in `terms`, and returns each column's trace."""
        rng = np.random.default_rng(seed)
        traces: dict[str, list[float]] = {name: [] for name in self.gaps.columns}
        traced = {name: (np.flatnonzero(gap.absent), self._tracer(gap)) for name, gap in self.gaps.columns.items()}
        columns, is_indicator = self._response_columns()
        active = [one for one in self.equations if len(one.recipients) and len(one.target.values) > 1]
        for sweep in range(self.sweeps):
            is_opening = sweep < min(_OPENING_SWEEPS, self.sweeps // 2)
            self.substantive.trusted = self._opening_rows if is_opening else np.full(len(self.start), True)
            if self.response is not None:
                rows = traced[self.response.name][0]
                donors = self._response_donors(self.response, rng)
                self.terms.donors[self.response.name][rows] = donors
                self.substantive.y[:, rows] = self.substantive.y[:, donors]
                columns[:, rows] = columns[:, donors]
            for equation in active:
                equation.impute(columns, is_indicator, rng)
            for name, (rows, trace) in traced.items():
                traces[name].append(trace(rows))
        return traces

    def is_categorical(self, name: str) -> bool:
        if self.response is not None and name == self.response.name and not self._matches_response:
            return len(self.response.examples) <= limits.CLASSES
        is_text = isinstance(self.start.take(np.arange(1)).values(name), Labels)
        return is_text or name in self.factors.declared or len(self.gaps.columns[name].examples) == 2

    @property
    def response_method(self) -> str:
        return Target(np.empty(0), None if self._matches_response else self.substantive.family).method

    @cached_property
    def _opening_rows(self) -> Mask:
        """Those that lack no number that is drawn afresh, if they are enough to fit the response's model.

        The starting values ignore the response. A model fitted to them is far too flat and calls for wild values,
        whose leverage then holds the chain for many sweeps.
        """
        rows = np.full(len(self.start), True)
        for name in self.terms.numbers:
            rows &= ~self.gaps.columns[name].absent
        usable = rows if self.response is None else rows & ~self.response.absent
        return rows if usable.sum() > _ROWS_FOR_EACH_COEFFICIENT * len(self.terms.x) else np.full(len(rows), True)

    @cached_property
    def _matches_response(self) -> bool:
        is_event = self.outcome.response.event is not None
        return not (is_event or self.outcome.response.classes)

    def _response_donors(self, gap: Gap, rng: np.random.Generator) -> Integers:
        """From the substantive model, fitted to the rows that have a response."""
        model, observed = self.substantive.model, np.flatnonzero(~gap.absent)
        self.substantive.draw(rng, counted=~gap.absent)
        eta = model.eta[:, gap.absent]
        if self._matches_response:
            return observed[match(model.fitted[observed], eta[0], rng)]
        family, means = model.at(eta)
        classes = family.simulate(means, np.ones(eta.shape[1]), rng).astype(np.intp)
        return self._class_examples[classes]

    @cached_property
    def _class_examples(self) -> Integers:
        assert self.response is not None
        observed = np.flatnonzero(~self.response.absent)
        return observed[np.unique(self.outcome.y[observed], return_index=True)[1]]

    def _response_columns(self) -> tuple[Floats, np.ndarray]:
        columns = self.substantive.y.copy()
        return columns, np.full(len(columns), not self.outline.linear)

    def _tracer(self, gap: Gap) -> Callable[[Integers], float]:
        """Gives the present mean of some rows, in observed sds from the observed mean."""
        if self.is_categorical(gap.name):
            values = (gap.ranks == np.bincount(gap.ranks[~gap.absent]).argmax()).astype(float)
        else:
            values = as_numbers(self.gaps.values[gap.name])
        centre, sd = values[~gap.absent].mean(), values[~gap.absent].std() or 1.0

        def trace(rows: Integers) -> float:
            numbers = self.terms.numbers.get(gap.name)
            present = values[self.terms.donors[gap.name][rows]] if numbers is None else numbers[rows]
            return float((present.sum() / len(rows) - centre) / sd)

        return trace

    def _large_factors(self, terms: list[Term], table: Table) -> list[Node]:
        crossed = {node for term in terms if len(term) > 1 for node in term}
        found = []
        for node in (term[0] for term in terms if len(term) == 1 and term[0] not in crossed):
            name, *others = node.columns
            is_factor = name in self.factors.declared or table.columns[name].kind == "text"
            if others or not is_factor or is_missing(table.values(name)).any():
                continue
            value = table.labels(name) if self.factors.declares(node) else Evaluator(table).variable(node)
            if isinstance(value, Labels) and len(value.present()) > _MOST_INDICATORS:
                found.append(node)
        return found

    @cached_property
    def _reverses(self) -> bool:
        """Whether regressing a main effect on the response and the other terms agrees with the analysis's model."""
        is_usual = self.outline.has("normal errors") or self.outline.has("events") or self.outline.has("classes")
        has_slopes = any(groups.slopes for groups in self.groupings)
        return is_usual and not has_slopes and self.precision is None and self.outcome.trials is None

    def _equation(self, gap: Gap) -> Equation:
        involving = self.terms.involving[gap.name]
        own = [term[0] for term in involving if len(term) == 1 and len(term[0].columns) == 1]
        if self.is_categorical(gap.name):
            target = self._classes(gap, own)
            is_straight = not isinstance(target.family, OrderedLogit)
        else:
            # On the scale of the formula, as log(x), if that keeps the values apart and in order.
            scales = [self.terms.variable(node)[:, gap.examples] for node in own if not self.terms.scales[node].levels]
            rising = [row for (row, *others) in scales if not others and np.all(np.diff(row) * (row[-1] - row[0]) > 0)]
            is_straight = bool(rising) and len(own) == 1
            values = rising[0] if is_straight else as_numbers(self.gaps.values[gap.name])[gap.examples]
            values = values if values[-1] > values[0] else -values
            target = Target(_standardised(values, values[gap.ranks[~gap.absent]]))
        is_plain = self._reverses and is_straight and len(involving) == 1 and bool(own)
        conditions = [node for node in self.conditions if gap.name in node.columns]
        # Other columns are not kept after the subset is taken, and then only observed values are known to be in it.
        can_check = all(name in self.gaps.values for name in columns_of(conditions))
        if target.family is None and can_check and (not is_plain or self._lacks_donors(gap) or _is_skewed(gap, target)):
            target = replace(target, continuum=self._continuum(gap))
        compatible = not is_plain or target.continuum is not None
        return Equation(gap, target, self.terms, self.substantive, self.groupings, compatible, conditions)

    def _continuum(self, gap: Gap) -> Continuum | None:
        values = self.gaps.values[gap.name]
        if isinstance(values, Labels) and values.labelled:
            return None
        variables = [term[0] for term in self.terms.involving[gap.name] if len(term) == 1]
        if all(self.terms.scales[node].levels for node in variables):  # as in cut(x, 3), where the range is no matter
            return None
        known = gap.known()
        return Continuum.of(as_numbers(values)[known[known >= 0]])

    def _lacks_donors(self, gap: Gap) -> bool:
        """Whether the rows at one end of the response all lack the column, so that matching would fall short."""
        counted = np.full(len(gap.absent), True) if self.response is None else ~self.response.absent
        y, seen = self.outcome.y[counted], self.outcome.y[counted & ~gap.absent]
        if gap.per is not None or not len(seen):
            return False
        beyond = int(max(np.sum(y > seen.max()), np.sum(y < seen.min())))
        return bool(gap.absent.mean() ** beyond < _BY_CHANCE)

    def _classes(self, gap: Gap, variables: list[Node]) -> Target:
        count = len(gap.examples)
        if count > limits.IMPUTED_LEVELS:
            raise InputError(
                f"{quoted(gap.name)} has {count:,} levels, past the limit of {limits.IMPUTED_LEVELS} for a column to "
                f"impute. Merge levels, or keep the rows that have one with `subset: '!is.na({gap.name})'`."
            )
        if count <= 2:
            return Target(np.arange(count, dtype=float), Logit())
        evaluator = Evaluator(self.start.take(gap.examples), memory=self.gaps.memory)
        for node in variables:
            value = evaluator.variable(node)
            if contrast_of(value) == "polynomial" and len(as_labels(value).present()) == count:
                ordered = self.factors.ordered(node, as_labels(Evaluator(self.start).variable(node)))
                return Target(ordered.codes[gap.examples].astype(float), OrderedLogit().over(ordered.levels))
        return Target(np.arange(count, dtype=float), Multinomial())

    def _require_enough(self, gap: Gap) -> None:
        known = gap.known() >= 0
        predictors = len(self.terms.x) - len(self.terms.made_from[gap.name])
        if gap.per is None and known.sum() <= predictors:
            raise InputError(
                f"{quoted(gap.name)} has {known.sum():,} observed values, too few to impute it from {predictors:,} "
                "coefficients. Remove it, or some of the other columns."
            )


def _is_skewed(gap: Gap, target: Target) -> bool:
    """On the formula's scale. A long tail has few donors, and matching uses them over and over."""
    return bool(abs(np.mean(target.values[gap.ranks[~gap.absent]] ** 3)) > _SKEWED)


def _conjuncts(condition: Node) -> list[Node]:
    if condition.kind == "group" or (condition.head == "&" and condition.children):
        return [part for child in condition.children for part in _conjuncts(child)]
    return [condition]


def _standardised(values: Floats, observed: Floats) -> Floats:
    return (values - observed.mean()) / (observed.std() or 1.0)
