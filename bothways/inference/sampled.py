"""Chains -> Fit, for every method that samples."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from bothways.arrays import Floats
from bothways.data.design import NewRows
from bothways.errors import listing
from bothways.inference import tabulate
from bothways.inference.request import Request
from bothways.records import Fit, PriorUsed, Sampler
from bothways.sampling import diagnostics
from bothways.sampling.driver import Chains, Kernel, run_chains

Simulator = Callable[[NewRows, Floats], tuple[Floats, Floats]]
"""(rows, states) -> draws of the mean and of a new observation, each (outcomes * rows, chains, steps)."""

_CURVE_DRAWS = 4000
_DRAWS_AT_ONCE = 2_000_000


def runner(request: Request, report: Callable[[Floats], Floats]) -> Callable[[Kernel], Chains]:
    return lambda kernel: run_chains(kernel, report, request.options.ess or 0, request.options.max_draws)


def sampled_fit(
    request: Request,
    kernel: Kernel,
    chains: Chains,
    keys: Sequence[tabulate.Key],
    simulate: Simulator,
    prior: PriorUsed,
    notes: Sequence[str] = (),
    moment_limits: Any = np.inf,
    statistics: dict[str, float | None] | None = None,
) -> Fit:
    """`moment_limits` gives, for each quantity, the order from which its moments do not exist."""
    design, draws = request.design, chains.reported
    columns = diagnostics.moments(draws) | diagnostics.interval(draws, request.level) | chains.diagnostics
    for order, names in ((1, ("estimate", "mcse")), (2, ("sd", "mcse", "mcse_sd"))):
        columns |= tabulate.blanked({name: columns[name] for name in names}, moment_limits <= order)
    count, target = draws[0].size, request.options.ess or 0

    def predict(rows: NewRows, errors: bool) -> tuple[tabulate.Columns, tabulate.Columns]:
        mean, new = simulate(rows, chains.states[:, :, :: 1 if errors else max(count // _CURVE_DRAWS, 1)])
        # A new observation has the mean's expectation, which the mean's draws give with less noise.
        centre = tabulate.blanked(diagnostics.moments(mean, errors), np.max(moment_limits) <= 1)
        discrete = design.family in ("binomial", "poisson", "multinomial")
        return (
            centre | diagnostics.interval(mean, request.level, errors=errors),
            centre | diagnostics.interval(new, request.level, discrete, errors),
        )

    if chains.failures:
        failure = f"The sampler did not converge in {count:,} draws: {listing(chains.failures)}."
        notes = [f"{failure} Do not rely on its numbers. Raise max_draws, lower ess, or tighten the prior.", *notes]
    return Fit(
        "credible",
        tabulate.estimates(keys, columns),
        "not_converged" if chains.failures else "ok",
        **tabulate.predictions(design, predict, max(_DRAWS_AT_ONCE // (count * len(design.outcomes)), 1)),
        statistics={"n": design.n, **(statistics or {})},
        prior=prior,
        sampler=Sampler(
            kernel.name, kernel.chains, count, kernel.warmup, target, chains.cap, kernel.acceptance, kernel.divergences
        ),
        notes=tuple(notes),
        draws=draws,
    )
