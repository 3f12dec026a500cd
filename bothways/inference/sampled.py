"""Kernel -> Fit, for every method that samples."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from bothways.arrays import Floats
from bothways.design.design import NewRows
from bothways.errors import listing
from bothways.inference import tabulate, tails
from bothways.inference.effort import affordable_draws, gradient_seconds
from bothways.inference.finish import finish
from bothways.inference.request import Request
from bothways.inference.solution import Draws, SampledDensity, summary
from bothways.model.model import Key, Model
from bothways.model.parameters import Parameters
from bothways.numerics.driver import Chains, Costly, Kernel, run_chains
from bothways.numerics.independence import IndependenceKernel
from bothways.products import product
from bothways.results import Fit, Sampler

# Spare draws, for each effective one asked for: at most so many, of so many quantities, over so many cells in all.
_MOST_SPARE, _SPARE_QUANTITIES, _SPARE_CELLS = 4.0, 16, 4000

Predict = Callable[[Draws, NewRows, bool], tuple[tabulate.Columns, tabulate.Columns]]


@dataclass
class Sampling:
    """Runs kernels on one posterior, and makes a Fit of the last run."""

    request: Request
    model: Model
    unpack: Callable[[Floats], Parameters]
    """From a kernel's states (draw, dimension)."""
    density: SampledDensity | None = None
    """Of those states, if the kernel is a general one."""
    hyperparameters: Sequence[str] = ()
    """Entries of `Parameters.further` that belong to the prior."""
    seconds: float = 0.0
    """The work of all runs, where it is limited."""

    @property
    def keys(self) -> list[Key]:
        own = [("auxiliary", "", name) for name in self.hyperparameters]
        return self.model.coefficient_keys + self.model.auxiliary_keys + own

    def run(self, kernel: Kernel, unreported_failures: Callable[[], list[str]] = list) -> Chains:
        options, width = self.request.options, len(self.keys)
        ess, spare = options.ess or 0, self._spare(kernel, width)
        run = partial(run_chains, kernel, self._printed, ess, options.max_draws, width, spare, unreported_failures)
        if not isinstance(kernel, Costly) or self.model.normal_errors:  # whose samplers do not read the rows
            return run()
        is_limited = self.request.seconds is not None or options.max_draws is None
        chains = run(affordable_draws(self.model, kernel, ess, self.request.seconds) if is_limited else None)
        self.seconds += kernel.gradients * gradient_seconds(self.model, kernel.chains)
        return chains

    def _spare(self, kernel: Kernel, width: int) -> float:
        """Further draws steady the printed digits. They are cheap in a small model, if each costs one density."""
        design = self.model.design
        if self.request.frugal or design.groupings or not isinstance(kernel, IndependenceKernel):
            return 0.0
        return min(_MOST_SPARE, _SPARE_QUANTITIES / width, _SPARE_CELLS / (design.rows * self.model.predictors))

    def _printed(self, states: Floats) -> Floats:
        """(dimension, chain, step) -> (key, chain, step)."""
        self.states = states.reshape(len(states), -1).T
        hidden = self.model.prior.hyperparameters if self.model.prior else ()
        self.states, logs = np.split(self.states, [len(states) - len(hidden)], axis=1)
        found = self.unpack(self.states)
        further = found.further | dict(zip(hidden, np.exp(logs.T), strict=True))
        self.parameters = found = replace(found, further=further, chains=states.shape[1])
        others = [*self.model.auxiliary(found).values(), *(found.further[name] for name in self.hyperparameters)]
        return found.by_chain(np.vstack([product(self.model.to_printed, found.coefficients.T), *others]))

    def fit(
        self,
        chains: Chains,
        notes: Sequence[str] = (),
        predict: Predict | None = None,
        moment_limits: tuple[float, float] = (np.inf, np.inf),
        with_effects: Parameters | None = None,
        tail_orders: Mapping[Key, float] | None = None,
        **fields: Any,
    ) -> Fit:
        """`moment_limits` are the orders from which the coefficients and sigma have no moments."""
        request, model, kernel, count = self.request, self.model, chains.kernel, len(self.parameters)
        by_term = {"sigma": moment_limits[1], "sigma2": moment_limits[1] / 2}
        limits = [moment_limits[0] if key[0] == "coefficient" else by_term.get(key[2], np.inf) for key in self.keys]
        if tail_orders is None and model.prior is not None:
            tail_orders = tails.moment_orders(model)
        if tail_orders:
            limits = [min(limit, tail_orders.get(key, np.inf)) for key, limit in zip(self.keys, limits, strict=True)]
            notes = [*notes, *tails.notes(tail_orders)]
            self.parameters = replace(self.parameters, heavy_tailed=min(tail_orders.values()) <= 2)
        least = min(limits[: max(len(model.coefficient_keys), 1)])
        columns = summary(chains.reported, request.level, np.array(limits), not request.frugal) | chains.diagnostics
        solution = Draws(model, self.parameters, request.level, request.rng, least, self.density, self.states)
        solution = replace(solution, with_effects=with_effects, seconds=self.seconds)
        if chains.failures:
            failure = f"The sampler did not converge in {count:,} draws: {listing(chains.failures)}."
            notes = [f"{failure} Do not rely on its numbers. Raise max_draws, lower ess, or tighten the prior.", *notes]
        if model.prior is not None:
            fields["prior"] = model.prior.used
        rates = (kernel.acceptance, kernel.divergences)
        return finish(
            request,
            solution,
            tabulate.estimates(self.keys, columns),
            predict and partial(predict, solution),
            status="not_converged" if chains.failures else "ok",
            sampler=Sampler(
                kernel.name, kernel.chains, count, kernel.warmup, request.options.ess or 0, chains.cap, *rates
            ),
            notes=tuple(notes),
            draws=chains.reported,
            **fields,
        )
