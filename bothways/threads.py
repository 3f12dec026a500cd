"""Shares pieces of a large computation among a job's threads.

The pieces follow from sizes alone and come back in order, so the bytes of a result never depend on the threads.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from typing import TypeVar

Piece = TypeVar("Piece")
T = TypeVar("T")
WORTH_SHARING = 1 << 25
"""Multiplications in a matrix product, which take about a millisecond."""

_helpers: ContextVar[tuple[ThreadPoolExecutor, int] | None] = ContextVar("helpers", default=None)


@contextmanager
def allowed(threads: int) -> Iterator[None]:
    """They start on first use, and end here, so that the process may fork afterwards."""
    with ThreadPoolExecutor(max(threads - 1, 1)) as pool:
        token = _helpers.set((pool, threads - 1) if threads > 1 else None)
        try:
            yield
        finally:
            _helpers.reset(token)


def shared(compute: Callable[[Piece], T], pieces: Sequence[Piece]) -> list[T]:
    """`compute` must draw no random numbers, and change nothing that another piece reads.

    This thread takes pieces too, so on a busy machine it never waits for another to start.
    """
    if (helpers := _helpers.get()) is None or len(pieces) < 2:
        return list(map(compute, pieces))
    (pool, count), left, found = helpers, deque(enumerate(pieces)), dict[int, T]()

    def work() -> None:
        _helpers.set(None)
        while True:
            try:
                index, piece = left.popleft()
            except IndexError:
                return
            found[index] = compute(piece)

    others = [pool.submit(copy_context().run, work) for _ in range(count)]  # the context has NumPy's error state
    try:
        copy_context().run(work)
    finally:
        left.clear()
        for other in others:
            if not other.cancel():
                other.result()
    return [found[index] for index in range(len(pieces))]
