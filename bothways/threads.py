"""Shares pieces of a large computation among a job's threads.

The pieces follow from sizes alone and come back in order, so the bytes of a result never depend on the threads.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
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
    """A piece must change nothing that another reads, such as a stream of random numbers.

    This thread takes pieces too, and never waits for another to start. So a piece may share out pieces of its own.
    """
    if (helpers := _helpers.get()) is None or len(pieces) < 2:
        return list(map(compute, pieces))
    (pool, count), left = helpers, deque(enumerate(pieces))
    found, errors = dict[int, T](), dict[int, Exception]()

    def work() -> None:
        with suppress(IndexError):  # none is left
            while not errors:
                index, piece = left.popleft()
                try:
                    found[index] = compute(piece)
                except Exception as error:
                    errors[index] = error

    others = [pool.submit(copy_context().run, work) for _ in range(count)]  # the context has NumPy's error state
    try:
        work()
    finally:
        left.clear()
        wait([other for other in others if not other.cancel()])
    if errors:
        raise errors[min(errors)]  # as one thread would have
    return [found[index] for index in range(len(pieces))]
