"""Gathers every analysis into the files of one report."""

from bothways import serial
from bothways.audit import manifest
from bothways.audit.tables import csv_files
from bothways.config.schema import Config
from bothways.pipeline.files import result
from bothways.pipeline.job import Spec, read_spec
from bothways.records import Fit
from bothways.report.document import build_document
from bothways.report.html import render_html
from bothways.report.pdf import render_pdf
from bothways.report.view import Section


def render(job: str, spec: Spec) -> None:
    config, provenance = Config(**spec["config"]), spec["provenance"]
    sections = [serial.load(result(earlier, "section.json"), Section)[0] for earlier in spec["after"]]
    fits = {
        name: serial.load(result(read_spec(earlier)["after"][1], "fits.json"), Fit)
        for name, earlier in zip(config.analyses, spec["after"], strict=True)
    }
    document = build_document(config, sections, provenance["data"], provenance["versions"])
    outputs = {"report.html": render_html(document).encode(), "report.pdf": render_pdf(document), **csv_files(fits)}
    warnings = {section.title: section.data_notes for section in sections}
    outputs[manifest.NAME] = manifest.build_manifest(config, provenance, fits, warnings, outputs)
    for name, content in outputs.items():
        serial.write_bytes(result(job, name), content)
