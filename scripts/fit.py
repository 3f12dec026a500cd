"""Design -> every fit of one analysis."""

import os
from operator import call

from bothways import threads
from bothways.assessment import assess
from bothways.config.schema import FitOptions
from bothways.errors import located
from bothways.inference.request import Case
from bothways.methods import for_each_fit, run_fit
from bothways.pipeline.job import Spec, run_job
from bothways.pipeline.machines import note_machine
from bothways.pipeline.stored import load_complete_cases, load_design, load_imputed, save_draws, save_fits
from bothways.pooling import pooled_fits
from bothways.results.sketch import sketched


def fit(job: str, spec: Spec) -> None:
    prepared, *imputed = spec["after"]
    name, design = spec["name"], load_design(prepared)
    options = {label: FitOptions(**given) for label, given in spec["fits"].items()}
    with located(f"analyses.{name}"), threads.allowed(int(os.environ.get("BOTHWAYS_THREADS", "1"))):
        if imputed:
            case = Case(name, design, options, spec["level"], spec["seed"], [])
            fits = pooled_fits(case, list(map(load_imputed, imputed)), load_complete_cases(prepared))
        else:
            level, seed = spec["level"], spec["seed"]
            fits = for_each_fit(design, lambda own: run_fit(design, name, *own, level, seed), list(options.items()))
            fits = assess(Case(name, design, options, level, seed, fits, spec.get("published", ())))
        # Sketches hold the interpreter, and writing does not.
        threads.shared(
            call,
            [lambda: save_draws(job, fits), lambda: save_fits(job, [sketched(own, spec["level"]) for own in fits])],
        )
    note_machine(job)


if __name__ == "__main__":
    run_job(fit)
