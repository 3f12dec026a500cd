"""What was asked of an analysis, and what each fit that has a say gives for it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bothways.config.options import HETEROSKEDASTIC, Cluster
from bothways.design.coding import INTERCEPT
from bothways.formula.syntax import parse
from bothways.report import digits
from bothways.report.subject import Subject
from bothways.results import Estimate, Fit, finite
from bothways.results.explanation import Answer, Comparison, Effects


@dataclass(frozen=True)
class Number:
    """One fit's value of one effect, on the scale that the reader sees."""

    fit: Fit
    row: Estimate
    tested: Estimate
    """The same effect on the scale where none is zero, which has its standard error and p-value."""
    is_ratio: bool = False
    factor: float = 1.0

    @property
    def has_interval(self) -> bool:
        return self.row.lower is not None and self.row.upper is not None

    @property
    def exists(self) -> bool:
        return self.has_interval or self.row.estimate is not None

    @property
    def values(self) -> list[float | None]:
        """The estimate, and the interval's ends."""
        return [None if v is None else v * self.factor for v in (self.row.estimate, self.row.lower, self.row.upper)]

    @property
    def text(self) -> digits.Interval:
        estimate, lower, upper = self.values
        if estimate == 0 and not self.has_interval:
            return digits.Interval("0", digits.ABSENT, digits.ABSENT)
        place = None if self.has_interval else digits.place_of(estimate)
        return digits.interval(estimate, lower, upper, place, ratio=self.is_ratio)

    @property
    def null(self) -> str:
        return "1" if self.is_ratio else "zero"


@dataclass(frozen=True)
class Question:
    subject: Subject

    @cached_property
    def speakers(self) -> list[Fit]:
        """Fits that failed have no say, nor has a doubtful approximation beside a fit without one. Errors that were
        asked for because they assume less come first.
        """

        def assumptions(fit: Fit) -> int:
            errors = self.subject.analysis.fits[fit.label].se
            return 0 if isinstance(errors, Cluster) else 1 if errors in HETEROSKEDASTIC else 2

        finished = [fit for fit in self.subject.fits if fit.status == "ok"]
        trusted = [fit for fit in finished if not (fit.integration and fit.integration.doubtful)]
        return sorted(trusted or finished, key=assumptions)

    @cached_property
    def effects(self) -> Effects:
        """Every fit names the same rows, and one may name corrected rows as well."""
        found = [fit.explanation.effects for fit in self.speakers if fit.explanation and fit.explanation.effects]
        return max(found, key=lambda own: bool(own.correction), default=Effects())

    @property
    def answers(self) -> tuple[Answer, ...]:
        return self.effects.answers

    @property
    def is_focused(self) -> bool:
        return bool(self.subject.analysis.focus) or len(self.predictors) == 1

    @property
    def ratio_name(self) -> str:
        kind = self.effects.answer_ratio
        return f"ratio of {kind}s" if kind.endswith("mean") else f"{kind} ratio"

    @property
    def is_geometric(self) -> bool:
        """Whether the ratios come from a response that is a logarithm, and not from the link."""
        return self.effects.answer_ratio == "geometric mean"

    @property
    def logged_column(self) -> str:
        """What such a response is the logarithm of."""
        return parse(self.subject.design.response.label).children[0].label

    @cached_property
    def variable_columns(self) -> list[list[str]]:
        """For each variable of the formula, the data's columns in it."""
        return [variable.sources for variable in self.subject.design.coding.variables]

    @cached_property
    def predictors(self) -> list[str]:
        in_formula = [name for own in self.variable_columns for name in own]
        return list(dict.fromkeys([*in_formula, *(answer.column for answer in self.answers)]))

    def term_columns(self, term: int) -> set[str]:
        return {name for variable in self.subject.design.coding.terms[term] for name in self.variable_columns[variable]}

    @cached_property
    def absorbed_interactions(self) -> list[str]:
        """The coefficients of products that the fixed effects leave, though they absorb a part that was asked about."""
        design, absorbed = self.subject.design, set(self.effects.absorbed)
        asked = absorbed & set(self.subject.analysis.focus)
        found = []
        for column in design.coding.columns:
            if column.parts and design.absorbed and column.name not in design.absorbed.columns:
                sources = self.term_columns(column.term)
                if len(sources) > 1 and (sources <= absorbed or sources & asked):
                    found.append(column.name)
        return found

    def coefficients_of(self, columns: list[str]) -> set[int]:
        """Their places in `Fit.estimates`."""
        design = self.subject.design
        variables = [index for index, own in enumerate(self.variable_columns) if set(own) & set(columns)]
        used = design.coding.columns_using(variables)
        first, count = design.printed.start, len(design.names[design.printed])
        return {outcome * count + index - first for outcome in range(len(design.outcomes)) for index in used}

    def needs_correction(self, fit: Fit) -> bool:
        """Robust errors are a correction already."""
        return bool(self.effects.correction) and self.subject.analysis.fits[fit.label].se in (None, "classical")

    def row(self, fit: Fit, outcome: str, term: str) -> Estimate:
        for role in ("coefficient", "derived"):
            if found := self.subject.estimates.get((role, outcome, term), {}).get(fit.label):
                return found
        return Estimate("derived", outcome, term)

    def number(self, fit: Fit, comparison: Comparison) -> Number:
        """The ratio if the model has one, and otherwise the difference."""
        if not comparison.ratio:
            return self.difference(fit, comparison)
        ratio, link = (self.row(fit, comparison.outcome, term) for term in (comparison.ratio, comparison.link))
        return Number(fit, ratio, link, is_ratio=True)

    def hazard_ratio(self, fit: Fit, comparison: Comparison) -> Number:
        """Beside a ratio of times. Its row has its own p-value, which allows for the scale as its interval does."""
        ratio = self.row(fit, "", comparison.hazard_ratio)
        return Number(fit, ratio, ratio, is_ratio=True)

    def difference(self, fit: Fit, comparison: Comparison) -> Number:
        """That of two probabilities is in percentage points."""
        row = self.row(fit, comparison.outcome, comparison.difference)
        is_probability = self.subject.design.is_probability and not self.is_latent(comparison)
        return Number(fit, row, row, factor=100.0 if is_probability else 1.0)

    def is_latent(self, comparison: Comparison | Estimate) -> bool:
        """Whether it is of no probability, as an effect on all of an ordinal response's categories at once is."""
        return self.subject.design.has_latent_scale and not comparison.outcome

    def grand_mean(self, fit: Fit) -> Number:
        """The intercept on the response's scale."""
        design, row = self.subject.design, self.row(fit, "", INTERCEPT)
        values = design.distribution.link.inverse(np.array([row.estimate, row.lower, row.upper], dtype=float))
        estimate, lower, upper = map(finite, values)
        mean = replace(row, estimate=estimate, lower=lower, upper=upper)
        return Number(fit, mean, row, factor=100.0 if design.is_probability else 1.0)

    def leader(self, interval: str, comparisons: list[Comparison]) -> Fit | None:
        """The first fit of this kind among those that give the most of these numbers."""

        def given(fit: Fit) -> int:
            numbers = [self.number(fit, comparison) for comparison in comparisons]
            return sum(number.has_interval if interval else number.exists for number in numbers)

        return max((fit for fit in self.speakers if fit.interval == interval and given(fit)), key=given, default=None)

    def leaders(self, comparisons: list[Comparison]) -> list[Fit]:
        """One fit for each approach or, failing both, any that has an estimate."""
        found = [fit for kind in ("confidence", "credible") if (fit := self.leader(kind, comparisons))]
        return found or [fit for fit in self.speakers if any(self.number(fit, c).exists for c in comparisons)][:1]


def overall(answer: Answer) -> list[Comparison]:
    """A predictor that enters as a logarithm is told by its doubling, as its average slope says little."""
    doubling = [replace(comparison, level="", baseline="") for comparison in answer.doubling]
    return doubling or [comparison for comparison in answer.comparisons if not comparison.within]


def averages(answer: Answer) -> list[Comparison]:
    return _quoted(overall(answer))


def by_level(answer: Answer) -> list[Comparison]:
    """The effect of doubling tells a logarithm's curve, so that is not given at its own quartiles."""
    found = [comparison for comparison in answer.comparisons if comparison.within]
    if answer.doubling:
        found = [comparison for comparison in found if answer.column not in dict(comparison.within)]
    return _quoted(found)


def at_last_visit(subject: Subject, answer: Answer) -> list[Comparison]:
    """Of repeated measures whose effect may change over the visits. An average would weight them by attendance."""
    last = tuple((subject.analysis.time_column, visit) for visit in subject.design.visits[-1:])
    return [comparison for comparison in by_level(answer) if comparison.within == last]


def corrected(comparison: Comparison) -> Comparison | None:
    """The same effect, with the rows whose errors allow for what a check found."""
    if not (comparison.corrected_ratio if comparison.ratio else comparison.corrected_difference):
        return None
    return Comparison(
        comparison.level,
        comparison.baseline,
        comparison.within,
        comparison.outcome,
        difference=comparison.corrected_difference,
        ratio=comparison.corrected_ratio,
        link=comparison.corrected_link,
    )


def _quoted(comparisons: list[Comparison]) -> list[Comparison]:
    """A baseline class has a difference and no ratio. So has each ordered category, beside the effect on them all."""
    return [comparison for comparison in comparisons if comparison.ratio or not comparison.outcome] or comparisons
