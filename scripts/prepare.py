"""Data file and formula -> Design."""

from pathlib import Path

from bothways.config.schema import Analysis
from bothways.design.build import build_design
from bothways.design.extract import load_extract
from bothways.errors import InputError, located
from bothways.pipeline.files import result
from bothways.pipeline.job import Spec, run_job
from bothways.pipeline.machines import note_machine
from bothways.serial import is_unchanged, replacing


def prepare(job: str, spec: Spec) -> None:
    folder = Path(spec["folder"])
    with located(f"analyses.{spec['name']}"), replacing(result(job, "design.bin")) as store:
        analysis = Analysis(**spec["model"])
        extract = load_extract(Path(spec["extract"]), analysis) if "extract" in spec else None
        design = build_design(analysis, folder, store, extract=extract)
        if not all(
            is_unchanged(folder / name, digest, spec["stamps"].get(name)) for name, digest in spec["data"].items()
        ):
            raise InputError("a data file changed during the run. Run again.")
    design.save(result(job, "design.json"))
    note_machine(job)


if __name__ == "__main__":
    run_job(prepare)
