"""Carries a message and an exit status past Snakemake, which reports only that something failed, with status 1."""

import json
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from bothways.pipeline import files
from bothways.serial import write_bytes

# A private folder of the process that supervises the run, if there is one. That process then speaks to the user.
SUPERVISOR_VARIABLE = "BOTHWAYS_SUPERVISOR"
REFUSAL, ON_CLUSTER = "refusal.json", "on-cluster"


class Problem(NamedTuple):
    message: str
    status: int

    @classmethod
    def read(cls, path: Path) -> "Problem":
        return cls(**json.loads(path.read_bytes()))

    def encoded(self) -> bytes:
        return json.dumps(self._asdict()).encode()


def tell_supervisor(name: str, content: bytes = b"") -> None:
    if folder := os.environ.get(SUPERVISOR_VARIABLE):
        with suppress(OSError):  # the supervisor then finds that it cannot write either
            Path(folder, name).write_bytes(content)


def report_from_job(job: str, problem: Problem) -> None:
    """By way of results/, as a cluster's nodes share nothing else with the supervisor."""
    with suppress(OSError):
        write_bytes(files.result(job, "problem.json"), problem.encoded())
    if SUPERVISOR_VARIABLE not in os.environ:
        print(f"Error: {problem.message}", file=sys.stderr, flush=True)


def left_by_jobs(project: Path) -> set[tuple[Path, int]]:
    """Each file with its date, which tells this run's from an earlier one's."""
    paths = (project / files.RESULTS).glob("*.problem.json")
    own = (path for path in paths if files.OWN_FILE.fullmatch(path.name) or path.name.startswith(files.PUBLICATION))
    return {(path, path.stat().st_mtime_ns) for path in own}
