"""The config's hypotheses: a Wald test by each frequentist fit, and a posterior probability by each Bayesian one."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq

from bothways.arrays import Floats, one_thread, row_norms
from bothways.effects import quantities
from bothways.effects.direction import shares_above_zero
from bothways.errors import InputError, located, quoted, suggestion
from bothways.formula.hypotheses import Combination, Statement, parse_hypothesis
from bothways.inference import tabulate
from bothways.inference.bootstrap.solution import has_posterior
from bothways.inference.quantities import Linear, Quantity, Tangent
from bothways.inference.solution import Wald
from bothways.model import groups
from bothways.model.model import Model
from bothways.model.parameters import Parameters
from bothways.results import Estimate, Fit, Hypothesis, finite

_REDUNDANT = 1e-9
_NOT_ESTIMABLE = "its terms cannot be estimated with a standard error"
NOT_TOGETHER = "its terms cannot be estimated together, with standard errors"


class UntestableError(Exception):
    """Its message completes "No test: "."""


class Hypotheses:
    """Making one refuses a term that the model does not print."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.statements: dict[str, tuple[Statement, ...]] = {}
        for name, text in model.design.hypotheses.items():
            with located(f"hypotheses.{name}"):
                self.statements[name] = parse_hypothesis(text, self._find)

    @cached_property
    def entries(self) -> dict[str, tuple[Quantity, int]]:
        """The terms that are entries of a quantity, by label."""
        model, design = self.model, self.model.design
        found = quantities(model)
        printed = Linear(model.to_printed)
        if design.derived:
            derived = Linear(model.for_each_predictor(design.store.read("derived")))
            found |= {key: (derived, place) for place, key in enumerate(tabulate.derived_keys(design))}
        found |= {key: (printed, place) for place, key in enumerate(model.coefficient_keys)}
        return {Estimate(*key).label: entry for key, entry in found.items()}

    @cached_property
    def _labels(self) -> list[str]:
        auxiliary = [term for _, _, term in self.model.auxiliary_keys]
        return [*self.entries, *auxiliary, *groups.intraclass_terms(self.model.design)]

    @cached_property
    def _spellings(self) -> dict[str, str]:
        """Levels may go where they leave no choice: smoke for smoke[Yes]."""
        coding = self.model.design.coding
        widths = Counter(column.term for column in coding.columns)
        short = {c.name: coding.term_name(c.term) for c in coding.columns if c.parts and widths[c.term] == 1}
        pairs = (variable for variable in coding.variables if len(variable.levels) == 2)
        averaged = {f"{one.label}: {one.levels[1]} vs {one.levels[0]}": one.label for one in pairs}
        spellings = {}
        for names in (short, averaged):  # in an interaction, odds_ratio(smoke) is the average, not the coefficient's
            for label in self.entries:
                outcome = next((f"{c}: " for c in self.model.design.response.classes if label.startswith(f"{c}: ")), "")
                term = label.removeprefix(outcome)
                function, _, argument = term.removesuffix(")").partition("(")
                if term in names:
                    spellings[outcome + names[term]] = label
                elif argument in names and function.endswith(("ratio", "effect")):
                    spellings[f"{outcome}{function}({names[argument]})"] = label
        return spellings | {label: label for label in self._labels}

    def _find(self, name: str) -> str:
        if name in self._labels:
            return name
        for spelling, label in reversed(self._spellings.items()):
            if _bare(spelling) == _bare(name):
                return label
        raise InputError(
            f"it names {quoted(name)}, which is not a term it can test. {suggestion(name, self._spellings)}"
        )

    def tested(self, fit: Fit) -> Fit:
        if not self.statements or fit.status != "ok" or fit.solution is None or not fit.interval:
            return fit
        records, statistics, errors = [], dict(fit.statistics), dict(fit.statistic_errors)
        for name, statements in self.statements.items():
            record = Hypothesis(name, statements)
            margins = [statement.margin for statement in statements]
            with one_thread(), np.errstate(all="ignore"):
                if fit.interval == "confidence":
                    record, statistics[record.p_value] = self._frequentist(record, margins, fit)
                elif not record.is_equality:
                    share, error = self._probability(margins, fit)
                    statistics[record.probability], errors[record.probability] = share, error
            records.append(record)
        return replace(fit, hypotheses=tuple(records), statistics=statistics, statistic_errors=errors)

    def _probability(self, margins: Sequence[Combination], fit: Fit) -> tuple[float | None, float | None]:
        """That all are positive."""
        if not self.have_posteriors(margins, fit):
            return None, None
        (share,), (error,) = shares_above_zero(self.least_margin(margins, fit.solution.parameters)[None])
        return (finite(share), finite(error)) if np.isfinite(error) else (None, None)

    def have_posteriors(self, margins: Sequence[Combination], fit: Fit) -> bool:
        """Whether all their terms have. A bootstrap can lack some."""
        if fit.bootstrap is None:
            return True
        found = {row.label for row in fit.estimates if row.lower is not None}
        for term in (term for margin in margins for term in margin.weights if term not in found):
            if term not in self.entries:
                return False
            quantity, place = self.entries[term]
            if not has_posterior(fit.solution, quantity, [place])[0]:
                return False
        return True

    def least_margin(self, margins: Sequence[Combination], draws: Parameters) -> Floats:
        """(chain, step)."""
        terms = dict.fromkeys(term for margin in margins for term in margin.weights)
        entries = {term: self.entries[term] for term in terms if term in self.entries}
        draws = draws.thinned(min((own.most_draws or len(draws) for own, _ in entries.values()), default=len(draws)))
        values = self.model.auxiliary(draws)
        if draws.factors:
            values |= groups.intraclass(self.model.design, values)
        for term, (quantity, place) in entries.items():
            if isinstance(quantity, Linear):  # which may hold thousands of entries
                quantity, place = _one_row(quantity, place), 0
            values[term] = quantity.at(draws)[place]
        sizes = [m.constant + sum(weight * values[term] for term, weight in m.weights.items()) for m in margins]
        return draws.by_chain(np.array(sizes).min(axis=0))

    def to_first_order(
        self, record: Hypothesis, margins: Sequence[Combination], fit: Fit
    ) -> tuple[Wald, Floats, Floats]:
        """The margins' gradients, in the coordinates of the solution returned, and their values."""
        wald, terms = self._linearised(fit, [term for margin in margins for term in margin.weights])
        lines = [_line(margin, terms) for margin in margins]
        if record.is_equality:
            lines = _without_redundant(wald, lines)
        return wald, np.array([line.gradient for line in lines]), np.array([line.value for line in lines])

    def _frequentist(
        self, record: Hypothesis, margins: Sequence[Combination], fit: Fit
    ) -> tuple[Hypothesis, float | None]:
        """Several inequalities are supported only if each is, so the largest p-value counts (Berger, 1982)."""
        try:
            wald, terms = self._linearised(fit, [term for margin in margins for term in margin.weights])
            lines = [_line(margin, terms) for margin in margins]
            if not record.is_equality:
                return record, max(_one_sided(wald, line) for line in lines)
            lines = _without_redundant(wald, lines)
            test = wald.test(np.array([line.gradient for line in lines]), np.array([line.value for line in lines]))
            if test is None:
                raise UntestableError(NOT_TOGETHER)
            if len(lines) == 1 and not np.isclose(p_value := _two_sided(wald, lines[0]), test.p_value, atol=0):
                return record, p_value  # from a profile, as the fit's intervals are
        except UntestableError as reason:
            return replace(record, untested=str(reason)), None
        den_df = finite(test.den_df)
        return replace(record, df=test.df, chi_squared=test.chi_squared, den_df=den_df), test.p_value

    def _linearised(self, fit: Fit, terms: Sequence[str]) -> tuple[Wald, dict[str, "_Line"]]:
        """Auxiliary terms join the coefficients as further coordinates."""
        wald: Wald = fit.solution
        size = len(wald.centre)
        further = [term for term in dict.fromkeys(terms) if term not in self.entries]
        if any(row.term in further and row.estimate is None for row in fit.estimates):
            raise UntestableError(_NOT_ESTIMABLE)
        if any(term not in wald.auxiliary for term in further):
            raise UntestableError("a Wald test does not suit a variance or shape; see its interval")
        # So does the part of a term that comes from the parameters beside the coefficients.
        added = {term: wald.auxiliary[term] for term in further}
        for term in sorted(set(terms).difference(further)):
            quantity, place = self.entries[term]
            if (through_rest := wald.through_rest(quantity)) is not None:
                added[term] = through_rest[place]
        lines = {}
        for term in dict.fromkeys(terms):
            own = np.array([float(term == other) for other in added])
            if term in further:
                lines[term] = _Line(self.model.auxiliary(wald.parameters)[term][0], np.r_[np.zeros(size), own], False)
                continue
            quantity, place = self.entries[term]
            tangent = quantity.tangent(wald.parameters)
            gradient = tangent.gradient[place]
            if not (np.isfinite(tangent.value[place]) and _is_known(wald, tangent, place)):
                raise UntestableError(_NOT_ESTIMABLE)
            origin = replace(wald.parameters, coefficients=0 * wald.parameters.coefficients)
            is_exact = np.array_equal(gradient, quantity.tangent(origin).gradient[place])
            lines[term] = _Line(tangent.value[place], np.r_[gradient, own], is_exact, tangent.back)
        if not added:
            return wald, lines
        factor = np.vstack([wald.factor[:size], *added.values()])
        return replace(wald, factor=factor, known=lambda rows: wald.known(rows[:, :size]), least_sd=None), lines


class _Line(NamedTuple):
    """A function of the parameters, to first order."""

    value: float
    gradient: Floats
    is_exact: bool
    back: Callable[[Floats], Floats] | None = None


def _bare(name: str) -> str:
    return name.replace(" ", "").replace("`", "")


def _one_row(quantity: Linear, place: int) -> Linear:
    return Linear(quantity.rows[[place]], None if quantity.offset is None else quantity.offset[[place]])


def _is_known(wald: Wald, tangent: Tangent, place: int) -> bool:
    """A linear term need have no estimate on its own, if its combination with others has one."""
    return place >= len(tangent.rests_on) or bool(wald.known(tangent.rests_on[place]).all())


def _line(margin: Combination, terms: Mapping[str, _Line]) -> _Line:
    """A ratio against a number or another ratio is tested on the log scale, where its interval comes from."""
    weights = np.array(list(margin.weights.values()))
    lines = [terms[term] for term in margin.weights]
    back, constant = lines[0].back, margin.constant
    is_pair = len(lines) == 2 and not weights.sum() and not constant and lines[1].back == back
    if back is not None and len(lines) == 1:
        constant = -weights[0] * _inverse(back, -constant / weights[0])
    elif not is_pair:
        lines = [_on_own_scale(line) for line in lines]
    value = constant + weights @ [line.value for line in lines]
    return _Line(value, weights @ np.array([line.gradient for line in lines]), all(line.is_exact for line in lines))


def _on_own_scale(line: _Line) -> _Line:
    if line.back is None:
        return line
    below, value, above = line.back(line.value + np.array([-1e-5, 0, 1e-5]))
    return _Line(value, line.gradient * (above - below) / 2e-5, False)


def _inverse(rising: Callable[[Floats], Floats], target: float) -> float:
    least, greatest = rising(np.array([-700.0, 700.0]))
    if not least < target < greatest:
        raise UntestableError(f"the term cannot be {target + 0:g}")
    return float(brentq(lambda value: rising(np.array([value]))[0] - target, -700, 700, xtol=1e-14, maxiter=2000))


def _two_sided(wald: Wald, line: _Line) -> float:
    row = line.gradient[None]
    if line.is_exact and row.shape[1] == len(wald.centre):
        p_value = wald.summarise(Linear(row, line.value - row @ wald.centre))["p_value"][0]
    else:
        test = wald.test(row, np.array([line.value]))
        p_value = np.nan if test is None else test.p_value
    if np.isnan(p_value):
        raise UntestableError(_NOT_ESTIMABLE)
    return float(p_value)


def _one_sided(wald: Wald, line: _Line) -> float:
    """Small where the function is clearly positive."""
    half = _two_sided(wald, line) / 2
    return half if line.value > 0 else 1 - half


def _without_redundant(wald: Wald, lines: Sequence[_Line]) -> list[_Line]:
    """Of a = b, b = c and a = c, the last adds nothing."""
    units = np.nan_to_num(row_norms(wald.factor[: len(lines[0].gradient)]))
    units[units == 0] = 1.0
    kept = [lines[0]]
    for line in lines[1:]:
        earlier = np.array([one.gradient * units for one in kept])
        own = line.gradient * units
        shares = np.linalg.lstsq(earlier.T, own)[0]
        if np.linalg.norm(own - shares @ earlier) > _REDUNDANT * np.linalg.norm(own):
            kept.append(line)
        elif abs(line.value - shares @ [one.value for one in kept]) > 1e-6 * np.linalg.norm(own):
            raise UntestableError("its equalities contradict each other")
    return kept
