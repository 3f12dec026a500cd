"""Sections and fits -> the report's files, staged under results/."""

from bothways.pipeline.job import run_job
from bothways.pipeline.render import render

if __name__ == "__main__":
    run_job(render)
