"""Sections -> the whole document: the opening before them and the appendix after."""

from collections.abc import Mapping, Sequence

from bothways.config.schema import Config
from bothways.errors import counted
from bothways.report import digits
from bothways.report.tables import headings, table
from bothways.report.view import Cell, Document, Heading, Paragraph, Section, code, line


def build_document(
    config: Config, sections: Sequence[Section], data: Mapping[str, str], versions: Mapping[str, str]
) -> Document:
    """`data` maps each file to its SHA-256."""
    opening = [paragraph for section in sections for paragraph in section.findings]
    fits = sum(len(analysis.fits) for analysis in config.analyses.values())
    analyses = "one analysis" if len(sections) == 1 else f"{len(sections):,} analyses"
    return Document(
        config.title,
        f"Frequentist and Bayesian regression compared: {analyses}, {counted(fits, 'fit')}",
        tuple(sorted(opening, key=lambda paragraph: paragraph.tone != "failure")),
        (*sections, _appendix(config, data, versions)),
    )


def _appendix(config: Config, data: Mapping[str, str], versions: Mapping[str, str]) -> Section:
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
    software = ", ".join(f"{name} {version}" for name, version in versions.items())
    return Section(
        "About this report",
        (
            Heading("Reading the numbers"),
            Paragraph(line(intervals)),
            Paragraph(line(rounding)),
            Heading("Provenance"),
            Paragraph(
                line(
                    f"The seed is {config.seed}. ",
                    code("manifest.json"),
                    f" holds the full configuration. Software: {software}.",
                )
            ),
            table(
                line("The data files."),
                headings("File", "SHA-256", text_columns=2),
                [[(Cell(path), Cell(digest))] for path, digest in data.items()],
                wrapping=(0, 1),
            ),
        ),
    )
