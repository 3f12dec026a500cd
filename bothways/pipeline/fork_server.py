"""Loads the libraries once, and forks workers for the jobs that scripts/handover.py sends it.

A small job would otherwise spend most of its time on imports, and then on whatever the libraries set up at first use.
So a worker that has done one small job waits for another.
"""

import gc
import os
import runpy
import select
import shutil
import signal
import socket
import sys
import tempfile
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, NoReturn

from bothways.pipeline.preloading import Loader, Step, steps_of

_POOL_SIZES = ("POLARS_MAX_THREADS", "RAYON_NUM_THREADS")  # a library reads these once
_MOST_KEPT_MB = 400  # a worker that has used more ends, and so gives it back


class Request(NamedTuple):
    descriptors: list[int]
    """The job's standard output and error. On the way to a worker, then the connection to its command."""
    content: bytes
    folder: str
    arguments: list[str]
    environment: dict[str, str]

    @classmethod
    def read(cls, source: socket.socket) -> "Request":
        """Its length in four bytes, and then its parts between null bytes. Raises EOFError if it is cut short."""
        size, descriptors, _, _ = socket.recv_fds(source, 4, 3)
        content = source.recv(int.from_bytes(size), socket.MSG_WAITALL) if size else b""
        if not content or len(content) < int.from_bytes(size):
            _close(descriptors)
            raise EOFError
        folder, count, *rest = os.fsdecode(content).split("\0")
        environment = {name: value for name, _, value in (entry.partition("=") for entry in rest[int(count) :])}
        return cls(descriptors, content, folder, rest[: int(count)], environment)

    @property
    def has_one_thread(self) -> bool:
        return all(self.environment.get(name, "1") == "1" for name in _POOL_SIZES)


class Server:
    def __init__(self, listener: socket.socket) -> None:
        self.listener = listener
        self.loader = Loader()
        self.workers: dict[socket.socket, set[Step]] = {}
        """The line to each, and what had been loaded when it was forked."""
        self.idle: list[socket.socket] = []

    def serve(self) -> None:
        """Until the run ends, which closes standard input. While no job waits, it loads what later ones will need."""
        while True:
            patience = 0 if self.loader.expected else None
            ready = select.select([sys.stdin, self.listener, *self.workers], [], [], patience)[0]
            if sys.stdin in ready:
                return
            for worker in self.workers.keys() & ready:
                self._hear(worker)
            if self.listener in ready:
                with self.listener.accept()[0] as connection, suppress(EOFError, OSError):
                    self._assign(connection)
            elif not ready:
                self.loader.load_next()
            with suppress(ChildProcessError):
                while os.waitpid(-1, os.WNOHANG)[0]:
                    pass

    def _hear(self, worker: socket.socket) -> None:
        with suppress(OSError):
            if worker.recv(1):
                self.idle.append(worker)
                return
        self._dismiss(worker)

    def _dismiss(self, worker: socket.socket) -> None:
        del self.workers[worker]
        self.idle = [other for other in self.idle if other is not worker]
        worker.close()

    def _assign(self, connection: socket.socket) -> None:
        """If this fails, the job's command hears nothing and does the job itself."""
        request = Request.read(connection)
        descriptors = [*request.descriptors, connection.fileno()]
        try:
            script = Path(request.arguments[0]).stem
            self.loader.load_for(script)
            able = [own for own in self.idle if request.has_one_thread and self.workers[own] >= set(steps_of(script))]
            worker = able[-1] if able else self._fork(descriptors)
            self.idle = [other for other in self.idle if other is not worker]
            socket.send_fds(worker, [len(request.content).to_bytes(4)], descriptors)
            worker.sendall(request.content)
        finally:
            _close(request.descriptors)

    def _fork(self, inherited: list[int]) -> socket.socket:
        """The idle workers are of no more use, as a later one can do all that they can."""
        for worker in self.idle:
            self._dismiss(worker)
        worker, server = socket.socketpair()
        if not os.fork():
            _close([*inherited, *(own.detach() for own in (self.listener, worker, *self.workers))])
            _work(server)
        server.close()
        self.workers[worker] = set(self.loader.done)
        return worker


def _work(server: socket.socket) -> NoReturn:
    from bothways.pipeline.job import peak_mb

    try:
        gc.enable()
        stays = True
        while stays:
            request = Request.read(server)
            with socket.socket(fileno=request.descriptors.pop()) as connection:
                connection.sendall(b"+")
                with _ending_with(connection), _writing_to(request.descriptors):
                    status = _do(request)
                stays = status == 0 and request.has_one_thread and peak_mb() < _MOST_KEPT_MB
                if stays:  # said first, so that the job which follows finds this worker free
                    server.sendall(b"+")
                connection.sendall(bytes([status]))
    finally:
        os._exit(0)


def _do(request: Request) -> int:
    """As the process that the rule's command would have started."""
    try:
        os.chdir(request.folder)
        os.environ.clear()
        os.environ.update(request.environment)
        sys.argv, tempfile.tempdir = request.arguments, None
        runpy.run_path(request.arguments[0], run_name="__main__")
    except SystemExit as ending:
        return ending.code if isinstance(ending.code, int) else 1
    except Exception:
        traceback.print_exc()
        return 1
    return 0


@contextmanager
def _writing_to(streams: list[int]) -> Iterator[None]:
    """They are given up afterwards, as whoever reads them waits for their last writer."""
    former = [os.dup(1), os.dup(2)]
    _redirect(streams)
    yield
    with suppress(OSError):
        sys.stdout.flush()
    _redirect(former)


def _redirect(streams: list[int]) -> None:
    for number, stream in enumerate(streams, 1):
        os.dup2(stream, number)
    _close(streams)


@contextmanager
def _ending_with(connection: socket.socket) -> Iterator[None]:
    """Ends the worker if the job's command ends first, or the run, which closes standard input."""
    finished, finish = os.pipe()

    def watch() -> None:
        if finished not in select.select([connection, sys.stdin, finished], [], [])[0]:
            os.kill(os.getpid(), signal.SIGTERM)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    yield
    os.close(finish)
    watcher.join()
    os.close(finished)


def _close(descriptors: list[int]) -> None:
    for descriptor in descriptors:
        os.close(descriptor)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # on Ctrl-C each job ends with its command
    gc.disable()  # imports make many objects and no garbage
    try:
        Server(socket.socket(fileno=int(sys.argv[1]))).serve()
    finally:
        shutil.rmtree(sys.argv[2], ignore_errors=True)
        os._exit(0)
