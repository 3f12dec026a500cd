"""A Bayesian fit's posterior under other priors: exactly if it is Gaussian, else by reweighting or refitting."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bothways.arrays import Floats, inverse_triangle, row_norms, triangle
from bothways.config.catalogue import reference_method
from bothways.config.options import FitOptions, resolved
from bothways.inference.effort import allowed_seconds
from bothways.inference.gaussian import exact_posterior
from bothways.inference.request import Case, Request
from bothways.inference.solution import Draws
from bothways.methods import run_fit
from bothways.model.diagonal import at_power
from bothways.model.model import Model
from bothways.model.priors import NormalPrior, unlearnt_prior
from bothways.numerics.gibbs import Mixture, student_mixture
from bothways.numerics.importance import Sample, batch_error, is_reliable, next_precision, reweighted_tipping
from bothways.products import product
from bothways.results import Estimate, Fit
from bothways.results.explanation import Route, Shift, Tipping
from bothways.sensitivity.refit import Refit, importance_refit
from bothways.sensitivity.variations import log_weights, power_scaled, variance_priors

_ESS = 1000
_USUAL_DRAWS, _MOST_DRAWS = 5000, 16_000
_GREATEST_TAIL_INDEX = 0.4
_ALL_BUT_FLAT = 1e-4
_MOST_ATTEMPTS = 4
_SHARE_OF_TIME = 0.75  # of what the fit itself was allowed, for all its refits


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
        dependence = sum(effects) + design.ar + len(design.visits) ** 3
        work = 10 * (size + dependence) * size if self.model.normal_errors else design.rows * size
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
        """None for the Bayesian lasso."""

    @cached_property
    def exact(self) -> Floats | None:
        """The means, and the intervals' widths, free of Monte Carlo error."""
        return None

    def scaled(self, power: float) -> list[Shift] | None:
        """What raising the prior to this power does; at 0 it is flat."""
        if self.prior is not None and self.prior.flat:
            return [Shift(0.0, 0.0, 0.0, 0.0, "exact")] * len(self.coefficients)
        return self._scaled(power)

    def variances(self) -> Iterator[tuple[str, list[Shift] | None, list[Shift] | None]]:
        """For each prior beside the coefficients': its name, and what powers of 1/2 and 2 do to every parameter."""
        return iter(())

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
        model = self.fit.solution.model
        diagonal, axes = model.diagonal
        return Mixture(diagonal, product(model.to_printed, axes), model.to_printed @ model.reduction.origin)

    def _scaled(self, power: float) -> list[Shift] | None:
        assert self.prior is not None and self.exact is not None
        prior = power_scaled(self.prior, power)
        if prior.flat:
            found = self.refits.classical_summary
        elif self.fit.sampler:
            diagonal = at_power(self.mixture.model, power, self.refits.model.reduction, prior, self.refits.design.n)
            found = np.array(replace(self.mixture, model=diagonal).summary(self.level))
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


@dataclass
class Budget:
    """The work that is left for all refits of one fit. Each may take half, so that a hopeless one leaves some."""

    seconds: float


class Alternatives:
    """A fit's first `count` parameters under other priors, within one allowance of refits."""

    def __init__(self, refits: Refits, fit: Fit, count: int, budget: Budget) -> None:
        self.refits, self.fit, self.count, self.budget = refits, fit, count, budget
        self.allowance = refits.allowance if fit.solution.model.prior else 0
        self.sample = Sample(fit.draws[:count], refits.case.level)
        self.own = self.sample.summary()

    def shifts(self, prior: NormalPrior, power: float, purpose: str, reweigh: bool = True) -> list[Shift] | None:
        """By reweighting where that is reliable, and else by a refit."""
        if reweigh:
            weights = log_weights(self.fit.solution.model, prior, self.fit.solution.parameters)
            if is_reliable(weights, power < 1):
                change = self.sample.summary(weights) - self.own
                return _shifts(change[..., 0], batch_error(change[..., 1:]), "reweighted")
        if (refitted := self.refit(prior, purpose)) is None:
            return None
        sample = Sample(refitted.draws, self.refits.case.level)
        found = sample.summary(refitted.log_weights)
        change = found[..., 0] - self.own[..., 0]
        change[0] += sample.origin - self.sample.origin
        return _shifts(change, np.hypot(batch_error(found[..., 1:]), batch_error(self.own[..., 1:])), "refitted")

    def refit(self, prior: NormalPrior, purpose: str) -> Refit | None:
        """The draws under another prior, if the sampler converges."""
        if not self.allowance:
            return None
        self.allowance -= 1
        case, label = self.refits.case, self.fit.label
        if weighted := importance_refit(self.fit.solution, prior, case.rng(self.fit, f"{purpose} proposals")):
            return weighted._replace(draws=weighted.draws[: self.count])
        seconds = self.budget.seconds / 2
        if seconds < self.fit.solution.seconds * _ESS / (case.options[label].ess or _ESS):
            return None
        options = case.options[label].model_copy(update={"ess": _ESS, "max_draws": _MOST_DRAWS})
        seed = int(case.rng(self.fit, purpose).integers(2**48))
        found = run_fit(self.refits.design, case.name, label, options, case.level, seed, prior=prior, seconds=seconds)
        if isinstance(found.solution, Draws):
            self.budget.seconds -= found.solution.seconds
        if found.sampler and not self.refits.model.normal_errors:  # a slow one counts for several
            self.allowance = max(self.allowance - found.sampler.draws // _USUAL_DRAWS, 0)
        return Refit(found.draws[: self.count]) if found.status == "ok" else None


class _Sampled(Posterior):
    def __init__(self, refits: Refits, fit: Fit) -> None:
        super().__init__(refits, fit)
        self.budget = Budget(_SHARE_OF_TIME * allowed_seconds(refits.design.rows, len(self.coefficients)))
        self.others = Alternatives(refits, fit, len(self.coefficients), self.budget)

    @cached_property
    def prior_share(self) -> float:
        """The greatest share of the posterior's precision that the prior gives in any direction."""
        prior, draws = self.fit.solution.model.normal_prior, self.fit.solution.parameters
        if not self.refits.flat_is_proper:  # some tail is then the prior's alone
            return 1.0
        return float(np.linalg.eigvalsh(np.atleast_2d(np.cov(prior.root @ draws.coefficients.T)))[-1])

    def _scaled(self, power: float) -> list[Shift] | None:
        if not power and self.refits.design.outline.least_squares:
            change = self.refits.classical_summary - reported(self.coefficients)
            return _shifts(change, reported_errors(self.coefficients), "exact")
        if self.prior is None:  # the Bayesian lasso
            return None
        # Weakening a normal prior gives weights with a Pareto tail of about this index, which a sample understates.
        reweigh = (1 - power) * self.prior_share < _GREATEST_TAIL_INDEX
        if self.prior.is_mixture and power:  # the weights are bounded
            reweigh = True
        elif self.prior.used.horseshoe:
            reweigh = False
        return self.others.shifts(power_scaled(self.prior, power), power, f"power {power}", reweigh)

    def variances(self) -> Iterator[tuple[str, list[Shift] | None, list[Shift] | None]]:
        if self.prior is None or not (varied := variance_priors(self.fit.solution.model)):
            return
        others = Alternatives(self.refits, self.fit, len(self.fit.draws), self.budget)
        for name, scaled in varied.items():
            weaker, stronger = (others.shifts(scaled(power), power, f"{name} {power}") for power in (0.5, 2.0))
            yield name, weaker, stronger

    def tipping(self, index: int, side: float) -> Tipping:
        """Each refit is at the tipping point that a normal approximation to the last draws suggests."""
        draws, precision = side * self.fit.draws[index].ravel(), 0.0
        logs = None
        for attempt in range(_MOST_ATTEMPTS + 1):
            if found := reweighted_tipping(draws, self.level, precision, logs):
                return Tipping(index, *found, "refitted" if attempt else "reweighted")
            # A mixture's rows must stay one to a coefficient, so it cannot take the sceptic's prior in.
            if not self.others.allowance or attempt == _MOST_ATTEMPTS or (self.prior and self.prior.is_mixture):
                break
            precision = next_precision(draws, self.level, precision, logs)
            refitted = self.others.refit(self._sceptical(index, precision), f"tipping {index} {attempt}")
            if refitted is None:
                break
            draws, logs = side * refitted.draws[index].ravel(), refitted.log_weights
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


def posterior_of(refits: Refits, fit: Fit) -> Posterior:
    prior = fit.solution.model.prior
    is_exact = refits.design.outline.least_squares and prior is not None and not prior.is_mixture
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
