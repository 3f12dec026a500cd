"""Fits -> one analysis's section of the view model, figures included."""

from bothways import serial
from bothways.config.schema import Analysis
from bothways.pipeline.files import result
from bothways.pipeline.job import Spec, run_job
from bothways.pipeline.stored import load_design, load_fits, load_simulation
from bothways.report.section import build_section
from bothways.report.subject import Subject
from bothways.report.view import Section


def section(job: str, spec: Spec) -> None:
    design, fits, *tally = spec["after"]
    subject = Subject(spec["name"], Analysis(**spec["analysis"]), load_design(design), load_fits(fits), spec["level"])
    simulation = load_simulation(*tally) if tally else None
    serial.save(result(job, "section.json"), [build_section(subject, simulation=simulation)], Section)


if __name__ == "__main__":
    run_job(section)
