"""Further fits of an analysis: its classical frequentist fit, and posteriors under other priors."""

from dataclasses import replace
from functools import cached_property

from bothways.arrays import Floats
from bothways.assessment.case import Case
from bothways.config.catalogue import reference_method
from bothways.config.options import FitOptions, resolved
from bothways.methods import run_fit
from bothways.model.model import Model
from bothways.priors import NormalPrior
from bothways.records import Fit

_ESS = 1000
_MOST_DRAWS = 16_000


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
        return 6 if work <= 5_000 else 3 if work <= 50_000 else 0

    def draws(self, fit: Fit, prior: NormalPrior, purpose: str) -> Floats | None:
        """The printed coefficients (coefficient, chain, step) under another prior, if the sampler converges."""
        case = self.case
        options = case.options[fit.label].model_copy(update={"ess": _ESS, "max_draws": _MOST_DRAWS})
        seed = int(case.rng(fit, purpose).integers(2**48))
        found = run_fit(self.design, case.name, fit.label, options, case.level, seed, prior=prior)
        return found.draws[: len(self.model.to_printed)] if found.status == "ok" else None
