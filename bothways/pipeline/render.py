"""The stored results of each analysis -> the files of one report.

Results reach the pages only by way of the published files, so `verify` can make the same pages from those.
"""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from bothways import serial
from bothways.config.schema import Config
from bothways.pipeline.files import result
from bothways.pipeline.job import Spec, read_spec
from bothways.pipeline.machines import machines_of
from bothways.pipeline.stored import load_results, without_collection
from bothways.report import formulas
from bothways.report.abridged import abridged
from bothways.report.by import with_levels
from bothways.report.document import build_document
from bothways.report.exports import exported_files, word
from bothways.report.exports.word.pictures import pictures
from bothways.report.html import render_html
from bothways.report.manuscript.journal import tables_sections
from bothways.report.manuscript.quotes import quoted_numbers
from bothways.report.numbers import read_numbers, write_numbers
from bothways.report.pdf import render_pdf
from bothways.report.subject import Subject
from bothways.report.view import Section
from bothways.results import manifest


@without_collection()
def report_files(spec: Spec) -> dict[str, bytes]:
    """By their names in reports/."""
    sections = [serial.load(result(job, "section.json"), Section)[0] for job in spec["after"]]
    specs = map(read_spec, spec["after"])
    numbers = write_numbers({own["name"]: load_results(*own["after"]) for own in specs})
    provenance = spec["provenance"] | {"machine": machines_of(spec["jobs"])}
    return with_pages(numbers, Config(**spec["config"]), sections, provenance)


def with_pages(
    numbers: Mapping[str, bytes], config: Config, sections: Sequence[Section], provenance: Mapping[str, Any]
) -> dict[str, bytes]:
    """The machine in `provenance` goes to the manifest alone, so that the pages can be the same on every machine."""
    subjects = {
        name: Subject(name, config.analyses[name], own.design, own.fits, config.level)
        for name, own in read_numbers(numbers, list(config.analyses)).items()
    }
    fits = {name: subject.fits for name, subject in subjects.items()}
    document = build_document(
        config,
        with_levels(sections, list(subjects.values())),
        fits,
        provenance,
        tables_sections(config.tables, subjects, config.parentheses),
    )
    analyses = manifest.analyses_entry(fits, {section.name: section.data_notes for section in sections})
    pages = abridged(document)
    formulas.convert_all(document)
    with ThreadPoolExecutor(2) as pool:  # Typst leaves the interpreter free meanwhile
        drawn = pool.submit(pictures, pages)  # first, or they would wait for the PDF, and the Word file for them
        pdf = pool.submit(render_pdf, pages)
        quoted = quoted_numbers(subjects)
        del subjects, fits  # a third of a long report's memory
        exported = exported_files(document) | quoted
        outputs = {"report.html": render_html(pages, ["report.pdf", "report.docx", *numbers, *exported]).encode()}
        outputs["report.docx"] = word.report(pages, drawn.result())
        outputs |= {"report.pdf": pdf.result(), **numbers, **exported}
    return outputs | {manifest.NAME: manifest.build_manifest(config, provenance, analyses, outputs)}
