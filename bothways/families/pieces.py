"""A log-likelihood with further parameters, as pieces that have none. The cubic bound then covers it."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from bothways.arrays import Floats
from bothways.families.base import Family, SmoothFamily

OfParameters = Callable[..., Floats]
"""Takes each parameter's values (point,)."""


class Piece(NamedTuple):
    """`factor` times the log-likelihood of `y` in `family`, at scale * (eta + shift + moves @ columns).

    What is left out is 1 if it multiplies, and 0 if it adds.
    """

    family: SmoothFamily
    y: Floats | float
    weights: Floats
    shift: Floats | float = 0.0
    scale: OfParameters | float = 1.0
    factor: OfParameters | None = None
    columns: Floats | None = None
    """(column, n)."""
    moves: OfParameters | None = None
    """Gives (column, point)."""


class Direct(NamedTuple):
    """A piece with no cubic, which is still cheaper than the whole: the weighted sum of a function over rows."""

    function: Callable[[Any, Floats], Floats]
    """Of the family with its values, and eta."""
    weights: Floats


class Margin(NamedTuple):
    """A bound on what the pieces leave out, for each unit of weight."""

    bound: OfParameters
    weights: Floats


class PiecedFamily(Family):
    @abstractmethod
    def pieces(self, y: Floats, weights: Floats) -> tuple[Sequence[Piece | Direct | Margin], OfParameters]:
        """They sum to the weighted total of `log_density`, with a function in which no linear predictor appears.

        The family's own values are those at the posterior's mode.
        """
