"""The Solutions of a pooled fit. Each holds the fit's own solution on every completed data set."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from bothways.arrays import Floats, Integers, triangle
from bothways.inference.gaussian import MultivariateT
from bothways.inference.quantities import Linear, Quantity, Tangent
from bothways.inference.solution import Draws, JointTest, Wald, adjust_by_tukey
from bothways.inference.tabulate import blanked
from bothways.model.model import Model
from bothways.model.parameters import Parameters
from bothways.pooling.mixing import mixed_shares, mixed_summary
from bothways.pooling.rules import Columns, d1, jackknife, rubin, with_errors

_CURVE_DRAWS = 4000
_FEWEST_DRAWS = 100  # of each imputation


@dataclass(frozen=True)
class PerImputation:
    """A quantity that is averaged over the rows, and so has a version for each completed data set.

    Only a pooled solution can evaluate it.
    """

    versions: Sequence[Quantity]


def _versions(quantity: Quantity | PerImputation, count: int) -> Sequence[Quantity]:
    return quantity.versions if isinstance(quantity, PerImputation) else [quantity] * count


@dataclass(frozen=True)
class _OnNormalScale:
    """A quantity before its way back to its own scale. It keeps the tangent at the estimate, which can be costly."""

    inner: Quantity
    estimate: Parameters
    known: Tangent
    uses_rest: bool
    most_draws: int | None = None

    def at(self, draws: Parameters) -> Floats:
        return self.tangent(draws).value[:, None]

    def tangent(self, estimate: Parameters) -> Tangent:
        found = self.known if estimate is self.estimate else self.inner.tangent(estimate)
        return found._replace(back=None)


class Gaps(NamedTuple):
    """What one imputation says of the functions that a test supposes to be zero."""

    values: Floats
    covariance: Floats
    df: float


class PooledTest(NamedTuple):
    test: JointTest
    mcse_f: float
    mcse_p_value: float


def complete_df(model: Model, df: Floats | float) -> Floats:
    """Where a fit takes its estimates to be normal, the rows still limit what imputations can tell, as in mice."""
    follow_up = model.design.profile.follow_up
    limit = model.residual_df
    if follow_up and model.outline.has("baseline hazard"):
        limit = follow_up.events - len(model.coefficient_keys)
    return np.where(np.isinf(df), max(limit, 1.0), df)


def gaps_of(wald: Wald, rows: Floats, values: Floats, given: int = 0) -> Gaps | None:
    """As for `Wald.test`. The first `given` functions are taken to be zero, and the others are adjusted for that."""
    test = wald.test(rows, values, given)
    if test is None:
        return None
    root = triangle((rows @ wald.factor[: rows.shape[1]]).T)
    scores = solve_triangular(root, values, trans="T")[given:]
    own = root[given:, given:]
    widening = scores @ scores / test.chi_squared if test.chi_squared else 1.0  # as for few clusters
    return Gaps(own.T @ scores, widening * own.T @ own, float(complete_df(wald.model, test.den_df)))


def pooled_test(each: Sequence[Gaps | None]) -> PooledTest | None:
    """None unless every imputation can make the test."""
    found = [gaps for gaps in each if gaps is not None]
    if len(found) < len(each) or len({len(gaps.values) for gaps in found}) > 1:
        return None
    values, covariances, dfs = (np.array(part) for part in zip(*found, strict=True))

    def pool(kept: Integers) -> Columns:
        test = d1(values[kept], covariances[kept], dfs[kept])
        return {"f": np.array(test.f), "p_value": np.array(test.p_value)}

    _, errors = jackknife(pool, len(found))
    return PooledTest(d1(values, covariances, dfs), float(errors["f"]), float(errors["p_value"]))


@dataclass(frozen=True)
class Rubin:
    """Frequentist fits. Each quantity is pooled on the scale on which its estimates are nearest to normal."""

    members: Sequence[Wald]

    @property
    def model(self) -> Model:
        """That of the first imputation. All have the same coding."""
        return self.members[0].model

    def summarise(self, quantity: Quantity | PerImputation, errors: bool = True) -> Columns:
        versions = _versions(quantity, len(self.members))
        each = [_on_normal_scale(wald, own) for wald, own in zip(self.members, versions, strict=True)]
        estimates, sds, dfs = np.array([numbers for numbers, _ in each]).transpose(1, 0, 2)
        back, level = each[0][1], self.members[0].level

        def pool(kept: Integers) -> Columns:
            columns = rubin(estimates[kept], sds[kept], dfs[kept], level)
            if back is None:
                return columns
            ends = {name: back(columns[name]) for name in ("estimate", "lower", "upper")}
            return ends | {"fmi": columns["fmi"], "df": columns["df"]}

        columns = with_errors(pool, len(each))
        df = columns.pop("df")
        if isinstance(quantity, Linear) and quantity.compared is not None:
            relative_error = columns["mcse_p_value"] / np.maximum(columns["p_value"], 1e-300)
            for row in np.flatnonzero((quantity.compared > 2) & (columns["sd"] > 0)).tolist():
                adjust_by_tukey(columns, row, int(quantity.compared[row]), float(df[row]), level)
            columns["mcse_p_value"] = relative_error * columns["p_value"]
        return columns

    def test(self, rows: Floats, given: Floats) -> PooledTest | None:
        """That linear functions are zero, if the `given` ones are."""
        both = np.concatenate([given, rows])
        return pooled_test([gaps_of(wald, both, both @ wald.centre, len(given)) for wald in self.members])

    def covariance_factor(self) -> Floats:
        """F, such that F F' is Rubin's total covariance of the working coefficients."""
        centres = np.array([wald.centre for wald in self.members])
        count, size = centres.shape
        within = [wald.factor[:size] / np.sqrt(count) for wald in self.members]
        return np.hstack([*within, _between_factor(centres)])


def _between_factor(centres: Floats) -> Floats:
    count = len(centres)
    return (centres - centres.mean(axis=0)).T * np.sqrt((1 + 1 / count) / (count - 1))


def _on_normal_scale(wald: Wald, quantity: Quantity) -> tuple[list[Floats], Callable[[Floats], Floats] | None]:
    """The estimates, standard errors and degrees of freedom; and the way back from their scale."""
    tangent = quantity.tangent(wald.parameters)
    columns = wald.summarise(_OnNormalScale(quantity, wald.parameters, tangent, quantity.uses_rest))
    stretch, df = wald.t_reference(tangent.gradient, len(tangent.value))
    return [columns["estimate"], stretch * columns["sd"], complete_df(wald.model, df)], tangent.back


def evenly(count: int, most: int) -> Integers:
    return np.linspace(0, count - 1, min(count, most)).astype(int)


@dataclass(frozen=True)
class Mixed:
    """Bayesian fits. Every imputation gives the same number of draws, so that all count alike."""

    members: Sequence[Draws]
    each: int

    @classmethod
    def of(cls, solutions: Sequence[Draws | MultivariateT], most: int) -> "Mixed":
        """With at most so many draws in all."""
        members = [one.draws if isinstance(one, MultivariateT) else one for one in solutions]
        whole = cls(members, min(len(member.parameters) for member in members))
        return replace(whole, each=whole._share(most))

    @property
    def model(self) -> Model:
        return self.members[0].model

    def _share(self, most: int | None) -> int:
        return self.each if most is None else min(self.each, max(most // len(self.members), _FEWEST_DRAWS))

    def thinned(self, most: int | None) -> list[Draws]:
        kept = (member.parameters.part(evenly(len(member.parameters), self._share(most))) for member in self.members)
        return [replace(member, parameters=own, states=None) for member, own in zip(self.members, kept, strict=True)]

    def summarise(self, quantity: Quantity | PerImputation, errors: bool = True) -> Columns:
        versions = _versions(quantity, len(self.members))
        pairs = list(zip(self.thinned(versions[0].most_draws if errors else _CURVE_DRAWS), versions, strict=True))
        draws = np.stack([own.at(member.parameters) for member, own in pairs], axis=1)
        each = [member.summarise(own, errors=False) for member, own in pairs]  # which knows what moments exist
        estimates = np.array([columns["estimate"] for columns in each])
        sds = np.array([columns.get("sd", np.full(len(draws), np.nan)) for columns in each])
        lacking = np.isnan([columns["lower"] for columns in each]).any(axis=0)
        return blanked(mixed_summary(draws, estimates, sds, self.members[0].level, errors), lacking)

    def shares_above_zero(self, quantity: Quantity | PerImputation, places: list[int]) -> tuple[Floats, Floats]:
        versions = _versions(quantity, len(self.members))
        pairs = zip(self.thinned(versions[0].most_draws), versions, strict=True)
        return mixed_shares(np.stack([own.at(member.parameters)[places] for member, own in pairs], axis=1))

    def covariance_factor(self) -> Floats:
        draws = np.array([member.parameters.coefficients for member in self.thinned(None)])
        centres = draws.mean(axis=1)
        within = (draws - centres[:, None]).reshape(-1, draws.shape[2]).T / np.sqrt(len(draws) * (self.each - 1))
        return np.hstack([within, _between_factor(centres)])
