"""A Bayesian fit's posterior under other priors: exactly if it is Gaussian, else by reweighting or refitting."""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property

import numpy as np

from bothways.arrays import Floats, inverse_triangle, row_norms, triangle
from bothways.config.catalogue import reference_method
from bothways.config.options import FitOptions, resolved
from bothways.inference.gaussian import diagonalised, exact_posterior
from bothways.inference.request import Case, Request
from bothways.methods import run_fit
from bothways.model.model import Model
from bothways.model.priors import NormalPrior, unlearnt_prior
from bothways.numerics.gibbs import Mixture, student_mixture
from bothways.numerics.importance import Sample, batch_error, is_reliable, next_precision, reweighted_tipping
from bothways.results import Estimate, Fit
from bothways.results.explanation import Route, Shift, Tipping

_ESS = 1000
_MOST_DRAWS = 16_000
_GREATEST_TAIL_INDEX = 0.4
_ALL_BUT_FLAT = 1e-4
_MOST_ATTEMPTS = 4


class Refits:
    def __init__(self, case: Case) -> None:
        design, self.case = case.design, case
        slots = {k: v for k, v in design.store.slots.items() if not k.startswith(("predict.", "curve.", "periods"))}
        self.design = replace(
            design, derived=(), feedback=(), group_effects=False, store=replace(design.store, slots=slots)
        )
        """With nothing to predict or derive."""
        self.model = Model(self.design)

    @cached_property
    def classical(self) -> Fit:
        """The frequentist fit that has the Bayesian fits' error model."""
        case, method = self.case, reference_method(self.design.outline).name
        for fit in case.fits:
            if fit.method == method and not self.is_robust(fit):
                return fit
        options = resolved(method, FitOptions(), self.design.outline)
        return run_fit(self.design, case.name, method, options, case.level, case.seed)

    def is_robust(self, fit: Fit) -> bool:
        return self.case.options[fit.label].se not in (None, "classical")

    @cached_property
    def flat_is_proper(self) -> bool:
        """Not with aliased columns, separation or an exact fit, which also leave the classical fit without errors."""
        return all(e.sd for e in self.classical.estimates[: len(self.model.to_printed)])

    @property
    def allowance(self) -> int:
        """How often one sampled fit may be refitted. It follows from sizes, since a clock would vary the results."""
        design, size = self.design, len(self.model.to_printed)
        effects = [len(grouping.levels) * len(grouping.effects) for grouping in design.groupings]
        work = 10 * (size + sum(effects) + design.ar) * size if self.model.normal_errors else design.rows * size
        work += 10 * sum(effects[1:]) ** 2
        if work > 50_000:
            return 0
        return 3 if work > 5_000 else 6

    @property
    def classical_summary(self) -> Floats:
        return reported(self.classical.estimates[: len(self.model.to_printed)])


class Posterior(ABC):
    def __init__(self, refits: Refits, fit: Fit) -> None:
        self.refits, self.fit, self.level = refits, fit, refits.case.level
        self.coefficients = fit.estimates[: len(refits.model.to_printed)]
        self.prior: NormalPrior | None = fit.solution.model.prior
        """None where it is not normal."""

    @cached_property
    def exact(self) -> Floats | None:
        """The means, and the intervals' widths, free of Monte Carlo error."""
        return None

    def scaled(self, power: float) -> list[Shift] | None:
        """What raising the prior to this power does; at 0 it is flat."""
        if self.prior is not None and self.prior.flat:
            return [Shift(0.0, 0.0, 0.0, 0.0, "exact")] * len(self.coefficients)
        return self._scaled(power)

    @abstractmethod
    def _scaled(self, power: float) -> list[Shift] | None: ...

    @abstractmethod
    def tipping(self, index: int, side: float) -> Tipping: ...


class _Gaussian(Posterior):
    @cached_property
    def exact(self) -> Floats | None:
        return np.array(self.mixture.summary(self.level)) if self.fit.sampler else reported(self.coefficients)

    @cached_property
    def mixture(self) -> Mixture:
        return self._mixture(self.fit.solution.model.normal_prior)

    def _mixture(self, prior: NormalPrior) -> Mixture:
        model = self.refits.model
        diagonal, axes = diagonalised(model.under(prior))
        return Mixture(diagonal, model.to_printed @ axes, model.to_printed @ model.reduction.origin)

    def _scaled(self, power: float) -> list[Shift] | None:
        assert self.prior is not None and self.exact is not None
        prior = _power_scaled(self.prior, power)
        if prior.flat:
            found = self.refits.classical_summary
        elif self.fit.sampler:
            found = np.array(self._mixture(prior).summary(self.level))
        else:
            model = self.refits.model.under(prior)
            without_draws = FitOptions(method=self.fit.method)
            request = Request(model, without_draws, self.level, self.refits.case.rng(self.fit, "exact"))
            found = reported(exact_posterior(request, model).estimates[: len(self.coefficients)])
        return _shifts(found - self.exact, np.zeros_like(found), "exact")

    def tipping(self, index: int, side: float) -> Tipping:
        if self.fit.sampler:
            sd = self.mixture.tipping_point(index, side, self.level)
        else:
            t, row = self.fit.solution, self.refits.model.to_printed[index]
            marginal = student_mixture(row @ t.centre, float(row_norms(row @ t.factor)), t.a, t.b)
            sd = marginal.tipping_point(0, side, self.level)
        return Tipping(index, sd, 0.0, "exact") if sd else Tipping(index)


class _Sampled(Posterior):
    def __init__(self, refits: Refits, fit: Fit) -> None:
        super().__init__(refits, fit)
        self.allowance = refits.allowance if self.prior else 0
        self.sample = Sample(fit.draws[: len(self.coefficients)], self.level)
        self.own = self.sample.summary()

    @cached_property
    def log_prior(self) -> tuple[Floats, float]:
        """At each draw; and the greatest share of the posterior's precision that the prior gives in any direction."""
        prior, draws = self.fit.solution.model.normal_prior, self.fit.solution.parameters
        whitened = prior.root @ (draws.coefficients - prior.mean).T
        density = -np.sum(whitened**2, axis=0) / 2
        if self.refits.model.normal_errors:
            sigma = draws.further["sigma"]
            density -= prior.a * np.log(sigma) + prior.b / (2 * sigma**2)
        return draws.by_chain(density), np.linalg.eigvalsh(np.atleast_2d(np.cov(whitened)))[-1]

    def _scaled(self, power: float) -> list[Shift] | None:
        if self.prior is None:  # the Bayesian lasso, whose likelihood is Gaussian
            if power:
                return None
            change = self.refits.classical_summary - reported(self.coefficients)
            return _shifts(change, reported_errors(self.coefficients), "exact")
        density, share = self.log_prior
        share = share if self.refits.flat_is_proper else 1.0  # some tail is then the prior's alone
        # Weakening the prior gives weights with a Pareto tail of about this index, which a sample understates.
        if (1 - power) * share < _GREATEST_TAIL_INDEX and is_reliable((power - 1) * density, power < 1):
            change = self.sample.summary((power - 1) * density) - self.own
            return _shifts(change[..., 0], batch_error(change[..., 1:]), "reweighted")
        if (draws := self._refit(_power_scaled(self.prior, power), f"power {power}")) is None:
            return None
        sample = Sample(draws, self.level)
        found = sample.summary()
        change = found[..., 0] - self.own[..., 0]
        change[0] += sample.origin - self.sample.origin
        return _shifts(change, np.hypot(batch_error(found[..., 1:]), batch_error(self.own[..., 1:])), "refitted")

    def tipping(self, index: int, side: float) -> Tipping:
        """Each refit is at the tipping point that a normal approximation to the last draws suggests."""
        draws, precision = side * self.fit.draws[index].ravel(), 0.0
        for attempt in range(_MOST_ATTEMPTS + 1):
            if found := reweighted_tipping(draws, self.level, precision):
                return Tipping(index, *found, "refitted" if attempt else "reweighted")
            if not self.allowance or attempt == _MOST_ATTEMPTS:
                break
            precision = next_precision(draws, self.level, precision)
            refitted = self._refit(self._sceptical(index, precision), f"tipping {index} {attempt}")
            if refitted is None:
                break
            draws = side * refitted[index].ravel()
        return Tipping(index)

    def _sceptical(self, index: int, precision: float) -> NormalPrior:
        """The fit's prior times a normal one, centred on zero, for one printed coefficient."""
        prior = self.fit.solution.model.normal_prior
        if prior.flat:  # a prior cannot be flat in part
            auto = unlearnt_prior(self.refits.design, self.refits.model.reduction, "auto")
            prior = replace(auto, root=auto.root * _ALL_BUT_FLAT**0.5, used=prior.used)
        row = self.refits.model.to_printed[index] * precision**0.5
        stacked = triangle(np.c_[prior.root, prior.root @ prior.mean], np.r_[row, 0.0][None])
        return replace(prior, root=stacked[:-1, :-1], mean=inverse_triangle(stacked[:-1, :-1]) @ stacked[:-1, -1])

    def _refit(self, prior: NormalPrior, purpose: str) -> Floats | None:
        """The printed coefficients (coefficient, chain, step) under another prior, if the sampler converges."""
        if not self.allowance:
            return None
        self.allowance -= 1
        case, label = self.refits.case, self.fit.label
        options = case.options[label].model_copy(update={"ess": _ESS, "max_draws": _MOST_DRAWS})
        seed = int(case.rng(self.fit, purpose).integers(2**48))
        found = run_fit(self.refits.design, case.name, label, options, case.level, seed, prior=prior)
        return found.draws[: len(self.coefficients)] if found.status == "ok" else None


def posterior_of(refits: Refits, fit: Fit) -> Posterior:
    is_exact = refits.design.outline.least_squares and fit.solution.model.prior is not None
    return _Gaussian(refits, fit) if is_exact else _Sampled(refits, fit)


def reported(estimates: tuple[Estimate, ...]) -> Floats:
    """The estimates, and the widths of their intervals; NaN where there is none."""
    centre, lower, upper = np.array([(e.estimate, e.lower, e.upper) for e in estimates], dtype=float).T
    return np.array([centre, upper - lower])


def reported_errors(estimates: tuple[Estimate, ...]) -> Floats:
    return np.array([(e.mcse or 0.0, np.hypot(e.mcse_lower or 0.0, e.mcse_upper or 0.0)) for e in estimates]).T


def _shifts(change: Floats, errors: Floats, route: Route) -> list[Shift] | None:
    rows = np.r_[change, errors].T
    return [Shift(a, b, c, d, route) for a, b, c, d in rows.tolist()] if np.isfinite(rows).all() else None


def _power_scaled(prior: NormalPrior, power: float) -> NormalPrior:
    a, b = (None if value is None else power * value for value in (prior.used.a, prior.used.b))
    root = prior.root * power**0.5 if power else prior.root[:0]
    return replace(prior, root=root, used=replace(prior.used, a=a, b=b))
