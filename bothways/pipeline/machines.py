"""Where a report's numbers were computed: on a cluster or from a cache, that need not be where it is rendered."""

import json
from collections.abc import Iterable

from bothways.audit.machine import describe_machine
from bothways.pipeline.files import result
from bothways.serial import write_bytes


def note_machine(job: str) -> None:
    write_bytes(result(job, "machine.json"), json.dumps(describe_machine()).encode())


def machines_of(jobs: Iterable[str]) -> dict[str, str]:
    """Where they differ, all are listed. No single machine then has to repeat every byte."""
    noted = (path for job in jobs if (path := result(job, "machine.json")).exists())
    machines = [describe_machine(), *(json.loads(path.read_bytes()) for path in noted)]
    return {key: " | ".join(sorted({machine[key] for machine in machines})) for key in machines[0]}
