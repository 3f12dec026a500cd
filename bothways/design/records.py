"""What a Design says of its response, its groupings and its derived rows."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Grouping:
    """A grouping factor of a mixed model. The store has its `codes`, `effects` and `to_printed`."""

    name: str
    levels: tuple[str, ...]
    effects: tuple[str, ...]
    blocks: tuple[int, ...]
    """The sizes of the runs of effects that are correlated."""


@dataclass(frozen=True)
class Derived:
    """A linear function of the coefficients."""

    term: str
    kind: Literal["contrast", "mean", "difference"]
    factor: str = ""
    levels: int = 0
    """Of a difference: how many means are compared."""


@dataclass(frozen=True)
class Response:
    label: str
    classes: tuple[str, ...] = ()
    """The baseline first or, if they have an order, the lowest."""
    event: str | None = None
    trials: bool = False
    """Whether a binomial row holds several trials."""
    binary: bool = False
    """Whether a response that is modelled as a count or an amount is always 0 or 1."""
    fractional: str = ""
    """Where a count or a number of successes is first not whole, if anywhere. Only its mean can then be modelled."""
