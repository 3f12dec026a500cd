"""The values that a response can take. design/response.py reads and checks each kind."""

from dataclasses import dataclass
from math import inf


@dataclass(frozen=True)
class Amounts:
    """Any number strictly between two bounds."""

    lower: float = -inf
    upper: float = inf
    complaint: str = ""
    """Follows a value that is out of bounds."""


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
