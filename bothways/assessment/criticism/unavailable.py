"""A quantity that is not valid for a model gives way to the reason."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from bothways.arrays import NUMERICAL_ERRORS

T = TypeVar("T")

NUMERICAL_FAILURE = "the arithmetic broke down"


class UnavailableError(Exception):
    """Its message completes "there is none, as ..."."""


def attempt(compute: Callable[[], T]) -> tuple[T | None, str]:
    """The result, or the reason that there is none."""
    try:
        with np.errstate(all="ignore"):
            return compute(), ""
    except UnavailableError as reason:
        return None, str(reason)
    except NUMERICAL_ERRORS:
        return None, NUMERICAL_FAILURE


def require_finite(*values: float | np.ndarray) -> None:
    if not all(np.isfinite(value).all() for value in values):
        raise UnavailableError(NUMERICAL_FAILURE)
