"""The sentences that open the report. Each follows from the numbers by the rule in its function."""

from collections.abc import Iterator

from bothways.design.coding import INTERCEPT
from bothways.errors import counted, listing
from bothways.report import criticism, explanation, headline
from bothways.report.parts.model import model_name
from bothways.report.parts.published import verdict
from bothways.report.subject import Subject
from bothways.report.view import Paragraph, Span, code, line
from bothways.results import Fit


def findings(subject: Subject) -> tuple[Paragraph, ...]:
    """Fits that did not converge have no say."""
    design = subject.design
    fits = [fit for fit in subject.fits if fit.status == "ok"]
    dropped = design.profile.left_out.get("missing", 0)
    left_out = f" ({counted(dropped, 'incomplete row')} left out)" if dropped else ""
    sentences = [f" to {counted(design.n, 'observation')}{left_out}."]
    sentences += headline.sentences(subject)
    sentences += filter(
        None,
        [*_selections(subject, fits), *explanation.sentences(subject), verdict(subject), *criticism.sentences(subject)],
    )
    opening = line(
        Span(subject.name, "strong"), f" fits the {model_name(design)} model ", code(subject.analysis.formula)
    )
    return Paragraph(opening + line(" ".join(sentences))), *cautions(subject, prefix=True)


def cautions(subject: Subject, prefix: bool = False) -> Iterator[Paragraph]:
    """Each note once, with the fits it applies to."""
    owners: dict[str, list[Fit]] = {warning: [] for warning in subject.design.profile.warnings}
    for fit in subject.fits:
        for note in fit.notes:
            owners.setdefault(note, []).append(fit)
    for note, fits in owners.items():
        failed = any(fit.status == "not_converged" and fit.notes[0] == note for fit in fits)
        names = listing(fit.label for fit in fits)
        if prefix:
            names = f"{subject.name} ({names})" if names else subject.name
        lead = Span(f"{names}: ", "strong") if names else ""
        yield Paragraph(line(lead, note), "failure" if failed else "warning")


def _selections(subject: Subject, fits: list[Fit]) -> Iterator[str]:
    for fit in (fit for fit in fits if subject.analysis.method(fit.label).selects):
        slopes = [e.estimate for e in fit.estimates if e.role == "coefficient" and e.term != INTERCEPT]
        name = f"The {fit.method}" if fit.label == fit.method else f"The {fit.method} ({fit.label})"
        text = f"{name} keeps {sum(map(bool, slopes)):,} of {counted(len(slopes), 'slope')}"
        if undetermined := slopes.count(None):
            text += f", and leaves {undetermined:,} undetermined"
        yield text + "."
