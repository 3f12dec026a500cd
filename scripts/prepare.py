"""Data file and formula -> Design."""

from pathlib import Path

from bothways.config.schema import Analysis
from bothways.data.build import build_design
from bothways.errors import InputError, located
from bothways.pipeline.files import result
from bothways.pipeline.job import Spec, run_job
from bothways.serial import file_digest, replacing


def prepare(job: str, spec: Spec) -> None:
    folder = Path(spec["folder"])
    with located(f"analyses.{spec['name']}"), replacing(result(job, "design.bin")) as store:
        design = build_design(Analysis(**spec["model"]), folder, store)
        if any(file_digest(folder / name) != digest for name, digest in spec["data"].items()):
            raise InputError("a data file changed during the run. Run again.")
    design.save(result(job, "design.json"))


if __name__ == "__main__":
    run_job(prepare)
