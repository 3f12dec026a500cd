"""A fit's answer to each of the plan's questions: the effects on their natural scales, and the means behind them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from bothways.design.effect_plan import Change, EffectPlan, Question
from bothways.effects.direction import probability_positive
from bothways.effects.marginal import link_effects, marginal_effects
from bothways.effects.rows import curves, exponential, scaled
from bothways.inference import tabulate
from bothways.inference.quantities import Quantity, mean_response
from bothways.inference.solution import Solution
from bothways.model.model import Model
from bothways.results import Estimate, Fit
from bothways.results.explanation import Answer, CellMean, Comparison

Rows = dict[tuple[str, str], Estimate]
"""By outcome and term."""


class Correction(NamedTuple):
    name: Literal["dispersion", "hc3"]
    solution: Solution


def coefficient_of(model: Model, change: Change) -> str:
    """The coefficient that is the change's effect on the linear predictor, if there is one."""
    equal = np.isclose(model.reduction.to_printed, change.step, rtol=1e-9, atol=1e-12).all(axis=1)
    return model.design.names[equal.argmax()] if equal.any() else ""


def ratio_of(model: Model, plan: EffectPlan) -> str:
    return "geometric mean" if plan.log_base else model.family.ratio


class Answerer:
    """It computes only the rows that the fit lacks, and gathers them in `added`."""

    def __init__(self, fit: Fit, plan: EffectPlan, correction: Correction | None) -> None:
        self.plan = plan
        self.solution: Solution = fit.solution
        self.model = self.solution.model
        self.classes = self.model.design.response.classes or ("",)
        self.ratio = ratio_of(self.model, plan).replace(" ", "_")
        self.log_unit = math.log(plan.log_base or math.e)
        self.correction = correction
        self.rows: Rows = {(e.outcome, e.term): e for e in fit.estimates if e.role in ("coefficient", "derived")}
        self.added: list[Estimate] = []
        self.asked = [
            (question.answer, change, self._named(question.answer, change))
            for question in plan.questions
            for change in question.changes
        ]

    def answers(self) -> tuple[Answer, ...]:
        known = self._on_every_scale(self.solution, self.rows)
        corrected = self._on_every_scale(self.correction.solution, {}) if self.correction else {}
        found = []
        for place, question in enumerate(self.plan.questions):
            comparisons = [
                self._comparison(answer, replace(named, outcome=outcome), known, corrected)
                for answer, _, named in self.asked
                if answer is question.answer
                for outcome in self.classes
            ]
            lines = curves(self.solution, question.sweeps, f"effects.sweeps.{place}", self.plan.log_base)
            means = self._means(question, place)
            found.append(replace(question.answer, comparisons=(*comparisons,), means=(*means,), curves=(*lines,)))
        return tuple(found)

    def directions(self) -> dict[str, tuple[float, float]]:
        """The statistics of a fit that has draws, with their Monte Carlo errors."""
        changes = [change for _, change, _ in self.asked]
        linked = self.model.design.outcomes if self.ratio else ()
        unlinked = [outcome for outcome in self.classes if outcome not in linked]
        found = {}
        for effects, entries, wanted in (
            (link_effects, self.model.design.outcomes, linked),
            (marginal_effects, self.classes, unlinked),
        ):
            if not changes or not wanted:
                continue
            shares, errors = probability_positive(effects(self.model, changes), self.solution.parameters)
            comparisons = (_for_outcome(named, outcome, linked) for *_, named in self.asked for outcome in entries)
            for comparison, share, error in zip(comparisons, shares.tolist(), errors.tolist(), strict=True):
                if comparison.outcome in wanted and math.isfinite(error):
                    found[comparison.direction] = share, error
        return found

    def _named(self, answer: Answer, change: Change) -> Comparison:
        """With the terms of its difference, link and ratio."""
        coefficient = coefficient_of(self.model, change) if answer.is_coefficient else ""
        difference = self._free(f"rate_difference({change.label})" if self.plan.exposure else change.term)
        if self.model.outline.linear and coefficient:
            difference = coefficient
        named = Comparison(change.level, change.baseline, change.within, difference=difference)
        if not self.ratio:
            return named
        ratio = f"{self.ratio}_ratio({coefficient or change.label})"
        if answer.kind == "slope" and not answer.is_coefficient and not change.within:
            ratio = f"average_{ratio}"  # the plain name is that of the coefficient's own ratio
        link = difference if self.model.outline.linear else coefficient or self._free(f"log_{ratio}")
        return replace(named, ratio=self._free(ratio), link=link)

    def _free(self, term: str) -> str:
        """A user's contrast keeps its name."""
        is_taken = any(derived.term == term for derived in self.model.design.derived)
        return self._free(f"{term}'") if is_taken else term

    def _on_every_scale(self, solution: Solution, known: Rows) -> Rows:
        """The `known` rows, and those of every difference, link and ratio."""
        model, rows = self.model, dict(known)
        outcomes = model.design.outcomes
        exposure = self.plan.exposure
        plain = {self._free(change.term) if exposure else named.difference: change for _, change, named in self.asked}
        links = {named.link: change for _, change, named in self.asked if named.link}
        for effects, changes, entries in ((marginal_effects, plain, self.classes), (link_effects, links, outcomes)):
            lacking = {term: change for term, change in changes.items() if (entries[0], term) not in rows}
            if lacking:
                rows |= _summarised(solution, effects(model, list(lacking.values())), list(lacking), entries)
        for _, change, named in self.asked:
            if exposure:
                per_unit = 1 / self._mean_exposures[change.among]
                rows["", named.difference] = scaled(rows["", self._free(change.term)], named.difference, per_unit)
            for outcome in outcomes if named.ratio else ():
                logarithm = scaled(rows[outcome, named.link], "", self.log_unit)
                rows[outcome, named.ratio] = exponential(logarithm, named.ratio)
        return rows

    @cached_property
    def _mean_exposures(self) -> dict[tuple[str, int] | None, float]:
        """For each set of rows that an effect is averaged over."""
        design = self.model.design
        exposure, frequency = np.exp(design.store.read("offset")), design.frequency()
        found = {}
        for among, change in {change.among: change for _, change, _ in self.asked}.items():
            kept = change.counted(design.store.read)
            found[among] = float(np.average(exposure[kept], weights=frequency[kept]))
        return found

    def _comparison(self, answer: Answer, named: Comparison, known: Rows, corrected: Rows) -> Comparison:
        outcome = named.outcome
        named = _for_outcome(named, outcome, self.model.design.outcomes)
        terms = {}
        for scale in ("difference", "link", "ratio"):
            if term := getattr(named, scale):
                self._add(known[outcome, term])
                if corrected:
                    terms[f"corrected_{scale}"] = self._add(
                        replace(corrected[outcome, term], term=self._free(f"corrected({term})"))
                    )
        if not named.within:
            terms["standardised"] = self._standardised(answer, named)
        return replace(named, **terms)  # type: ignore[arg-type]

    def _standardised(self, answer: Answer, named: Comparison) -> str:
        difference = self.rows[named.outcome, named.difference]
        label = answer.column if answer.kind == "slope" else f"{answer.column}: {named.level} vs {named.baseline}"
        step = answer.sd if answer.kind == "slope" else 1.0
        if step and self.plan.response_sd:
            return self._add(scaled(difference, self._free(f"standardised({label})"), step / self.plan.response_sd))
        if not answer.sd or self.model.outline.linear:
            return ""
        if named.ratio:
            logarithm = scaled(self.rows[named.outcome, named.link], "", answer.sd)
            return self._add(exponential(logarithm, self._free(f"{self.ratio}_ratio_per_sd({label})")))
        return self._add(scaled(difference, self._free(f"effect_per_sd({label})"), answer.sd))

    def _means(self, question: Question, place: int) -> Iterator[CellMean]:
        if not question.cells:
            return
        labels = [", ".join(f"{column}[{level}]" for column, level in cell) for cell in question.cells]
        means = [
            CellMean(cell, self._free(f"cell_mean({label})"), outcome)
            for outcome in self.classes
            for cell, label in zip(question.cells, labels, strict=True)
        ]
        if (means[0].outcome, means[0].term) not in self.rows:
            quantity = mean_response(self.model, self.model.design.new_rows(f"effects.cells.{place}"))
            keys = [("derived", mean.outcome, mean.term) for mean in means]
            for e in tabulate.estimates(keys, self.solution.summarise(quantity)):
                row = exponential(scaled(e, "", self.log_unit), e.term) if self.plan.log_base else e
                self._add(replace(row, p_value=None))
        yield from means

    def _add(self, e: Estimate) -> str:
        if (e.outcome, e.term) not in self.rows:
            self.rows[e.outcome, e.term] = e
            self.added.append(e)
        return e.term


def _for_outcome(named: Comparison, outcome: str, linked: Sequence[str]) -> Comparison:
    """The baseline class has no linear predictor, and so no ratio."""
    return replace(named, outcome=outcome) if outcome in linked else replace(named, outcome=outcome, link="", ratio="")


def _summarised(solution: Solution, quantity: Quantity, terms: list[str], outcomes: Sequence[str]) -> Rows:
    keys = [("derived", outcome, term) for term in terms for outcome in outcomes]
    return {(e.outcome, e.term): e for e in tabulate.estimates(keys, solution.summarise(quantity))}
