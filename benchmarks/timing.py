"""How a peer is run, and a short job timed. timing.R times R's in the same way."""

import os
import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")
# Idle threads of a BLAS spin, which would count as the peer's processor time.
ONE_THREAD = os.environ | dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"), "1")
_MOST_RUNS, _ENOUGH_SECONDS = 5, 4


def quickest(job: Callable[[], T]) -> tuple[float, T]:
    """CPU seconds, and the job's result."""
    seconds: list[float] = []
    while len(seconds) < _MOST_RUNS and sum(seconds) < _ENOUGH_SECONDS:
        started = time.process_time()
        result = job()
        seconds.append(time.process_time() - started)
    return min(seconds), result
