"""Sections -> the whole document: the opening before them and the appendix after."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from bothways.config.schema import Config
from bothways.errors import counted
from bothways.report import digits
from bothways.report.comparison import comparison_sections
from bothways.report.exports.names import with_names
from bothways.report.methods_text import shared_methods
from bothways.report.provenance import provenance_blocks
from bothways.report.references import cited_in
from bothways.report.view import Block, Document, Heading, Paragraph, Section, Span, line
from bothways.results import Fit


def build_document(
    config: Config,
    sections: Sequence[Section],
    fits: Mapping[str, Sequence[Fit]],
    provenance: Mapping[str, Any],
    across: Sequence[Section] = (),
) -> Document:
    """`provenance` has the hashes of data and code, and the package versions. `across` draw on several analyses."""
    analyses_shown, sections = len(fits), with_names([*sections, *across, *comparison_sections(config, fits)])
    opening = [paragraph for section in sections for paragraph in section.findings if analyses_shown > 1]
    analyses = "one analysis" if analyses_shown == 1 else f"{analyses_shown:,} analyses"
    about = (*_reading(config), *provenance_blocks(config, fits, provenance))
    return Document(
        config.title,
        f"Frequentist and Bayesian regression compared: {analyses}, {counted(sum(map(len, fits.values())), 'fit')}",
        tuple(sorted(opening, key=lambda paragraph: paragraph.tone != "failure")),
        (
            *(replace(section, appendix=()) for section in sections if section.blocks),
            _methods(config, sections, fits, provenance["versions"]),
            *(_appendix(section) for section in sections if section.appendix),
            Section("About this report", about, role="about"),
        ),
    )


def _appendix(section: Section) -> Section:
    return Section(f"Appendix: {section.title}", section.appendix, role="appendix", name=section.name)


def _methods(
    config: Config, sections: Sequence[Section], fits: Mapping[str, Sequence[Fit]], versions: Mapping[str, str]
) -> Section:
    described = [section for section in sections if section.methods]
    # A paper with one analysis has no use for its name.
    paragraphs = []
    for section in described:
        name = line(Span(f"{section.title}.", "strong"), " ") if len(described) > 1 else line()
        paragraphs.append(Paragraph(name + section.methods))
    paragraphs.append(Paragraph(shared_methods(config, [fit for own in fits.values() for fit in own], versions)))
    references = (Paragraph(line(reference.in_full)) for reference in cited_in(paragraphs).values())
    return Section("Methods, for a paper", (*paragraphs, Heading("References"), *references), role="methods")


def _reading(config: Config) -> tuple[Block, ...]:
    level = digits.percent(config.level)
    intervals = (
        f"A {level} confidence interval comes from a procedure that covers the true value in {level} of repeated "
        f"samples. A {level} credible interval holds {level} of the posterior probability, given these data and the "
        "prior, and leaves equal tails outside. Both assume that the model is right, and neither is adjusted for "
        "the number of intervals shown."
    )
    rounding = (
        "Estimates are rounded at the third significant digit of their standard error. Sampled ones stop sooner where "
        "Monte Carlo error blurs the digits, but the larger end of an interval always keeps three, so its last may "
        "change with the seed. Digits are added where an end would round to zero (for a ratio, to one), or a p-value "
        "to its threshold. "
        "The CSV files beside this report hold full precision."
    )
    files = (
        "Each figure of the results is also a file in figures/ (SVG), and each table in tables/ (CSV, LaTeX and "
        "Markdown), under its analysis's name. The methods are in methods.md and methods.tex, and their references in "
        "methods.bib. numbers.json and numbers.tex give every estimate by name, for quoting."
    )
    return Heading("Reading the numbers"), *(Paragraph(line(text)) for text in (intervals, rounding, files))
