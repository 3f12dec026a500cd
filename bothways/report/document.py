"""Sections -> the whole document: the opening before them and the appendix after."""

from collections.abc import Mapping, Sequence
from typing import Any

from bothways.config.schema import Config
from bothways.errors import counted
from bothways.records import Fit
from bothways.report import digits
from bothways.report.comparison import comparison_sections
from bothways.report.provenance import provenance_blocks
from bothways.report.view import Block, Document, Heading, Paragraph, Section, line


def build_document(
    config: Config, sections: Sequence[Section], fits: Mapping[str, Sequence[Fit]], provenance: Mapping[str, Any]
) -> Document:
    """`provenance` has the hashes of data and code, and the package versions."""
    analyses_shown, sections = len(sections), [*sections, *comparison_sections(config, fits)]
    opening = [paragraph for section in sections for paragraph in section.findings]
    analyses = "one analysis" if analyses_shown == 1 else f"{analyses_shown:,} analyses"
    return Document(
        config.title,
        f"Frequentist and Bayesian regression compared: {analyses}, {counted(sum(map(len, fits.values())), 'fit')}",
        tuple(sorted(opening, key=lambda paragraph: paragraph.tone != "failure")),
        (*sections, Section("About this report", (*_reading(config), *provenance_blocks(config, fits, provenance)))),
    )


def _reading(config: Config) -> tuple[Block, ...]:
    level = digits.percent(config.level)
    intervals = (
        f"A {level} confidence interval comes from a procedure that covers the true value in {level} of repeated "
        f"samples. A {level} credible interval holds {level} of the posterior probability, given these data and the "
        "prior, and leaves equal tails outside. Both assume that the model is right, and neither is adjusted for "
        "the number of intervals shown."
    )
    rounding = (
        "Exact results are rounded at the third significant digit of their standard error. Sampled results stop at "
        "the last digit whose unit is at least their Monte Carlo standard error, so they may show fewer. "
        "The CSV files beside this report hold full precision."
    )
    return Heading("Reading the numbers"), Paragraph(line(intervals)), Paragraph(line(rounding))
