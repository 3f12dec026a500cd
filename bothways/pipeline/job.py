"""What every rule's script does around its own work: read its instructions, log, and report problems."""

import json
import logging
import resource
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from bothways import progress
from bothways.errors import EXIT_BAD_INPUT, InputError, storage_problem
from bothways.pipeline import files, problems

Spec = dict[str, Any]
log = logging.getLogger("bothways")


def read_spec(job: str) -> Spec:
    return json.loads(files.result(job, "job.json").read_bytes())


def run_job(work: Callable[[str, Spec], None]) -> None:
    """The command line holds the job's name and its log file."""
    job, log_file = sys.argv[1:]
    logging.raiseExceptions = False  # on a full disk, each line of the log would print a traceback
    name, advice, started = job, "", time.monotonic()
    try:
        _log_to(Path(log_file))
        files.result(job, "problem.json").unlink(missing_ok=True)  # of an earlier attempt
        spec = read_spec(job)
        name = spec["name"]
        advice = spec.get("advice", "")
        with progress.task(name):
            work(job, spec)
    except InputError as error:
        give_up(job, f"{error}{advice}", EXIT_BAD_INPUT)
    except Exception as error:
        log.exception("Failed")
        if problem := storage_problem(error):
            give_up(job, problem, EXIT_BAD_INPUT)
        cause = f"{type(error).__name__}: {error}"
        give_up(job, f"{name} met a fault in bothways itself ({cause}). The traceback is in {log_file}.", 1)
    log.info("Finished in %.2f s with at most %.0f MB", time.monotonic() - started, peak_mb())


def peak_mb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1 << 20 if sys.platform == "darwin" else 1 << 10)


def _log_to(path: Path) -> None:
    """The process may have done other jobs before."""
    logging.basicConfig(filename=path, filemode="w", encoding="utf-8", format="%(asctime)s %(message)s", force=True)
    warnings.simplefilter("default", append=True)  # any change of the filters forgets which warnings have been shown
    logging.captureWarnings(True)
    log.setLevel(logging.INFO)
    progress.log.handlers = [logging.StreamHandler()]


def give_up(job: str, message: str, status: int) -> None:
    log.error("%s", message)
    problems.report_from_job(job, problems.Problem(message, status))
    sys.exit(status)
