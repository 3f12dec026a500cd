"""What a fit with instruments says of them. The numbers are among its estimates and statistics, by these names."""

from dataclasses import dataclass
from typing import Literal

WEAK_BELOW = 10.0  # Staiger and Stock's rule for the first stage's F

OveridentificationTest = Literal["", "sargan", "hansen_j"]


def least_squares(term: str) -> str:
    return f"least_squares({term})"


def first_stage(term: str, instrument: str) -> str:
    return f"first_stage({term} ~ {instrument})"


def reduced_form(instrument: str) -> str:
    return f"reduced_form({instrument})"


@dataclass(frozen=True)
class Endogenous:
    """One instrumented coefficient."""

    term: str
    pieces: tuple[str, ...] | None
    """The rows of the Anderson-Rubin set, from left to right. A missing end is infinite. None if there is no test."""
    weakness: str = ""
    """If its instruments are weak: the statistic that is lowest."""

    def statistic(self, name: str) -> str:
        return f"{name}({self.term})"


@dataclass(frozen=True)
class Identification:
    endogenous: tuple[Endogenous, ...]
    overidentification: OveridentificationTest = ""
    """The test that was made, which names its statistics."""

    @property
    def weak(self) -> list[Endogenous]:
        return [own for own in self.endogenous if own.weakness]
