"""Where a report's numbers were computed: on a cluster or from a cache, that need not be where it is rendered."""

import json
import platform
from collections.abc import Iterable
from functools import cache

import numpy as np
from scipy import linalg, special
from threadpoolctl import threadpool_info

from bothways.arrays import one_thread
from bothways.pipeline.files import result
from bothways.serial import digest, write_bytes


def note_machine(job: str) -> None:
    write_bytes(result(job, "machine.json"), json.dumps(describe_machine()).encode())


def machines_of(jobs: Iterable[str]) -> dict[str, str]:
    """Where they differ, all are listed. No single machine then has to repeat every byte."""
    noted = (path for job in jobs if (path := result(job, "machine.json")).exists())
    machines = [describe_machine(), *(json.loads(path.read_bytes()) for path in noted)]
    return {key: " | ".join(sorted({machine[key] for machine in machines})) for key in machines[0]}


@cache
def describe_machine() -> dict[str, str]:
    """Nothing here names the host, or depends on its number of cores."""
    libraries = (found for found in threadpool_info() if found["user_api"] == "blas")
    kernels = {f"{found['internal_api']} {found['version']} {found.get('architecture', '')}" for found in libraries}
    extensions = np.show_config(mode="dicts").get("SIMD Extensions", {})
    return {
        "platform": " ".join(filter(None, [platform.system(), platform.machine(), *platform.libc_ver()])),
        "blas": ", ".join(sorted(kernel.strip() for kernel in kernels)),
        "simd": " ".join([*extensions.get("baseline", ()), *extensions.get("found", ())]),
        "arithmetic": _arithmetic(),
    }


def _arithmetic() -> str:
    """The digest of some fixed calculations. It tells apart machines whose descriptions agree."""
    x = np.random.default_rng(0).standard_normal((700, 40))
    with one_thread():
        results = [x.T @ x, x @ x[0], np.linalg.qr(x, mode="r"), linalg.svdvals(x), x.sum(axis=0)]
    results += [np.exp(x), np.log1p(x * x), special.gammaln(x), special.ndtr(x)]
    return digest(b"".join(np.asarray(result).tobytes() for result in results))[:16]
