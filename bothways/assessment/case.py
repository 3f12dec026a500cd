"""One analysis with its fits, as the assessment steps see it."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bothways.config.schema import FitOptions
from bothways.data.design import Design
from bothways.methods import fit_seed
from bothways.records import Fit


@dataclass(frozen=True)
class Case:
    name: str
    design: Design
    options: Mapping[str, FitOptions]
    level: float
    seed: int
    fits: list[Fit]

    def rng(self, fit: Fit, purpose: str) -> np.random.Generator:
        """A stream of its own, so that one assessment changes no other."""
        return np.random.default_rng(fit_seed(self.seed, self.name, f"{fit.label}\0{purpose}"))
