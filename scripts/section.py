"""One analysis's numbers, as they will be published -> its section of the view model, figures included."""

from bothways import serial
from bothways.config.schema import Analysis
from bothways.pipeline.files import result
from bothways.pipeline.job import Spec, run_job
from bothways.pipeline.stored import load_results, without_collection
from bothways.report.numbers import write_numbers
from bothways.report.section import published_section
from bothways.report.view import Section


@without_collection()
def section(job: str, spec: Spec) -> None:
    numbers = write_numbers({spec["name"]: load_results(*spec["after"])})
    drawn = published_section(numbers, spec["name"], Analysis(**spec["analysis"]), spec["level"])
    serial.save(result(job, "section.json"), [drawn], Section)


if __name__ == "__main__":
    run_job(section)
