"""Batches of refits -> each method's bias, coverage and width."""

from bothways import serial
from bothways.coverage.simulation import tally
from bothways.pipeline.files import result
from bothways.pipeline.job import Spec, run_job
from bothways.pipeline.stored import load_batch, load_design, load_fits
from bothways.results.simulation import Simulation


def main(job: str, spec: Spec) -> None:
    design, fits, *batches = spec["after"]
    simulation = tally(load_design(design), load_fits(fits), list(map(load_batch, batches)), spec["datasets"])
    serial.save(result(job, "simulation.json"), [simulation], Simulation)


if __name__ == "__main__":
    run_job(main)
