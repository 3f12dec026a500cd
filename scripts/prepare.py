"""Data file and formula -> Design. With the number of an imputation, that of one completed data set."""

from pathlib import Path

from bothways.config.schema import Analysis
from bothways.design.build import build_design
from bothways.design.design import Design
from bothways.design.extract import load_extract
from bothways.design.versions import complete_cases, imputation_seed
from bothways.errors import InputError, located
from bothways.pipeline.files import result
from bothways.pipeline.job import Spec, run_job
from bothways.pipeline.machines import note_machine
from bothways.pipeline.stored import COMPLETE_CASES, save_complete_cases
from bothways.serial import is_unchanged, replacing


def prepare(job: str, spec: Spec) -> None:
    folder, name = Path(spec["folder"]), spec["name"]
    seed = imputation_seed(spec["seed"], name, spec["imputation"]) if "imputation" in spec else None
    kind = "design" if seed is None else "imputed"
    with located(f"analyses.{name}"), replacing(result(job, f"{kind}.bin")) as store:
        analysis = Analysis(**spec["model"])
        extract = load_extract(Path(spec["extract"]), analysis) if "extract" in spec else None
        design = build_design(analysis, folder, store, extract=extract, imputation=seed)
        if analysis.impute and seed is None:

            def build(plain: Analysis) -> Design:
                return build_design(plain, folder, store / COMPLETE_CASES, extract=extract)

            save_complete_cases(store, complete_cases(analysis, build))
        if not all(
            is_unchanged(folder / file, digest, spec["stamps"].get(file)) for file, digest in spec["data"].items()
        ):
            raise InputError("a data file changed during the run. Run again.")
    design.save(result(job, f"{kind}.json"))
    note_machine(job)


if __name__ == "__main__":
    run_job(prepare)
