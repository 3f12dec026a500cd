"""Checks, sensitivity and effects beside the fits that they are about, in CPU seconds."""

import time
import warnings
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from pkgutil import resolve_name
from typing import Any
from unittest.mock import patch

import pandas as pd

import bothways
from benchmarks import breadth

HEADER = ["Job", "Fits", "Checks, sensitivity and effects", "Over the fits, or one second"]
JOBS = {name: job for name, job in breadth.JOBS.items() if job.analyses == 1 and "simulate" not in job.keys}

_STAGES = {
    "bothways.api.run_fit": "fits",
    "bothways.pooling.run_fit": "fits",
    "bothways.pooling.pooled_fit": "fits",
    "bothways.api.assess": "assessment",
    "bothways.pooling.assess": "assessment",
    "bothways.pooling.explained": "assessment",
}
_QUICK = 3.0  # seconds, beyond which loading libraries hardly counts


def _seconds(data: pd.DataFrame, keys: dict[str, Any]) -> dict[str, float]:
    """The refits that an assessment makes count as its own."""
    found = defaultdict[str, float](float)

    def timed(function: Callable[..., Any], stage: str) -> Callable[..., Any]:
        def call(*arguments: Any, **options: Any) -> Any:
            started = time.process_time()
            result = function(*arguments, **options)
            found[stage] += time.process_time() - started
            return result

        return call

    with ExitStack() as stack, warnings.catch_warnings(action="ignore"):
        for name, stage in _STAGES.items():
            stack.enter_context(patch(name, timed(resolve_name(name), stage)))
        bothways.fit(data=data, **{"formula": "y ~ ."} | keys)
    return found


def row(job: breadth.Job) -> list[str]:
    data = job.data()
    seconds = _seconds(data, job.keys)
    if sum(seconds.values()) < _QUICK:
        seconds = _seconds(data, job.keys)
    fits, assessment = seconds["fits"], seconds["assessment"]
    return [job.title, f"{fits:.2f} s", f"{assessment:.2f} s", f"{assessment / max(fits, 1):.2f}"]
