"""The hazard ratios of a model whose coefficients are on log time."""

from dataclasses import dataclass

from bothways.arrays import Floats
from bothways.inference.quantities import Tangent
from bothways.model.model import Model
from bothways.model.parameters import Parameters


def has_hazard_ratios(model: Model) -> bool:
    """Hazards are proportional only while all rows share one scale."""
    return model.outline.has("censored") and not model.outline.has("baseline hazard") and not model.submodels


@dataclass(frozen=True)
class LogHazardRatio:
    """Minus the change in log time, over the scale."""

    step: Floats
    most_draws: int | None = None
    uses_rest: bool = True

    def at(self, draws: Parameters) -> Floats:
        return -(draws.coefficients @ self.step / draws.further["scale"])[None]

    def tangent(self, estimate: Parameters) -> Tangent:
        return Tangent(self.at(estimate)[:, 0], -self.step[None] / estimate.further["scale"])
