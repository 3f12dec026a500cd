"""The one loop that runs every kernel: sample, diagnose, and extend until the targets or the cap are met."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from bothways import limits, progress
from bothways.arrays import Floats
from bothways.numerics.diagnostics import Columns, convergence

_RHAT_LIMIT = 1.01
DIVERGENT_SHARE_LIMIT = 0.005
_FEWEST_STEPS = 100
# A run has stalled if it grows this much longer while its least effective size stays small and barely grows.
_STALL_LENGTHENING, _STALL_GROWTH, _STALL_ESS_PER_CHAIN = 10.0, 1.5, 10.0


class Kernel(Protocol):
    """Warmed-up chains that advance together."""

    name: str
    chains: int
    dimension: int
    warmup: int
    stride: int
    """The most steps to take between reports of progress."""
    draws_per_ess: float
    """A first guess, which sets the length of the first run."""
    default_cap: int

    def advance(self, steps: int) -> Floats:
        """The next states, (steps, chains, dimension)."""

    @property
    def acceptance(self) -> float | None: ...

    @property
    def divergences(self) -> int | None: ...


@runtime_checkable
class Costly(Protocol):
    """A kernel whose time goes on gradients, each for all chains. A density counts as two."""

    chains: int
    gradients: int
    """So far, with warm-up."""

    @property
    def gradients_per_step(self) -> float: ...


@dataclass(frozen=True)
class Chains:
    kernel: Kernel
    reported: Floats
    """(quantity, chains, steps), as printed."""
    diagnostics: Columns
    cap: int
    failures: tuple[str, ...]


def run_chains(
    kernel: Kernel,
    report: Callable[[Floats], Floats],
    ess: int,
    cap: int | None,
    width: int = 1,
    spare: float = 0.0,
    unreported_failures: Callable[[], list[str]] = list,
    affordable: int | None = None,
) -> Chains:
    """`report` maps states (dimension, chains, steps) to the `width` quantities that must converge.

    The run has at least `spare` draws for each effective one asked for. It is given up once it has made the
    `affordable` draws, or if it stalls under its own cap.
    `unreported_failures` judges whatever the kernel samples beside its states.
    """
    may_give_up = cap is None
    cap = min(cap or kernel.default_cap, limits.STORED_NUMBERS // max(kernel.dimension, width))
    most = cap // kernel.chains
    if affordable is not None:
        most = min(most, math.ceil(affordable / kernel.chains))
    steps = min(max(_FEWEST_STEPS, math.ceil(ess * max(kernel.draws_per_ess, spare) / kernel.chains)), most)
    pieces: list[Floats] = []
    done = 0
    history: list[tuple[int, float]] = []
    while True:
        while done < steps:
            pieces.append(kernel.advance(min(kernel.stride, steps - done)))
            if not np.isfinite(pieces[-1]).all():
                raise FloatingPointError("a chain left the finite numbers")
            done += len(pieces[-1])
            progress.report("draw", done * kernel.chains, steps * kernel.chains)
        reported = report(np.ascontiguousarray(np.concatenate(pieces).T))
        diagnostics = convergence(reported)
        failures, growth = _shortfall(diagnostics, ess)
        failures += unreported_failures()
        history.append((steps, float(np.nan_to_num(diagnostics["ess_bulk"]).min())))
        stalled = bool(failures) and may_give_up and _has_stalled(history, kernel.chains)
        if stalled:
            failures.append("longer chains did not help")
        elif failures and steps == most < cap // kernel.chains:
            failures.append("further draws are too slow to be made unless max_draws asks for them")
        if not failures or stalled or steps == most:
            if (kernel.divergences or 0) > DIVERGENT_SHARE_LIMIT * steps * kernel.chains:
                failures.append(f"{kernel.divergences:,} transitions diverged")
            return Chains(kernel, reported, diagnostics, cap, tuple(failures))
        steps = min(math.ceil(steps * growth), most)


def _has_stalled(history: list[tuple[int, float]], chains: int) -> bool:
    """`history` has the steps and the least bulk effective sample size at each check."""
    steps, size = history[-1]
    earlier = [found for length, found in history if length * _STALL_LENGTHENING <= steps]
    return bool(earlier) and size < min(_STALL_GROWTH * earlier[-1], _STALL_ESS_PER_CHAIN * chains)


def _shortfall(diagnostics: Columns, ess: int) -> tuple[list[str], float]:
    """The targets missed, and the factor by which to lengthen the chains."""
    rhat = np.nan_to_num(diagnostics["rhat"], nan=np.inf, posinf=np.inf).max()
    bulk, tail = (np.nan_to_num(diagnostics[name], nan=0.0).min() for name in ("ess_bulk", "ess_tail"))
    checks = {
        f"R-hat is {rhat:.3f}, not below {_RHAT_LIMIT}": rhat < _RHAT_LIMIT,
        f"the bulk effective sample size is {bulk:,.0f}, short of {ess:,}": bulk >= ess,
        f"the tail effective sample size is {tail:,.0f}, short of {ess / 2:,.0f}": tail >= ess / 2,
    }
    needed = ess / max(min(bulk, 2 * tail), 1)
    return [failure for failure, passed in checks.items() if not passed], min(max(1.15 * needed, 1.3), 4.0)
