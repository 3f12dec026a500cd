"""Gathers every analysis into the files of one report."""

from concurrent.futures import ThreadPoolExecutor

from bothways import serial
from bothways.config.schema import Config
from bothways.pipeline.files import result
from bothways.pipeline.job import Spec, read_spec
from bothways.pipeline.machines import machines_of
from bothways.pipeline.publish import stage
from bothways.report.abridged import abridged
from bothways.report.document import build_document
from bothways.report.exports import exported_files
from bothways.report.html import render_html
from bothways.report.pdf import render_pdf
from bothways.report.view import Section
from bothways.results import Fit, manifest
from bothways.results.simulation import Simulation
from bothways.results.tables import csv_files, simulation_file


def render(job: str, spec: Spec) -> None:
    stage(job, report_files(spec))


def report_files(spec: Spec) -> dict[str, bytes]:
    """By their names in reports/. `bothways verify` calls this too."""
    config, provenance = Config(**spec["config"]), spec["provenance"]
    sections = [serial.load(result(earlier, "section.json"), Section)[0] for earlier in spec["after"]]
    fits = {
        name: serial.load(result(fit_job(earlier), "fits.json"), Fit)
        for name, earlier in zip(config.analyses, spec["after"], strict=True)
    }
    simulations = {
        name: serial.load(result(tally, "simulation.json"), Simulation)[0]
        for name, earlier in zip(config.analyses, spec["after"], strict=True)
        if (tally := tally_job(earlier))
    }
    document = build_document(config, sections, fits, provenance)
    pages = abridged(document)
    with ThreadPoolExecutor(1) as pool:
        pdf = pool.submit(render_pdf, pages)  # Typst leaves the interpreter free meanwhile
        others = csv_files(fits) | simulation_file(simulations) | exported_files(document)
        outputs = {"report.html": render_html(pages).encode(), "report.pdf": pdf.result(), **others}
    warnings = {section.title: section.data_notes for section in sections}
    # The machine is in the manifest alone, so that the pages can be the same on every machine.
    provenance = provenance | {"machine": machines_of(spec["jobs"])}
    return outputs | {manifest.NAME: manifest.build_manifest(config, provenance, fits, warnings, outputs)}


def fit_job(section_job: str) -> str:
    return read_spec(section_job)["after"][1]


def tally_job(section_job: str) -> str | None:
    return next(iter(read_spec(section_job)["after"][2:]), None)
