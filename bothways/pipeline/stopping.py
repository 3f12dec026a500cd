"""Ends a run's jobs when the run is told to end. Left alone, Snakemake would wait for them."""

import logging
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import psutil

from bothways.pipeline import workers

SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
# The process that started Snakemake. It speaks to the user, and the run must not outlive it.
PARENT_VARIABLE = "BOTHWAYS_PARENT"
_GRACE_SECONDS = 5


def on_signal(act: Callable[[int], object]) -> None:
    """Only the first signal counts. One that is ignored, as under nohup, stays so."""

    def handle(number: int, _: object) -> None:
        for other in SIGNALS:
            signal.signal(other, lambda *_: None)  # SIG_IGN would pass to a job that starts now
        act(number)

    if threading.current_thread() is threading.main_thread():  # no other may set a handler
        for number in SIGNALS:
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, handle)


def supervise(command: list[str], folder: Path, environment: Mapping[str, str]) -> int:
    """Runs Snakemake and returns its status. On a signal it has Snakemake end the run, and ends with it."""
    snakemake = subprocess.Popen(
        command,
        cwd=folder,
        env={**environment, PARENT_VARIABLE: str(os.getpid())},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_IGN),  # or Ctrl-C in its imports prints a traceback
    )
    received = []

    def pass_on(number: int) -> None:
        received.append(number)
        snakemake.terminate()

    handlers = {number: signal.getsignal(number) for number in SIGNALS}
    on_signal(pass_on)
    status = snakemake.wait()
    if received:
        end_run(received[0], announce=True)
    for number, handler in handlers.items():
        signal.signal(number, handler)
    return status if status >= 0 else 128 - status


def end_with_parent() -> None:
    """A parent that gets SIGKILL can pass nothing on, so its end is watched for."""

    def watch(parent: int) -> None:
        while os.getppid() == parent:
            time.sleep(0.1)
        os.kill(os.getpid(), signal.SIGTERM)

    if parent := os.environ.pop(PARENT_VARIABLE, None):
        threading.Thread(target=watch, args=[int(parent)], daemon=True).start()


def end_run(number: int, announce: bool) -> NoReturn:
    """Ends every process that this one started, then this one, with the status that a shell gives the signal."""
    logging.disable()  # or Snakemake would report each job as failed
    _end_descendants()
    workers.stop()
    if announce:
        with suppress(OSError):  # after a hangup there is no terminal
            print("Stopped. Run again to carry on from the jobs that finished.", file=sys.stderr, flush=True)
    os._exit(128 + number)


def _end_descendants() -> None:
    """SIGTERM first, since a job that is moving files into reports/ must finish doing so."""
    deadline = time.monotonic() + _GRACE_SECONDS
    family: set[psutil.Process] = set()
    while True:
        family.update(psutil.Process().children(recursive=True))
        family = set(filter(_is_alive, family))
        if not family:
            return
        overdue = time.monotonic() > deadline
        for process in family:
            with suppress(psutil.Error):
                process.send_signal(signal.SIGKILL if overdue else signal.SIGTERM)
        if overdue:
            return
        time.sleep(0.02)


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
