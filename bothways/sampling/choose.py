"""Picks the kernel for a smooth posterior whose mode is known: independence Metropolis if it is safe, else HMC."""

from collections.abc import Callable
from functools import partial

import numpy as np

from bothways.sampling import hmc
from bothways.sampling.driver import Chains, Kernel
from bothways.sampling.independence import IndependenceKernel
from bothways.sampling.target import Ellipsoid, ForceIn, Squeeze, Target, standard_force

Run = Callable[[Kernel], Chains]

# Below this, a nearly normal proposal can pass R-hat and ESS with a wrong tail quantile.
LEAST_EFFICIENCY = 0.95
_HOPELESS_EFFICIENCY = 0.8
# A heavy-tailed proposal visits the tails, so its weights show any region that it covers too thinly.
HEAVY_DEGREES = 4
LEAST_HEAVY_EFFICIENCY = 0.25
GREATEST_HEAVY_WEIGHT = 30.0


def sample_near_normal(
    target: Target,
    laplace: Ellipsoid,
    run: Run,
    rng: np.random.Generator,
    hmc_chains: int,
    squeeze: Squeeze | None = None,
    force_in: ForceIn | None = None,
) -> Chains:
    # Tails as heavy as the dimension allows: a normal target then has an efficiency near 0.99.
    shortcut = IndependenceKernel(target, laplace, 12 + 7 * len(laplace.centre), rng, squeeze, _HOPELESS_EFFICIENCY)
    return _first_safe(shortcut, lambda: shortcut.efficiency >= LEAST_EFFICIENCY, run, hmc_chains, force_in)


def sample_few(target: Target, laplace: Ellipsoid, run: Run, rng: np.random.Generator) -> Chains:
    """For a few variance parameters, whose skewed posterior has exponential tails on the log scale."""
    shortcut = IndependenceKernel(target, laplace, HEAVY_DEGREES, rng)
    shortcut = IndependenceKernel(target, shortcut.fitted_shape(), HEAVY_DEGREES, rng)
    return _first_safe(
        shortcut,
        lambda: shortcut.efficiency >= LEAST_HEAVY_EFFICIENCY and shortcut.greatest_weight <= GREATEST_HEAVY_WEIGHT,
        run,
        hmc.CHAINS,
    )


def _first_safe(
    shortcut: IndependenceKernel,
    is_safe: Callable[[], bool],
    run: Run,
    hmc_chains: int,
    force_in: ForceIn | None = None,
) -> Chains:
    """Both the pilot and the whole run must pass."""
    if is_safe():
        chains = run(shortcut)
        if is_safe():
            return chains
    starts, force_in = shortcut.resample(hmc_chains).points, force_in or partial(standard_force, shortcut.target)
    return run(hmc.HamiltonianKernel(shortcut.target, force_in, shortcut.shape, starts, shortcut.rng))
