"""Runs Snakemake and watches it from outside: ends its jobs when told to end, and finds out why it failed."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, NamedTuple

import psutil

from bothways.pipeline import problems, workers
from bothways.serial import remove

SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_GRACE_SECONDS = 5
_CANCEL_SECONDS = 120  # for Snakemake to cancel its jobs on a cluster


class Ending(NamedTuple):
    status: int
    messages: list[str]


class _Signalled(BaseException):
    def __init__(self, number: int) -> None:
        self.number = number


def supervise(
    command: list[str],
    folder: Path,
    environment: Mapping[str, str],
    may_submit: bool = False,
    output: IO[bytes] | None = None,
) -> Ending:
    """On a signal it ends the run, and then this process, with the status that a shell gives the signal.

    Snakemake cancels cluster jobs on exactly one SIGINT. So if it `may_submit` any, it is kept from the terminal's.
    """
    earlier = problems.left_by_jobs(folder)
    on_interrupt = signal.SIG_DFL if may_submit else signal.SIG_IGN  # Ctrl-C in its imports would print a traceback
    with TemporaryDirectory(prefix="bothways-") as name:
        notes = Path(name)
        snakemake = subprocess.Popen(
            command,
            cwd=folder,
            env={**environment, problems.SUPERVISOR_VARIABLE: name},
            stdout=output,
            stderr=output,
            start_new_session=may_submit,
            preexec_fn=lambda: signal.signal(signal.SIGINT, on_interrupt),
        )
        with _watchdog(snakemake.pid, notes), _raising_on_signal():
            try:
                status = snakemake.wait()
            except _Signalled as signalled:
                _end_run(snakemake.pid, notes)
                with suppress(OSError):  # after a hangup there is no terminal
                    print("Stopped. Run again to carry on from the jobs that finished.", file=sys.stderr, flush=True)
                raise SystemExit(128 + signalled.number) from None
        return _ending(status, notes, problems.left_by_jobs(folder) - earlier)


def _ending(status: int, notes: Path, left: set[tuple[Path, int]]) -> Ending:
    if status <= 0:
        return Ending(128 - status if status else 0, [])
    refusal = notes / problems.REFUSAL
    paths = [refusal] if refusal.exists() else sorted(path for path, _ in left)
    found = [problems.Problem.read(path) for path in paths if path.stat().st_size]
    messages = dict.fromkeys(problem.message for problem in found)  # batches fail alike
    return Ending(min((problem.status for problem in found), default=status), list(messages))


@contextmanager
def _raising_on_signal() -> Iterator[None]:
    """Only the first signal counts. One that is ignored, as under nohup, stays so."""

    def handle(number: int, _: object) -> None:
        for other in handlers:
            signal.signal(other, signal.SIG_IGN)
        raise _Signalled(number)

    handlers = {}
    if threading.current_thread() is threading.main_thread():  # no other may set a handler
        heeded = [number for number in SIGNALS if signal.getsignal(number) != signal.SIG_IGN]
        handlers = {number: signal.signal(number, handle) for number in heeded}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


@contextmanager
def _watchdog(snakemake: int, notes: Path) -> Iterator[None]:
    """A process that gets SIGKILL can pass nothing on. Its pipe closes, though, and a shell that waits on it acts."""
    ender = [sys.executable, "-P", "-m", __name__, str(snakemake), str(notes)]
    watchdog = subprocess.Popen(
        ["/bin/sh", "-c", 'read -r _ || exec "$@"', "watchdog", *ender],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=os.environ | workers.ENVIRONMENT,
        start_new_session=True,
    )
    try:
        yield
    finally:
        watchdog.communicate(b"\n")


def _end_run(pid: int, notes: Path) -> None:
    """On SIGTERM Snakemake starts no more jobs, but waits for those that are running."""
    try:
        snakemake = psutil.Process(pid)
    except psutil.NoSuchProcess:
        return
    family = _with_children({snakemake})
    if (notes / problems.ON_CLUSTER).exists():
        snakemake.send_signal(signal.SIGINT)
        _signal_until_gone(family - {snakemake}, signal.SIGTERM, _GRACE_SECONDS)
        with suppress(psutil.TimeoutExpired):
            snakemake.wait(_CANCEL_SECONDS)
    # SIGTERM first, since a job that is moving files into reports/ must finish doing so.
    survivors = _signal_until_gone(family, signal.SIGTERM, _GRACE_SECONDS)
    _signal_until_gone(survivors, signal.SIGKILL, 1)


def _signal_until_gone(family: set[psutil.Process], number: int, seconds: float) -> set[psutil.Process]:
    """Once to each, and to any process that they start meanwhile. Returns those that are left."""
    deadline = time.monotonic() + seconds
    told: set[psutil.Process] = set()
    while (family := _with_children(family)) and time.monotonic() < deadline:
        for process in sorted(family - told, key=lambda process: process.create_time()):
            with suppress(psutil.Error):
                process.send_signal(number)
        told |= family
        time.sleep(0.02)
    return family


def _with_children(processes: set[psutil.Process]) -> set[psutil.Process]:
    """Of those that are alive."""
    family = set(processes)
    for process in processes:
        with suppress(psutil.Error):
            family.update(process.children(recursive=True))
    return set(filter(_is_alive, family))


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


if __name__ == "__main__":
    _end_run(int(sys.argv[1]), Path(sys.argv[2]))
    remove(Path(sys.argv[2]))
