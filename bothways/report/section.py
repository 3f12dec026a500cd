"""The section of one analysis."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from bothways.config.schema import Analysis
from bothways.report import canvas, criticism, explanation
from bothways.report import simulation as simulated
from bothways.report.findings import cautions, findings
from bothways.report.methods_text import analysis_methods
from bothways.report.numbers import read_numbers
from bothways.report.parts import (
    anova,
    data,
    densities,
    diagnostics,
    estimates,
    groups,
    model,
    penalty,
    predictions,
    published,
)
from bothways.report.subject import Subject
from bothways.report.view import Block, Paragraph, Section, line
from bothways.results.simulation import Simulation

Part = Callable[[Subject], Iterable[Block]]
MAIN: Sequence[Part] = [
    predictions.fitted_curve,
    predictions.time_series,
    estimates.blocks,
    predictions.blocks,
    published.blocks,
]
APPENDIX: Sequence[Part] = [
    data.blocks,
    model.blocks,
    explanation.blocks,
    estimates.derived,
    groups.blocks,
    penalty.blocks,
    densities.blocks,
    anova.blocks,
    criticism.blocks,
    diagnostics.blocks,
]


def published_section(numbers: Mapping[str, bytes], name: str, analysis: Analysis, level: float) -> Section:
    """From the published files alone."""
    own = read_numbers(numbers, [name])[name]
    return build_section(Subject(name, analysis, own.design, own.fits, level), simulation=own.simulation)


def build_section(
    subject: Subject, parts: Sequence[Part] | None = None, simulation: Simulation | None = None
) -> Section:
    """With `parts`, it has those alone and no appendix."""
    main, details = (MAIN, APPENDIX) if parts is None else (parts, ())
    paragraphs = [
        Paragraph(line(" ".join(text.split()))) for text in subject.analysis.description.split("\n\n") if text.strip()
    ]
    found, notes = findings(subject), subject.design.profile.warnings
    with canvas.house_style():
        blocks = [block for part in main for block in part(subject)]
        appendix = tuple(block for part in details for block in part(subject))
        if simulation is not None:
            blocks += simulated.blocks(subject, simulation)
            found, notes = (*found, *simulated.findings(subject, simulation)), (*notes, *simulated.notes(simulation))
    methods = analysis_methods(subject, simulation)
    return Section(
        subject.name,
        (*paragraphs, *cautions(subject), *blocks),
        found,
        notes,
        methods,
        appendix=appendix,
        name=subject.name,
    )
