"""Starts the process that does a run's local jobs, and stops it when the run ends."""

import atexit
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import chdir
from functools import cache
from pathlib import Path

FOLDER_VARIABLE, SOCKET = "BOTHWAYS_WORKERS", "socket"
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")  # threads do not fork


@cache
def start(scripts: Path) -> str:
    """The private folder with the socket; or nothing, as only on Linux is it safe to fork with these libraries."""
    if sys.platform != "linux":
        return ""
    folder = tempfile.mkdtemp(prefix="bothways-")
    with socket.socket(socket.AF_UNIX) as listener:
        with chdir(folder):  # a socket's path may have only a hundred characters
            listener.bind(SOCKET)
        listener.listen(socket.SOMAXCONN)
        server = subprocess.Popen(
            [sys.executable, "-P", "-m", "bothways.pipeline.fork_server", str(listener.fileno()), folder, str(scripts)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=[listener.fileno()],
            env=os.environ | _ONE_THREAD | {"PYTHONPATH": str(Path(__file__).resolve().parents[2])},
        )
    atexit.register(_stop, server, folder)
    return folder


def _stop(server: subprocess.Popen[bytes], folder: str) -> None:
    server.kill()
    server.communicate()
    shutil.rmtree(folder, ignore_errors=True)
