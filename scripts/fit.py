"""Design -> every fit of one analysis."""

from bothways.config.schema import FitOptions
from bothways.errors import located
from bothways.methods import run_fit
from bothways.pipeline.job import Spec, run_job
from bothways.pipeline.stored import load_design, save_fits


def fit(job: str, spec: Spec) -> None:
    name, design = spec["name"], load_design(*spec["after"])
    with located(f"analyses.{name}"):
        fits = [
            run_fit(design, name, label, FitOptions(**options), spec["level"], spec["seed"])
            for label, options in spec["fits"].items()
        ]
    save_fits(job, fits)


run_job(fit)
