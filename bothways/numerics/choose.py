"""Picks the kernel for a smooth posterior whose mode is known: independence Metropolis if it is safe, else HMC."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import numpy as np

from bothways.numerics import hmc
from bothways.numerics.driver import Chains, Kernel
from bothways.numerics.independence import (
    IndependenceKernel,
    Proposal,
    UnevenWeightsError,
    fitted_mixture,
    fitted_shape,
)
from bothways.numerics.target import Approximation, Ellipsoid, GradientIn, Target, standard_gradient

Run = Callable[[Kernel], Chains]

# Below this, a nearly normal proposal can pass R-hat and ESS with a wrong tail quantile.
LEAST_EFFICIENCY = 0.95
_HOPELESS_EFFICIENCY = 0.8
# A heavy-tailed proposal visits the tails, so its weights show any region that it covers too thinly.
HEAVY_DEGREES = 4
LEAST_HEAVY_EFFICIENCY = 0.25
GREATEST_HEAVY_WEIGHT = 30.0
_MOST_MIXTURES = 5


def sample_near_normal(
    target: Target,
    laplace: Ellipsoid,
    run: Run,
    rng: np.random.Generator,
    hmc_chains: int,
    approximation: Approximation | None = None,
    gradient_in: GradientIn | None = None,
) -> Chains:
    # Tails as heavy as the dimension allows: a normal target then has an efficiency near 0.99.
    proposal = Proposal((laplace,), 12 + 7 * len(laplace.centre))
    shortcut = IndependenceKernel(target, proposal, rng, approximation, _HOPELESS_EFFICIENCY, _is_nearly_exact)
    return _if_safe(shortcut, run) or run(_hamiltonian(shortcut, laplace, hmc_chains, gradient_in))


def sample_few(target: Target, laplace: Ellipsoid, run: Run, rng: np.random.Generator) -> Chains:
    """For a few variance parameters, whose skewed posterior has exponential tails on the log scale.

    Each proposal is fitted to the weighted draws of the one before: first a single t, and then mixtures.
    """
    shortcut = IndependenceKernel(target, Proposal((laplace,), HEAVY_DEGREES), rng)
    shape = fitted_shape(*shortcut.weighted_points(), laplace)
    proposal = Proposal((shape,), HEAVY_DEGREES)
    for _ in range(1 + _MOST_MIXTURES):
        shortcut = IndependenceKernel(target, proposal, rng, is_safe=_covers_tails)
        if chains := _if_safe(shortcut, run):
            return chains
        proposal = fitted_mixture(*shortcut.weighted_points(), proposal, rng)
    return run(_hamiltonian(shortcut, shape, hmc.CHAINS))


def _is_nearly_exact(kernel: IndependenceKernel) -> bool:
    return kernel.efficiency >= LEAST_EFFICIENCY


def _covers_tails(kernel: IndependenceKernel) -> bool:
    return kernel.efficiency >= LEAST_HEAVY_EFFICIENCY and kernel.greatest_weight <= GREATEST_HEAVY_WEIGHT


def _if_safe(shortcut: IndependenceKernel, run: Run) -> Chains | None:
    """The pilot must pass, and so must the run at every stride."""
    if shortcut.is_safe(shortcut):
        with suppress(UnevenWeightsError):
            return run(shortcut)
    return None


def _hamiltonian(
    shortcut: IndependenceKernel, shape: Ellipsoid, chains: int, gradient_in: GradientIn | None = None
) -> Kernel:
    starts = shortcut.resample(chains).points
    gradient_in = gradient_in or partial(standard_gradient, shortcut.target)
    return hmc.HamiltonianKernel(shortcut.target, gradient_in, shape, starts, shortcut.rng)
