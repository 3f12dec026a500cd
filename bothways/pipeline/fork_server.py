"""Loads the libraries once, and forks a copy of itself for each job that scripts/handover.py sends it.

A small job would otherwise spend most of its time on imports.
"""

import gc
import json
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
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import NoReturn

from bothways.pipeline.fingerprints import SCRIPTS

_OPTIONAL_IMPORTS = ("polars", "xarray", "arviz_base")


def _serve(listener: socket.socket) -> None:
    """Until the run ends, which closes standard input. While no job waits, it loads what later ones will need."""
    to_load = ["prepare", "fit", "section", "publish"]
    while sys.stdin not in (ready := select.select([sys.stdin, listener], [], [], 0 if to_load else None)[0]):
        if not ready:
            _load(to_load.pop(0))
            continue
        with listener.accept()[0] as connection:
            streams = socket.recv_fds(connection, 1, 2)[1]
            if len(streams) == 2 and (line := connection.makefile("rb").readline()).endswith(b"\n"):
                request = json.loads(line)
                _load(Path(request["arguments"][0]).stem)
                if not os.fork():
                    listener.close()
                    _work(connection, streams, **request)
            for stream in streams:
                os.close(stream)
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass


@cache
def _load(rule: str) -> None:
    warm_up(rule)
    gc.freeze()  # or a job's first collection would copy every page of memory


def _work(
    connection: socket.socket, streams: list[int], arguments: list[str], folder: str, environment: dict[str, str]
) -> NoReturn:
    """Becomes the process that the rule's command would have started."""
    status = 1
    try:
        connection.sendall(b"+")
        for number, stream in enumerate(streams, 1):
            os.dup2(stream, number)
        os.chdir(folder)
        os.environ.clear()
        os.environ.update(environment)
        sys.argv, tempfile.tempdir = arguments, None
        threading.Thread(target=_end_with, args=[connection], daemon=True).start()
        gc.enable()
        runpy.run_path(arguments[0], run_name="__main__")
        status = 0
    except SystemExit as ending:
        status = ending.code if isinstance(ending.code, int) else 1
    except Exception:
        traceback.print_exc()
    finally:
        with suppress(OSError):
            sys.stdout.flush()
            connection.sendall(bytes([status]))
        os._exit(status)


def _end_with(connection: socket.socket) -> None:
    """Either the job's command has ended, or the run, which closes standard input."""
    select.select([connection, sys.stdin], [], [])
    os.kill(os.getpid(), signal.SIGTERM)


def warm_up(rule: str) -> None:
    """Loads and builds what each job of a rule would on first use.

    Nothing here may start a thread. Importing Polars starts some, so a job that reads data imports it itself.
    """
    from bothways import serial
    from bothways.config.schema import Analysis, FitOptions
    from bothways.design.design import Design
    from bothways.design.effect_plan import EffectPlan
    from bothways.pipeline.machines import describe_machine
    from bothways.report.text import text_width
    from bothways.report.view import Section
    from bothways.results import Fit

    describe_machine()
    Analysis.model_rebuild()
    FitOptions.model_rebuild()
    for kind in {"prepare": (Design, EffectPlan), "fit": (Fit,), "section": (Section,)}.get(rule, ()):
        serial.adapter(kind)
    if rule == "fit":
        _load_fitting()
    elif rule == "publish":
        warm_up("render")
    elif rule != "prepare":
        runpy.run_path(str(SCRIPTS / f"{rule}.py"))
    if rule == "section":
        text_width("0")  # reads the font
    if rule == "render":
        for font in ("DejaVuSans-Bold.ttf", "STIXGeneral.ttf"):
            text_width("0", font)


def _load_fitting() -> None:
    """statsmodels and ArviZ import further libraries if they can, for kinds of input that they are never given here."""
    hidden = [name for name in _OPTIONAL_IMPORTS if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]  # None makes an import fail
    try:
        runpy.run_path(str(SCRIPTS / "fit.py"))
        for method in ("ols", "gibbs", "glm_mle", "glm_bayes"):
            import_module(f"bothways.methods.{method}")
    finally:
        for name in hidden:
            del sys.modules[name]


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # on Ctrl-C each job ends with its command
    gc.disable()  # imports make many objects and no garbage
    try:
        _serve(socket.socket(fileno=int(sys.argv[1])))
    finally:
        shutil.rmtree(sys.argv[2], ignore_errors=True)
        os._exit(0)
