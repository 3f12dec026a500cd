"""python -m benchmarks.sweep [FIRST LAST] fits random models. Each fit must converge, or say why not, in time.

It prints a row for each model, and fails if one stalled, crashed or kept silent.
"""

import signal
import sys
import time
import traceback
import warnings
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any, NamedTuple
from unittest.mock import patch

from benchmarks.random_models import random_model
from bothways import api
from bothways.errors import InputError
from bothways.results import Fit

_MODELS = 300
_SECONDS = 30  # of processor time, for each fit, and for the checks, effects and sensitivity of them all
_FAILURES = ("stalled", "crashed", "silent")


class Outcome(NamedTuple):
    kind: str
    seconds: float
    """Of the slowest stage."""
    description: str
    detail: str


class _Stalled(BaseException):
    pass


def _stall(*_: Any) -> None:
    raise _Stalled


def attempt(seed: int) -> Outcome:
    model, seconds = random_model(seed), [0.0]

    def limited(stage: Callable[..., Any]) -> Callable[..., Any]:
        def run(*arguments: Any) -> Any:
            started = time.process_time()
            signal.setitimer(signal.ITIMER_PROF, _SECONDS)
            try:
                return stage(*arguments)
            finally:
                signal.setitimer(signal.ITIMER_PROF, 0)
                seconds.append(time.process_time() - started)

        return run

    signal.signal(signal.SIGPROF, _stall)
    try:
        with patch.multiple(api, run_fit=limited(api.run_fit), assess=limited(api.assess)), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            warnings.simplefilter("error", RuntimeWarning)
            kind, detail = _judged(list(api.fit(data=model.data, **model.keys).fits.values()))
    except InputError as error:
        kind, detail = "refused", str(error)
    except _Stalled as error:
        kind, detail = "stalled", _place(error)
    except Exception as error:
        kind, detail = "crashed", f"{error!r} in {_place(error)}"
    return Outcome(kind, max(seconds), model.description, detail)


def _judged(fits: list[Fit]) -> tuple[str, str]:
    failed = [fit for fit in fits if fit.status != "ok"]
    if silent := [fit.label for fit in failed if not fit.notes]:
        return "silent", ", ".join(silent)
    detail = " ".join(f"{fit.label}: {fit.notes[0]}" for fit in failed)
    statuses = {fit.status for fit in fits}
    return next(kind for kind in ("not_converged", "not_estimable", "ok") if kind in statuses), detail


def _place(error: BaseException) -> str:
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if "/bothways/" in frame.filename]
    return " > ".join(frame.name for frame in frames[3:])


def main(first: int = 1, last: int = _MODELS) -> None:
    seeds, counts = range(first, last + 1), Counter[str]()
    print("| Seed | Model | Seconds | Outcome | |\n|---|---|---|---|---|")
    with ProcessPoolExecutor() as pool:
        for seed, found in zip(seeds, pool.map(attempt, seeds), strict=True):
            counts[found.kind] += 1
            print(f"| {seed} | {found.description} | {found.seconds:.1f} | {found.kind} | {found.detail} |", flush=True)
    print("\n" + ", ".join(f"{count} {kind}" for kind, count in counts.most_common()))
    sys.exit(any(counts[kind] for kind in _FAILURES))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
