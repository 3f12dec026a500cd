"""The section of one analysis."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from bothways.config.schema import Analysis
from bothways.report import assumptions, criticism, explanation, missing, repeated, survey
from bothways.report import simulation as simulated
from bothways.report.answer import figure, table, text, trust
from bothways.report.instruments import tables as instruments
from bothways.report.methods_text import analysis_methods
from bothways.report.numbers import read_numbers
from bothways.report.parts import (
    anova,
    data,
    densities,
    diagnostics,
    estimates,
    groups,
    hypotheses,
    imputation,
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
    text.blocks,
    trust.cautions,
    figure.blocks,
    table.blocks,
    imputation.beside_complete_cases,
    hypotheses.blocks,
    trust.remedies,
    assumptions.advice,
    missing.suggestion,
    predictions.blocks,
    published.in_brief,
]
APPENDIX: Sequence[Part] = [
    text.further,
    data.blocks,
    imputation.blocks,
    model.blocks,
    instruments.appendix,
    estimates.blocks,
    survey.blocks,
    explanation.blocks,
    estimates.derived,
    figure.others,
    predictions.in_full,
    published.blocks,
    repeated.covariance,
    groups.variances,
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


def description(subject: Subject) -> list[Block]:
    described = (" ".join(own.split()) for own in subject.analysis.description.split("\n\n"))
    return [Paragraph(line(own)) for own in described if own]


def build_section(
    subject: Subject, parts: Sequence[Part] | None = None, simulation: Simulation | None = None
) -> Section:
    """With `parts`, it has those alone and no appendix."""
    main, details = (MAIN, APPENDIX) if parts is None else (parts, ())
    blocks = description(subject) if subject.analysis.by is None else []  # the levels of `by` share theirs
    notes = subject.design.profile.warnings
    blocks += (block for part in main for block in assumptions.with_notes(subject, part(subject)))
    appendix = [block for part in details for block in assumptions.with_notes(subject, part(subject))]
    if simulation is not None:
        blocks += simulated.findings(subject, simulation)
        appendix += assumptions.with_notes(subject, simulated.blocks(subject, simulation))
        notes = (*notes, *simulated.notes(simulation))
    return Section(
        subject.heading,
        tuple(blocks),
        (text.summary(subject),),
        notes,
        analysis_methods(subject, simulation),
        appendix=tuple(appendix),
        name=subject.name,
    )
