"""Sections and fits -> the report's files, staged under results/."""

from bothways.pipeline.job import Spec, run_job
from bothways.pipeline.publish import stage
from bothways.pipeline.render import report_files


def render(job: str, spec: Spec) -> None:
    stage(job, report_files(spec))


if __name__ == "__main__":
    run_job(render)
