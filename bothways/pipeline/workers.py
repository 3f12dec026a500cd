"""A job's command, and the process that does a run's local jobs."""

import atexit
import os
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import chdir
from functools import cache
from typing import Any

from bothways.pipeline import files, fingerprints

FOLDER_VARIABLE, SOCKET = "BOTHWAYS_WORKERS", "socket"
# Of every job. glibc would otherwise hand each large temporary array back to the system, and fault it in again.
ENVIRONMENT = {
    "PYTHONPATH": str(fingerprints.PACKAGE.parent),
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(128 << 20),
    "MALLOC_ARENA_MAX": "1",  # so that Typst's threads reuse what the others have freed
}
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")  # threads do not fork
_started: list[tuple[subprocess.Popen[bytes], str]] = []


def command(script: str, in_conda: bool) -> str:
    """-P keeps the project's own folder off the import path, and -I also all that the host has installed."""
    variables = " ".join(f"{name}={shlex.quote(value)}" for name, value in ENVIRONMENT.items())
    handover, isolated, own = (str(fingerprints.SCRIPTS / f"{name}.py") for name in ("handover", "isolated", script))
    if in_conda:  # an active venv can come before the environment on PATH
        return f'{variables} "$CONDA_PREFIX/bin/python" -I {shlex.join([isolated, str(fingerprints.PACKAGE), own])}'
    return f"{variables} {shlex.join([sys.executable, '-P', '-S', handover, own])}"


def start_ahead(workflow: Any, snakefile: str) -> None:
    """The first fit waits for the workers' libraries. So a first run does not wait until it has planned its jobs."""
    is_likely = snakefile == workflow.main_snakefile and workflow.is_main_process and not files.RECEIPT.exists()
    is_idle = workflow.output_settings.dryrun or workflow.deployment_settings.deployment_method
    if is_likely and not is_idle and not os.environ.get(FOLDER_VARIABLE):
        start()


@cache
def start() -> str:
    """The private folder with the socket; or nothing, as only on Linux is it safe to fork with these libraries."""
    if sys.platform != "linux":
        return ""
    folder = tempfile.mkdtemp(prefix="bothways-")
    with socket.socket(socket.AF_UNIX) as listener:
        with chdir(folder):  # a socket's path may have only a hundred characters
            listener.bind(SOCKET)
        listener.listen(socket.SOMAXCONN)
        server = subprocess.Popen(
            [sys.executable, "-P", "-m", "bothways.pipeline.fork_server", str(listener.fileno()), folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=[listener.fileno()],
            env=os.environ | _ONE_THREAD | ENVIRONMENT,
        )
    _started.append((server, folder))
    return folder


@atexit.register
def stop() -> None:
    for server, folder in _started:
        server.kill()
        shutil.rmtree(folder, ignore_errors=True)
