"""What a method is asked to do."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bothways.config.schema import FitOptions
from bothways.data.design import Design
from bothways.data.reduction import Reduction


@dataclass(frozen=True)
class Request:
    design: Design
    options: FitOptions
    level: float
    rng: np.random.Generator
    frugal: bool = False
    """Only estimates and intervals will be read: a sampler may skip spare draws and Monte Carlo errors."""

    @cached_property
    def reduction(self) -> Reduction:
        return self.design.reduction()

    @property
    def tails(self) -> tuple[float, float]:
        return (1 - self.level) / 2, (1 + self.level) / 2
