"""One analysis with its fits, as checks, sensitivity and simulations see it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bothways.config.catalogue import Method, methods_for
from bothways.config.schema import FitOptions
from bothways.data.design import Design
from bothways.inference.request import fit_seed
from bothways.model.model import Model
from bothways.records import Fit


@dataclass(frozen=True)
class Case:
    name: str
    design: Design
    options: Mapping[str, FitOptions]
    level: float
    seed: int
    fits: list[Fit]

    @cached_property
    def model(self) -> Model:
        """Without a prior."""
        return Model(self.design)

    def method(self, fit: Fit) -> Method:
        return methods_for(self.design.outline)[fit.method]

    def rng(self, fit: Fit, purpose: str) -> np.random.Generator:
        """A stream of its own, so that one assessment changes no other."""
        return np.random.default_rng(fit_seed(self.seed, self.name, f"{fit.label}\0{purpose}"))
