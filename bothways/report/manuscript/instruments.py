"""What instruments add to a table for a journal. A weakly instrumented coefficient gets its Anderson-Rubin set."""

from collections.abc import Iterator

from bothways.errors import listing
from bothways.report import digits
from bothways.report.instruments.evidence import TESTS, evidence, f_text, number_text, weak_evidence
from bothways.report.instruments.sentences import instrument_names
from bothways.report.manuscript import values
from bothways.report.subject import Subject
from bothways.results import Fit

_IS_SET = "¶"


def weak_cell(subject: Subject, fit: Fit, term: str, is_stacked: bool) -> str:
    """Empty where the usual text holds. No other fit's interval may stand in for the set."""
    found = weak_evidence(subject)
    own = next((own for own in found.record.endogenous if own.term == term), None) if found else None
    if found is None or own is None or fit.status != "ok":
        return ""
    value = subject.estimates["coefficient", "", term][fit.label].estimate
    estimate = number_text(value)
    text = found.set_text(own) if fit is found.fit else "no valid interval"
    return f"{estimate}{_IS_SET}{values.BELOW}[{text}]" if is_stacked else f"{estimate} [{text}]{_IS_SET}"


def foot(subject: Subject, fit: Fit | None) -> dict[str, str]:
    """By the row's label."""
    found = evidence(subject, fit) if fit else None
    if found is None:
        return {}
    texts = {}
    for own in found.record.endogenous:
        name, value = found.strength(own)
        label = "First-stage F" if name == "first_stage_f" else f"Conditional F, {found.name(own)}"
        texts[label] = f_text(value)
        if effective := found.fit.statistics.get(own.statistic("effective_f")):
            texts["Effective F"] = f_text(effective)
    if test := found.record.overidentification:
        texts[f"{TESTS[test]}, p"] = digits.p_value(found.overidentification_p_value, 1 - subject.level)
    return texts


def notes(subject: Subject) -> Iterator[str]:
    found = evidence(subject)
    if found is None:
        return
    endogenous = listing(map(found.name, found.record.endogenous))
    text = f"{subject.heading}: we instrument {endogenous} by {listing(instrument_names(subject))}; F is robust."
    if found.record.weak:
        text += (
            f" {_IS_SET} The instruments are weak, so square brackets hold the {subject.percent} Anderson-Rubin set. "
            "No other interval or standard error of this analysis can be relied on."
        )
    yield text
