"""Whether the instruments identify the effects: first stages, Anderson-Rubin sets and the specification tests."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bothways.arrays import Floats, inverse_triangle, row_norms, triangle
from bothways.design.stages import TO_PRINTED, Stages
from bothways.errors import listing
from bothways.inference import specification, tabulate
from bothways.inference.anderson_rubin import Piece, ReducedForm, confidence_set
from bothways.inference.quantities import Linear
from bothways.inference.solution import Wald
from bothways.inference.stage_regressions import Regression, Tested, orthonormal
from bothways.results import Estimate, finite
from bothways.results import instruments as names
from bothways.results.instruments import WEAK_BELOW, Endogenous, Identification

_UNEQUAL_VARIANCE = 1.2  # at which a classical 95% interval covers 90%
_MOST_BIAS = 0.5  # standard errors, at which a 95% interval covers 92%
_MOST_TABLED = 50  # instruments' columns; more are the indicators of a large factor, whose levels may be names


class Findings(NamedTuple):
    record: Identification
    estimates: tuple[Estimate, ...]
    statistics: dict[str, float | None]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class _FirstStages:
    """Each endogenous column and the response, regressed on the controls and the instruments."""

    tested: Tested
    mixtures: Floats
    """(equation, endogenous columns and response): what turns the regression's own responses into those."""

    @cached_property
    def form(self) -> ReducedForm:
        factors = self.tested.factors
        return ReducedForm(self.tested.coefficients, np.tensordot(factors, factors, (2, 2))).of(self.mixtures)

    @property
    def count(self) -> int:
        return len(self.tested.rows)

    def f(self, combination: Floats, df: int) -> float | None:
        """Wald's statistic over `df`, with no allowance for few clusters, as papers print it."""
        if self.tested.test(self.mixtures @ combination) is None:
            return None
        return finite(self.form.chi_squared(combination) / df)

    def strengths(self, index: int) -> dict[str, float | None]:
        """The first stage's F and, beside other endogenous columns, Sanderson and Windmeijer's conditional F."""
        slopes = self.form.coefficients[:, :-1]
        own = np.eye(slopes.shape[1] + 1)[index]
        found = {"first_stage": self.f(own, self.count)}
        if others := [column for column in range(slopes.shape[1]) if column != index]:
            residual = own.copy()
            residual[others] = -np.linalg.lstsq(slopes[:, others], slopes[:, index])[0]
            found["conditional"] = self.f(residual, self.count - len(others))
        return found

    def effective_f(self) -> float | None:
        """Montiel Olea and Pflueger's, which weighs the instruments as two-stage least squares does."""
        return finite(np.sum(self.form.coefficients[:, 0] ** 2) / np.trace(self.form.covariance[0, :, 0]))


def identification(second: Regression, wald: Wald) -> Findings:
    """`second` is the second stage, and `wald` its solution."""
    return _Examination(second, wald).findings()


@dataclass
class _Examination:
    second: Regression
    wald: Wald
    statistics: dict[str, float | None] = field(default_factory=dict)
    estimates: list[Estimate] = field(default_factory=list)

    @property
    def stages(self) -> Stages:
        return self.second.stages

    @cached_property
    def columns(self) -> list[int]:
        return list(self.stages.instruments.endogenous)

    @cached_property
    def terms(self) -> list[str]:
        return [self.stages.design.names[column] for column in self.columns]

    @cached_property
    def to_printed(self) -> Floats:
        """Of the endogenous coefficients. No control is made from their columns, so none enters."""
        return self.stages.reduction.to_printed[np.ix_(self.columns, self.columns)]

    @cached_property
    def responses(self) -> Floats:
        """The endogenous columns as printed, up to controls, and the response: (stacked, equation)."""
        responses = np.eye(self.stages.width)[:, self.stages.exogenous :]
        responses[:, :-1] = responses[:, :-1] @ inverse_triangle(self.to_printed)
        return responses

    @cached_property
    def slopes(self) -> Floats:
        return self.to_printed @ self.wald.centre[self.columns]

    def first_stages(self, se: str | None = None) -> _FirstStages:
        """They are computed for the structural residual and the endogenous columns, each of unit length."""
        stages, count = self.stages, len(self.columns)
        mixing = np.column_stack([np.r_[-self.slopes, 1.0], np.eye(count + 1, count)])
        mixing /= np.linalg.norm(stages.factor[stages.excluded.start :] @ self.responses @ mixing, axis=0)
        exogenous = orthonormal(stages, np.eye(stages.width, stages.exogenous))
        regression = Regression(self.second.request, stages, exogenous, self.responses @ mixing)
        if se:
            regression = regression.with_errors(se)
        return _FirstStages(regression.last(len(stages.instruments.coding.columns)), np.linalg.inv(mixing))

    def findings(self) -> Findings:
        is_classical = self.second.request.options.se == "classical"
        own = self.first_stages()
        robust = self.first_stages("hc1") if is_classical else own
        classical = own if is_classical else self.first_stages("classical")
        self.statistics["instruments"] = own.count
        self.statistics["first_stage_df"] = finite(own.tested.errors.df)
        endogenous = []
        for index, term in enumerate(self.terms):
            judged = self._strengths(index, robust, classical, is_classical)
            pieces = self._anderson_rubin(own, index)
            weakest = min(judged, key=judged.__getitem__, default="")
            is_unbounded = bool(pieces) and not np.isfinite(np.array(pieces)).all()
            bias = self._bias(own, index)
            is_weak = is_unbounded or abs(bias) > _MOST_BIAS or judged.get(weakest, np.inf) < WEAK_BELOW
            endogenous.append(Endogenous(term, self._enter_set(term, pieces), weakest if is_weak else ""))
        if test := own.tested.test(own.mixtures[:, -1]):
            self.statistics |= {"anderson_rubin_f": test.f, "anderson_rubin_p_value": test.p_value}
        self._enter_least_squares()
        self._enter_first_stages(own)
        overidentification, statistics = specification.overidentification(self.second, self.responses)
        self.statistics |= statistics | specification.wu_hausman(self.second)
        record = Identification(tuple(endogenous), overidentification)
        return Findings(record, tuple(self.estimates), self.statistics, _weak_notes(record) or self._variance_notes())

    def _strengths(
        self, index: int, robust: _FirstStages, classical: _FirstStages, is_classical: bool
    ) -> dict[str, float]:
        """Enters every F of one column, and gives those that decide whether its instruments are weak."""
        found = {f"{kind}_f": value for kind, value in robust.strengths(index).items()}
        found |= {f"{kind}_classical_f": value for kind, value in classical.strengths(index).items()}
        kind = "conditional" if len(self.columns) > 1 else "first_stage"
        deciding = [f"{kind}_f"]
        if is_classical or found[f"{kind}_f"] is None:
            deciding.append(f"{kind}_classical_f")
        if len(self.columns) == 1 and robust.count > 1:
            found["effective_f"] = robust.effective_f()
            deciding.append("effective_f")
        self.statistics |= {f"{name}({self.terms[index]})": value for name, value in found.items()}
        return {name: value for name in deciding if (value := found[name]) is not None}

    def _bias(self, own: _FirstStages, index: int) -> float:
        """Nagar's approximation, in standard errors. With many instruments it is large even where F is over 10."""
        spare = max(own.count - len(self.columns) - 1, 0)
        moments = own.form.coefficients[:, :-1]
        with_residual = np.einsum("eifi,f->e", own.form.covariance[:-1], np.r_[-self.slopes, 1.0]) / own.count
        bias = spare * np.linalg.solve(moments.T @ moments, with_residual)[index]
        (sd,) = self.wald.sd(self.stages.reduction.to_printed[[self.columns[index]]])
        self.statistics[f"bias_in_standard_errors({self.terms[index]})"] = finite(bias / sd)
        return float(bias / sd)

    def _anderson_rubin(self, own: _FirstStages, index: int) -> list[Piece] | None:
        """None if the errors cannot test so many instruments at once."""
        if any(own.tested.test(mixture) is None for mixture in np.eye(len(own.mixtures))):
            return None
        root = triangle(own.form.coefficients[:, :-1])
        sds = self.second.spread[0, 0] * np.linalg.norm(inverse_triangle(root), axis=1)
        return confidence_set(own.form, self.slopes, sds, index, own.tested.critical())

    def _enter_set(self, term: str, pieces: list[Piece] | None) -> tuple[str, ...] | None:
        if pieces is None:
            return None
        self.statistics[f"anderson_rubin_pieces({term})"] = len(pieces)
        rows = [f"anderson_rubin({term})"]
        if len(pieces) != 1:
            rows = [f"{rows[0]}[{number + 1}]" for number in range(len(pieces))]
        for row, (low, high) in zip(rows, pieces, strict=True):
            self.estimates.append(Estimate("derived", "", row, lower=finite(low), upper=finite(high)))
        return tuple(rows)

    def _enter_least_squares(self) -> None:
        """Of the same equation, with the same kind of errors."""
        stages = self.stages
        regressors = np.c_[np.eye(stages.width, stages.excluded.start), self.responses[:, :-1]]
        to_slopes = inverse_triangle(triangle(stages.factor @ regressors))
        regression = replace(self.second, columns=regressors @ to_slopes, regressors=None)
        solution = regression.last(len(self.terms)).solution(np.ones(1))
        self._enter(solution, to_slopes[-len(self.terms) :], [names.least_squares(term) for term in self.terms])

    def _enter_first_stages(self, own: _FirstStages) -> None:
        stages, instruments = self.stages, self.stages.instruments.coding.names
        if len(instruments) > _MOST_TABLED:
            return
        rows = stages.design.store.read(TO_PRINTED) @ own.tested.regression.columns[stages.excluded]
        for term, mixture in zip(self.terms, own.mixtures.T, strict=False):
            self._enter(own.tested.solution(mixture), rows, [names.first_stage(term, name) for name in instruments])
        self._enter(own.tested.solution(own.mixtures[:, -1]), rows, [names.reduced_form(name) for name in instruments])

    def _variance_notes(self) -> tuple[str, ...]:
        """In place of a test of the residuals' spread, which would take the predictors to be exogenous."""
        if self.second.request.options.se != "classical":
            return ()
        assert self.second.regressors is not None
        count = len(self.columns)
        rows = self.to_printed @ self.second.regressors[self.stages.exogenous : -1, -count:]
        robust = self.second.with_errors("hc1").errors(tested=slice(-count, None))
        ratios = row_norms(rows @ robust.factor) / (self.second.spread[0, 0] * row_norms(rows))
        if not ratios.max() > _UNEQUAL_VARIANCE:
            return ()
        return (
            f"The robust standard error of {self.terms[ratios.argmax()]} is {ratios.max():.1f} times the classical "
            "one, so the classical intervals are probably too narrow. Give the fit `se: hc1`.",
        )

    def _enter(self, solution: Wald, rows: Floats, terms: list[str]) -> None:
        self.estimates += tabulate.estimates(
            [("derived", "", term) for term in terms], solution.summarise(Linear(rows))
        )


def _weak_notes(record: Identification) -> tuple[str, ...]:
    if not record.weak:
        return ()
    note = (
        f"The instruments are weak for {listing(own.term for own in record.weak)}. Estimates may be far from the "
        "truth, and no standard error, p-value, Wald interval or credible interval of this model can be relied on."
    )
    if rows := [row for own in record.weak for row in own.pieces or ()]:
        note += f" Use the Anderson-Rubin set, which is among the estimates as {listing(rows)}."
    return (note,)
