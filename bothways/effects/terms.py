"""The rows that effects add to a fit: each one's name and definition, and the answers that refer to them.

Nothing here depends on a fit. A row is an entry of a Quantity, or a rising function of such a row.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bothways.design.design import Design
from bothways.design.effect_plan import Change, Question, read_plan
from bothways.effects.hazards import LogHazardRatio, has_hazard_ratios
from bothways.effects.marginal import link_effects, marginal_effects
from bothways.effects.two_parts import ZeroLogOdds, log_mean_ratios, zero_step
from bothways.inference.quantities import Linear, Quantity, mean_response
from bothways.model.model import Model
from bothways.results.explanation import Answer, CellMean, Comparison, Effects

Name = tuple[str, str]
"""A row's outcome and term."""


class Entry(NamedTuple):
    quantity: Quantity
    place: int


class Function(NamedTuple):
    """A positive multiple of an entry, or the exponential of that."""

    source: Name
    factor: float = 1.0
    is_exponential: bool = False


class Terms:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.design = model.design
        self.plan = read_plan(model.design)
        self.classes = self.design.response.classes or ("",)
        self.ratio = "geometric mean" if self.plan.log_base else model.family.ratio
        self.has_two_parts = model.outline.has("two parts")
        self.answer_ratio = "mean" if self.has_two_parts else self.ratio
        self.log_unit = math.log(self.plan.log_base or math.e)
        self.rows: dict[Name, Entry | Function] = {}
        """The coefficients, and then the derived rows in the order in which they are published."""
        self._mean_ratios: dict[int, Quantity] = {}
        self._enter(Linear(model.to_printed), [(outcome, term) for _, outcome, term in model.coefficient_keys])
        ratios = self._enter_ratios()
        marginal = self._enter_differences(self.plan.changes)
        self._enter_asked()
        repeated = [self._free(c.term) for c in self.plan.changes if model.outline.linear and self._coefficient(c)]
        self.effects = Effects(
            ratio=model.family.ratio,
            ratios=ratios,
            marginal=marginal,
            repeated=tuple(repeated),
            omitted=self.plan.omitted,
            absorbed=self.plan.absorbed,
            held=self.plan.held,
            answers=tuple(self._answer(question, place) for place, question in enumerate(self.plan.questions)),
            answer_ratio=self.answer_ratio,
            exposure=self.plan.exposure,
            response_sd=self.plan.response_sd,
        )
        """Without what only a fit can give: the curves and the corrections."""

    @property
    def derived(self) -> list[Name]:
        return list(self.rows)[len(self.model.coefficient_keys) :]

    def as_function(self, name: Name) -> tuple[Entry, Function]:
        row = self.rows[name]
        if isinstance(row, Entry):
            return row, Function(name)
        return self.as_function(row.source)[0], row

    def _enter(self, quantity: Quantity, names: Sequence[Name]) -> None:
        self.rows |= {name: Entry(quantity, place) for place, name in enumerate(names)}

    def _define(self, term: str, source: Name, factor: float = 1.0, is_exponential: bool = False) -> str:
        _, inner = self.as_function(source)
        term = self._free(term)
        self.rows[source[0], term] = Function(inner.source, inner.factor * factor, is_exponential)
        return term

    def _free(self, term: str) -> str:
        """A user's contrast keeps its name."""
        is_taken = any(derived.term == term for derived in self.design.derived)
        return self._free(f"{term}'") if is_taken else term

    def _typical(self, term: str) -> str:
        """The name of a row's counterpart with the group effects at zero. Empty if the two are one."""
        return self._free(f"typical_{term}") if self.design.has_two_means else ""

    def _enter_ratios(self) -> tuple[tuple[str, str], ...]:
        found = {}
        ratio = self.model.family.ratio
        for outcome in self.design.outcomes if ratio else ():
            for term in _comparing_terms(self.design):
                found[term] = self._define(f"{ratio}_ratio({term})", (outcome, term), is_exponential=True)
        return tuple(found.items())

    def _enter_differences(self, changes: Sequence[Change]) -> tuple[str, ...]:
        if not self.design.has_mean:
            return ()
        terms = tuple(self._free(change.term) for change in changes)
        if changes:
            names = [(outcome, term) for term in terms for outcome in self.classes]
            self._enter(marginal_effects(self.model, changes), names)
            if self.design.has_two_means:
                typical = [(outcome, self._typical(term)) for outcome, term in names]
                self._enter(marginal_effects(self.model, changes, typical=True), typical)
        return terms

    def _enter_asked(self) -> None:
        """The questions' changes, on the scales of the response and of the link, where no row has them yet."""
        differences = []
        links = {}
        for question in self.plan.questions:
            for change in (*question.changes, *question.doubling):
                coefficient = self._coefficient(change) if question.answer.is_coefficient else ""
                if change not in self.plan.changes and not (coefficient and self.model.outline.linear):
                    differences.append(change)
                if self.model.family.ratio and not coefficient and self._has_link(change):
                    links[self._free(f"log_{self._ratio_term(change)}")] = change
                elif self.design.has_latent_scale and not coefficient:
                    links[self._free(f"latent_effect({change.label})")] = change
        self._enter_differences(differences)
        if links:
            names = [(outcome, term) for term in links for outcome in self.design.outcomes]
            self._enter(link_effects(self.model, list(links.values())), names)

    def _has_link(self, change: Change) -> bool:
        """A change may move the zero part alone."""
        return not self.has_two_parts or any(change.step)

    def _coefficient(self, change: Change) -> str:
        """The one that is the change's effect on the linear predictor, if any is."""
        printed = self.model.reduction.to_printed
        candidates = change.columns(self.design.coding)
        equal = np.isclose(printed[candidates], change.step, rtol=1e-9, atol=1e-12).all(axis=1)
        return self.design.names[candidates[equal.argmax()]] if equal.any() else ""

    def _ratio_term(self, change: Change, coefficient: str = "") -> str:
        term = f"{self.ratio.replace(' ', '_')}_ratio({coefficient or change.label})"
        if change.before is None and not change.within and not coefficient:
            return f"average_{term}"  # the plain name is that of the coefficient's own ratio
        return term

    def _answer(self, question: Question, place: int) -> Answer:
        answer = question.answer
        return replace(
            answer,
            comparisons=tuple(self._comparisons(answer, question.changes)),
            doubling=tuple(self._comparisons(answer, question.doubling)),
            means=tuple(self._means(question, place)),
        )

    def _comparisons(self, answer: Answer, changes: Sequence[Change]) -> Iterator[Comparison]:
        for change in changes:
            for outcome in ("", *self.classes) if self.model.threshold_terms else self.classes:
                found = self._comparison(answer, change, outcome)
                if not change.within and (change.before is None) == (answer.kind == "slope"):
                    found = replace(found, standardised=self._standardised(answer, change, found))
                yield found

    def _comparison(self, answer: Answer, change: Change, outcome: str) -> Comparison:
        is_linear = self.model.outline.linear
        coefficient = self._coefficient(change) if answer.is_coefficient else ""
        difference = coefficient if coefficient and is_linear else self._free(change.term)
        if self.design.has_latent_scale and not outcome:  # of any categories, it is of all at once
            name = f"log_{self._ratio_term(change)}" if self.ratio else f"latent_effect({change.label})"
            difference = coefficient or self._free(name)
        typical = self._typical(difference)
        if self.plan.exposure and self.design.has_mean:
            per_unit = 1 / self._mean_exposures[change.among]
            if typical:
                typical = self._define(f"typical_rate_difference({change.label})", (outcome, typical), per_unit)
            difference = self._define(f"rate_difference({change.label})", (outcome, difference), per_unit)
        found = Comparison(
            change.level, change.baseline, change.within, outcome, difference, typical_difference=typical
        )
        if not self.ratio or outcome not in self.design.outcomes:  # a baseline class has no linear predictor
            return found
        ratio = self._ratio_term(change, coefficient)
        link = difference if is_linear else coefficient or self._free(f"log_{ratio}")
        if self.has_two_parts:
            if self._has_link(change):
                ratio = self._define(ratio, (outcome, link), is_exponential=True)
                found = replace(found, count_ratio=ratio, count_link=link)
            return self._with_mean_ratio(change, self._with_zero_part(change, found))
        if not self.design.has_mean:
            found = replace(found, difference="", typical_difference="", hazard_ratio=self._hazard_ratio(change, ratio))
        return replace(found, link=link, ratio=self._define(ratio, (outcome, link), self.log_unit, is_exponential=True))

    def _with_mean_ratio(self, change: Change, found: Comparison) -> Comparison:
        (differences, place), _ = self.as_function(("", self._free(change.term)))
        ratios = self._mean_ratios.setdefault(id(differences), log_mean_ratios(differences))
        ratio, link = self._enter_log_ratio(f"mean_ratio({change.label})", ratios, place)
        return replace(found, ratio=ratio, link=link)

    def _with_zero_part(self, change: Change, found: Comparison) -> Comparison:
        step = zero_step(self.design, change)
        if not step.any():
            return found
        ratio, link = self._enter_log_ratio(f"zero_odds_ratio({change.label})", ZeroLogOdds(step[None]))
        return replace(found, zero_ratio=ratio, zero_link=link)

    def _enter_log_ratio(self, term: str, quantity: Quantity, place: int = 0) -> tuple[str, str]:
        """Gives the terms of the ratio and of its logarithm."""
        link = self._free(f"log_{term}")
        self.rows["", link] = Entry(quantity, place)
        return self._define(term, ("", link), is_exponential=True), link

    def _hazard_ratio(self, change: Change, time_ratio: str) -> str:
        if not has_hazard_ratios(self.model):
            return ""
        term = time_ratio.replace(self.ratio, "hazard", 1)
        return self._enter_log_ratio(term, LogHazardRatio(np.array(change.step)))[0]

    @cached_property
    def _mean_exposures(self) -> dict[tuple[str, int] | None, float]:
        """For each set of rows that an effect is averaged over."""
        exposure = np.exp(self.design.store.read("offset"))
        frequency = self.design.frequency()
        changes = {change.among: change for question in self.plan.questions for change in question.changes}
        found = {}
        for among, change in changes.items():
            kept = change.counted(self.design.store.read)
            found[among] = float(np.average(exposure[kept], weights=frequency[kept]))
        return found

    def _standardised(self, answer: Answer, change: Change, found: Comparison) -> str:
        difference = found.outcome, found.difference
        step = answer.sd if answer.kind == "slope" else 1.0
        if step and self.plan.response_sd:
            return self._define(f"standardised({change.label})", difference, step / self.plan.response_sd)
        if not answer.sd or self.model.outline.linear:
            return ""
        if found.ratio:
            term = f"{self.answer_ratio}_ratio_per_sd({change.label})"
            return self._define(term, (found.outcome, found.link), answer.sd, is_exponential=True)
        if not self.design.has_mean:
            return ""
        return self._define(f"effect_per_sd({change.label})", difference, answer.sd)

    def _means(self, question: Question, place: int) -> Iterator[CellMean]:
        labels = {cell: ", ".join(f"{column}[{level}]" for column, level in cell) for cell in question.cells}
        means = [
            CellMean(cell, self._free(f"cell_mean({label})"), outcome, self._typical(f"cell_mean({label})"))
            for outcome in self.classes
            for cell, label in labels.items()
        ]
        names = [(mean.outcome, mean.term) for mean in means]
        if names and names[0] not in self.rows:  # the factors of an interaction share theirs
            rows = self.design.new_rows(f"effects.cells.{place}")
            self._enter(mean_response(self.model, rows), names)
            if self.design.has_two_means:
                self._enter(mean_response(self.model, rows, typical=True), [(m.outcome, m.typical) for m in means])
        for mean, name in zip(means, names, strict=True):
            if self.plan.log_base:
                term = f"geometric_mean({labels[mean.cell]})"
                yield replace(mean, term=self._define(term, name, self.log_unit, is_exponential=True))
            else:
                yield mean


def _comparing_terms(design: Design) -> list[str]:
    """Without an intercept, a level's coefficient may be an odds or a rate itself, and no ratio."""
    coding = design.coding
    return [
        column.name
        for column in coding.columns
        if column.parts and (coding.intercept or any(not coding.variables[v].levels for v, _ in column.parts))
    ]
