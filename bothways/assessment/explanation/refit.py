"""Further fits of an analysis: its classical frequentist fit, and posteriors under other priors."""

from dataclasses import fields, replace
from functools import cached_property

import numpy as np

from bothways.arrays import Floats, inverse_triangle, triangle
from bothways.assessment.case import Case
from bothways.config.options import FitOptions, Prior, resolved
from bothways.data.design import Design
from bothways.data.reduction import Reduction
from bothways.errors import InputError
from bothways.methods import run_fit
from bothways.priors import NormalPrior
from bothways.records import Fit

_ESS = 1000
_MOST_DRAWS = 16_000
_CLASSICAL = {"gaussian": "ols", "mixed": "reml"}


class _Working(Design):
    """Prints its working coefficients. A prior on those is well conditioned even with x near 1e14."""

    def reduction(self) -> Reduction:
        return replace(super().reduction(), to_printed=np.eye(len(self.names)))


class Refits:
    def __init__(self, case: Case) -> None:
        design, self.case = case.design, case
        slots = {k: v for k, v in design.store.slots.items() if not k.startswith(("predict.", "curve.", "periods"))}
        self.design = replace(design, derived=(), feedback=(), store=replace(design.store, slots=slots))
        """With nothing to predict or derive."""
        self.reduction = design.reduction()
        self.to_printed = np.kron(np.eye(len(design.outcomes)), self.reduction.to_printed)

    @cached_property
    def classical(self) -> Fit:
        """The frequentist fit that has the Bayesian fits' error model."""
        case, method = self.case, _CLASSICAL.get(self.design.kind, "mle")
        for fit in case.fits:
            if fit.method == method and not self.is_robust(fit):
                return fit
        options = resolved(method, FitOptions(), self.design.kind)
        return run_fit(self.design, case.name, method, options, case.level, case.seed)

    def is_robust(self, fit: Fit) -> bool:
        return self.case.options[fit.label].se not in (None, "classical")

    @cached_property
    def flat_is_proper(self) -> bool:
        """Not with aliased columns, separation or an exact fit, which also leave the classical fit without errors."""
        return all(e.sd for e in self.classical.estimates[: len(self.to_printed)])

    @property
    def allowance(self) -> int:
        """How often one sampled fit may be refitted. It follows from sizes, since a clock would vary the results."""
        design, size = self.design, len(self.to_printed)
        effects = sum(len(grouping.levels) * len(grouping.effects) for grouping in design.groupings)
        work = 10 * (size + effects + design.ar) * size if design.family == "gaussian" else design.rows * size
        work += 10 * sum(len(g.levels) * len(g.effects) for g in design.groupings[1:]) ** 2
        return 6 if work <= 5_000 else 3 if work <= 50_000 else 0

    def draws(self, fit: Fit, prior: NormalPrior, purpose: str) -> Floats | None:
        """The printed coefficients (coefficient, chain, step) under another prior, if the sampler converges."""
        case, choice = self.case, "flat" if prior.flat else _as_option(prior)
        options = case.options[fit.label].model_copy(update={"prior": choice, "ess": _ESS, "max_draws": _MOST_DRAWS})
        design = _Working(**{item.name: getattr(self.design, item.name) for item in fields(Design)})
        try:
            found = run_fit(
                design, case.name, fit.label, options, case.level, int(case.rng(fit, purpose).integers(2**48))
            )
        except InputError:  # the covariance is singular to working precision
            return None
        return np.tensordot(self.to_printed, found.draws[: len(self.to_printed)], 1) if found.status == "ok" else None


def _as_option(prior: NormalPrior) -> Prior:
    factor = inverse_triangle(triangle(prior.root))
    variance = factor @ factor.T
    variance = (variance + variance.T) / 2
    return Prior(mean=prior.mean.tolist(), variance=variance.tolist(), a=prior.used.a, b=prior.used.b)
