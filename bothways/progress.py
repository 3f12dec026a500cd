"""Progress lines for long work. Work that ends within a few seconds prints none."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

log = logging.getLogger("bothways.progress")
QUIET_SECONDS = 5.0


@dataclass
class _Task:
    name: str
    last_line: float


_task: ContextVar[_Task | None] = ContextVar("task", default=None)


@contextmanager
def task(name: str) -> Iterator[None]:
    token = _task.set(_Task(name, time.monotonic()))
    try:
        yield
    finally:
        _task.reset(token)


def report(stage: str, done: int, total: int | None = None) -> None:
    current = _task.get()
    if current is not None and time.monotonic() - current.last_line >= QUIET_SECONDS:
        current.last_line = time.monotonic()
        log.info("%s: %s %s", current.name, stage, f"{done:,}" if total is None else f"{done:,} of {total:,}")
