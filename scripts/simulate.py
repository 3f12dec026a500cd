"""Design and fits -> every method's estimates on one batch of simulated data sets."""

from bothways.config.schema import FitOptions
from bothways.coverage.simulation import refit_batch
from bothways.errors import located
from bothways.inference.request import Case
from bothways.pipeline.job import Spec, run_job
from bothways.pipeline.machines import note_machine
from bothways.pipeline.stored import load_design, load_fits, save_batch


def simulate(job: str, spec: Spec) -> None:
    design, fits = spec["after"]
    options = {label: FitOptions(**given) for label, given in spec["fits"].items()}
    case = Case(spec["name"], load_design(design), options, spec["level"], spec["seed"], load_fits(fits))
    with located(f"analyses.{case.name}.simulate"):
        save_batch(job, refit_batch(case, range(spec["start"], spec["stop"])))
    note_machine(job)


if __name__ == "__main__":
    run_job(simulate)
