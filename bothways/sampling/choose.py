"""Picks the kernel for a smooth posterior whose mode is known."""

from collections.abc import Callable

import numpy as np

from bothways.sampling import hmc
from bothways.sampling.driver import Chains, Kernel
from bothways.sampling.independence import LEAST_EFFICIENCY, IndependenceKernel
from bothways.sampling.target import Ellipsoid, Target


def sample_smooth(
    target: Target, laplace: Ellipsoid, run: Callable[[Kernel], Chains], rng: np.random.Generator
) -> tuple[Kernel, Chains]:
    """Independence Metropolis if both its pilot and its whole run are efficient, and otherwise HMC."""
    shortcut = IndependenceKernel(target, laplace, rng)
    if shortcut.efficiency >= LEAST_EFFICIENCY:
        chains = run(shortcut)
        if shortcut.efficiency >= LEAST_EFFICIENCY:
            return shortcut, chains
    kernel = hmc.HamiltonianKernel(target, laplace.factor, shortcut.resample(hmc.CHAINS)[0], rng)
    return kernel, run(kernel)
