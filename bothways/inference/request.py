"""What a method is asked to do, and the analysis that its fit belongs to."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bothways.config.catalogue import Method, methods_for
from bothways.config.schema import FitOptions
from bothways.design.design import Design
from bothways.design.reduction import Reduction
from bothways.model.model import Model
from bothways.model.priors import gaussian_prior
from bothways.results import Fit
from bothways.serial import digest


@dataclass(frozen=True)
class Request:
    model: Model
    """If it has a prior already, that stands in for the one in the options."""
    options: FitOptions
    level: float
    rng: np.random.Generator
    frugal: bool = False
    """Only estimates and intervals will be read: a sampler may skip spare draws and Monte Carlo errors."""
    seconds: float | None = None
    """A limit on a sampler's work, which holds whatever `max_draws` is."""

    @property
    def method(self) -> Method:
        return methods_for(self.model.outline)[self.options.method]

    @property
    def design(self) -> Design:
        return self.model.design

    @property
    def reduction(self) -> Reduction:
        return self.model.reduction

    @property
    def tails(self) -> tuple[float, float]:
        return (1 - self.level) / 2, (1 + self.level) / 2

    def gaussian_model(self, conjugate: bool = False) -> Model:
        """A model with normal errors, under its prior. A method without that option has a flat one."""
        choice = self.options.prior or "flat"
        return self.model.under(self.model.prior or gaussian_prior(self.design, self.reduction, choice, conjugate))


def fit_seed(seed: int, analysis: str, label: str) -> int:
    """From names, so that adding a fit changes no other. It fits a JSON number exactly."""
    return int(digest([seed, analysis, label])[:12], 16)


@dataclass(frozen=True)
class Case:
    name: str
    design: Design
    options: Mapping[str, FitOptions]
    level: float
    seed: int
    fits: list[Fit]
    published: Collection[str] = ()
    """The labels of the fits that printed standard errors are checked against."""

    @cached_property
    def model(self) -> Model:
        """Without a prior."""
        return Model(self.design)

    def method(self, fit: Fit) -> Method:
        return methods_for(self.design.outline)[fit.method]

    def rng(self, fit: Fit, purpose: str) -> np.random.Generator:
        """A stream of its own, so that one assessment changes no other."""
        return np.random.default_rng(fit_seed(self.seed, self.name, f"{fit.label}\0{purpose}"))
