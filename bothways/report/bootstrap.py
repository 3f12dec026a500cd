"""What the Bayesian bootstrap is, and how it compares with the frequentist fit, in words."""

from collections.abc import Iterator

from bothways.errors import counted
from bothways.report import assumptions
from bothways.report.answer import words
from bothways.report.references import cite
from bothways.report.subject import Subject
from bothways.report.view import Block, Paragraph, line
from bothways.results import Estimate, Fit

_NOTICEABLE_DF, _NOTICEABLE_STRETCH = 30, 1.05
_SOLVING = {
    "exact": "Each draw is an exact solution.",
    "one step": "Each draw is one Newton step from the estimate, which matched exact solutions under trial weights.",
    "effects held": "The absorbed effects are taken out once, which matched exact solutions under trial weights.",
    "linear": "Each draw is linear in its weights, which matched exact solutions under trial weights.",
    "normal": "With so many weights the posterior is normal to well within Monte Carlo error, and was drawn as such.",
}


def _weighted(subject: Subject, fit: Fit) -> str:
    assumed = assumptions.of(subject, fit)
    if assumed.survey:
        survey = subject.analysis.survey
        units = "the survey's clusters" if survey and survey.cluster else "the rows"
        return f"{units} within strata" if survey and survey.strata else units
    if assumed.clusters:
        return "the clusters by " + " and by ".join(words.label(subject, name) for name in assumed.clusters)
    return "the rows"


def in_brief(subject: Subject) -> Iterator[str]:
    """For the first page."""
    fits = [fit for fit in subject.fits if fit.bootstrap]
    if fits:
        weighted = " or on ".join(dict.fromkeys(_weighted(subject, fit) for fit in fits))
        yield f"The Bayesian bootstrap refits the model under random weights on {weighted}; it needs no prior."
    records = [fit.bootstrap for fit in fits if fit.bootstrap]
    if any(own.least_df < _NOTICEABLE_DF or own.most_stretch > _NOTICEABLE_STRETCH for own in records):
        yield "Its intervals are widened, as a small sample would make them too narrow."


def account(subject: Subject, fit: Fit) -> str:
    """Follows the method's summary."""
    if (record := fit.bootstrap) is None:
        return ""
    counts = " and ".join(f"{count:,}" for count in record.clusters)
    sentences = [f"It has {record.draws:,} independent draws of weights on {_weighted(subject, fit)} ({counts})."]
    if subject.design.weighting == "sampling":
        sentences.append("They multiply the sampling weights.")
    sentences += [
        _SOLVING[record.solving],
        "Plain weights give too narrow an interval in a small sample, so the draws are spread out by a factor of at "
        f"most {record.most_stretch:.2f}, and given the tails of a t on at least "
        f"{counted(round(record.least_df), 'degree')} of freedom.",
    ]
    if record.medians:
        sentences.append(
            f"Its estimates are medians, {_why_medians(subject)}; each SD is half the central 68% interval."
        )
    elif not subject.design.outline.least_squares and len(subject.parameters) > len(subject.coefficients):
        sentences.append("For the family's own parameters it gives medians.")
    sentences.append(
        "It describes the mean alone, so it predicts no new observation, and has no leave-one-out estimate, marginal "
        "likelihood or sensitivity to a prior."
    )
    return " " + " ".join(sentences)


def _why_medians(subject: Subject) -> str:
    if subject.design.outline.instrumented:
        return "as two-stage least squares need have no mean"
    return "as such tails make a mean unsteady"


def in_paper(subject: Subject, fit: Fit) -> Iterator[str]:
    """Each completes "with ..."."""
    draws = f"{fit.bootstrap.draws:,} draws of " if fit.bootstrap else ""
    weights = f"{draws}Dirichlet weights on {_weighted(subject, fit)}"
    if len(assumptions.of(subject, fit).clusters) > 1:
        weights += f", multiplied together {cite('crossed_weights')}"
    if subject.design.weighting == "sampling":
        weights += ", times the sampling weights"
    yield weights
    yield "a small-sample widening by leverage and t tails"
    if fit.bootstrap and fit.bootstrap.medians:
        yield "medians as its estimates"


def agreement(subject: Subject) -> Iterator[Block]:
    """With each frequentist fit. No prior or likelihood lies between them, so a gap has no parts to split it into."""
    for fit in (fit for fit in subject.fits if fit.bootstrap):
        for reference in (own for own in subject.fits if own.interval == "confidence" and own.status == "ok"):
            if text := _gaps(subject, reference, fit):
                yield Paragraph(line(subject.tag(reference), " and ", subject.tag(fit), text))


def _width(e: Estimate) -> float:
    return 0.0 if e.lower is None or e.upper is None else e.upper - e.lower


def _gaps(subject: Subject, reference: Fit, fit: Fit) -> str:
    shifts, ratios = [], []
    for key in subject.coefficients:
        one, two = subject.estimates[key][reference.label], subject.estimates[key][fit.label]
        if one.sd and _width(one) and _width(two):
            shifts.append(abs((two.estimate or 0) - (one.estimate or 0)) / one.sd)
            ratios.append(_width(two) / _width(one))
    if not shifts:
        return ""
    span = " to ".join(dict.fromkeys(f"{ratio:.1f}" for ratio in (min(ratios), max(ratios))))
    premise = " assume the same."
    if assumptions.of(subject, reference) != assumptions.of(subject, fit):
        both = (f"{own.label} assumes {assumptions.in_words(subject, own)}" for own in (reference, fit))
        premise = f" need not agree: {'; '.join(both)}."
    return (
        f"{premise} Their coefficients lie within {max(*shifts, 0.1):.1f} standard errors of each other, and the "
        f"bootstrap's intervals are {span} times as wide."
    )
