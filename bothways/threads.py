"""Shares pieces of a large computation among a job's threads.

The pieces follow from sizes alone and come back in order, so the bytes of a result never depend on the threads.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from threading import Condition
from typing import Any, TypeVar

Piece = TypeVar("Piece")
T = TypeVar("T")
WORTH_SHARING = 1 << 25
"""Multiplications in a matrix product, which take about a millisecond."""


class _Batch:
    """The pieces of one call of `shared`."""

    def __init__(self, compute: Callable[[Any], Any], pieces: Sequence[Any]) -> None:
        self.compute, self.pieces, self.context = compute, pieces, copy_context()  # which has NumPy's error state
        self.lineage = (*_within.get(), id(self))
        self.context.run(_within.set, self.lineage)
        self.begun = 0
        self.found: dict[int, Any] = {}
        self.errors: dict[int, BaseException] = {}

    @property
    def is_open(self) -> bool:
        return self.begun < len(self.pieces) and not self.errors

    @property
    def is_done(self) -> bool:
        return not self.is_open and self.begun == len(self.found) + len(self.errors)


class _Crew:
    def __init__(self, pool: ThreadPoolExecutor, helpers: int) -> None:
        self.pool, self.idle, self.change, self.batches = pool, helpers, Condition(), list[_Batch]()

    def run(self, batch: _Batch) -> None:
        """While others finish its last pieces, this thread helps with what they share out in turn."""
        with self.change:
            self.batches.append(batch)
            try:
                self.change.notify_all()
                for _ in range(min(self.idle, len(batch.pieces) - 1)):
                    self.pool.submit(self._help)
                    self.idle -= 1
                while not batch.is_done:
                    if not self._take(batch):
                        self.change.wait()
            finally:
                self.batches.remove(batch)

    def _help(self) -> None:
        with self.change:
            while self._take():
                pass
            self.idle += 1

    def _take(self, within: _Batch | None = None) -> bool:
        """Computes one piece, if any is left. The caller holds the lock, which is let go meanwhile."""
        for batch in self.batches:
            if batch.is_open and (within is None or id(within) in batch.lineage):
                index, batch.begun = batch.begun, batch.begun + 1
                self.change.release()
                try:
                    batch.found[index] = batch.context.copy().run(batch.compute, batch.pieces[index])
                except BaseException as error:
                    batch.errors[index] = error
                    if within and not isinstance(error, Exception):  # an interrupt waits for nothing
                        raise
                finally:
                    self.change.acquire()
                    self.change.notify_all()
                return True
        return False


_crew: ContextVar[_Crew | None] = ContextVar("crew", default=None)
_within: ContextVar[tuple[int, ...]] = ContextVar("within", default=())


@contextmanager
def allowed(threads: int) -> Iterator[None]:
    """They start on first use, and end here, so that the process may fork afterwards."""
    with ThreadPoolExecutor(max(threads - 1, 1)) as pool:
        token = _crew.set(_Crew(pool, threads - 1) if threads > 1 else None)
        try:
            yield
        finally:
            _crew.reset(token)


def shared(compute: Callable[[Piece], T], pieces: Sequence[Piece]) -> list[T]:
    """A piece must change nothing that another reads, such as a stream of random numbers.

    This thread takes pieces too, and never waits for another to start. So a piece may share out pieces of its own.
    """
    if (crew := _crew.get()) is None or len(pieces) < 2:
        return list(map(compute, pieces))
    crew.run(batch := _Batch(compute, pieces))
    if batch.errors:
        raise batch.errors[min(batch.errors)]  # as one thread would have
    return [batch.found[index] for index in range(len(pieces))]
