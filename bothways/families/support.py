"""The values that a response can take. design/response.py reads and checks each kind."""

from dataclasses import dataclass
from math import inf

import numpy as np

from bothways.arrays import Floats, Mask


@dataclass(frozen=True)
class Amounts:
    """Any number strictly between two bounds."""

    lower: float = -inf
    upper: float = inf
    complaint: str = ""
    """Follows a value that is out of bounds."""


@dataclass(frozen=True)
class Times(Amounts):
    """Times to an event. A censored one is held with its sign turned, so that the response stays one column."""

    lower: float = 0.0
    may_be_zero: bool = False

    @staticmethod
    def pack(times: Floats, is_event: Mask) -> Floats:
        return np.copysign(times, np.where(is_event, 1.0, -1.0))

    @staticmethod
    def unpack(response: Floats) -> tuple[Floats, Mask]:
        return np.abs(response), ~np.signbit(response)


@dataclass(frozen=True)
class Counts:
    may_be_fractional: bool
    """Whether the estimate is still right for the mean of a response that is not whole."""


@dataclass(frozen=True)
class Events:
    """Successes out of trials, held as a proportion with the trials as weights."""


@dataclass(frozen=True)
class Classes:
    """Labels, held as their numbers from 0."""


@dataclass(frozen=True)
class Ranks:
    """Categories that have an order, held as their numbers from 0 for the lowest."""


Support = Amounts | Counts | Events | Classes | Ranks
