"""What the report says of a sample survey: its design, what is weighted, and the design effects."""

from collections.abc import Iterator

from bothways.design.profile import SurveyProfile
from bothways.errors import counted, listing
from bothways.report import digits, tables
from bothways.report.references import cite
from bothways.report.subject import Subject, quantity
from bothways.report.view import Block, Cell, Heading, Paragraph, line
from bothways.results import Estimate, Fit

CHECKS = "Checks that need a simple random sample, such as residual plots, were not made."
ERRORS = (
    " Standard errors follow the survey's design, and every interval and test is by t or F on the design's degrees "
    "of freedom, less those of the slopes."
)
_MOST_ROWS = 60
_MOST_SHARES = 6


def is_weighted(subject: Subject) -> bool:
    return subject.design.weighting == "sampling"


def _profile(subject: Subject) -> SurveyProfile:
    assert subject.design.profile.survey is not None
    return subject.design.profile.survey


def layout(subject: Subject) -> str:
    """Such as "31 clusters in 15 strata". Empty if there are neither."""
    survey, profile = subject.analysis.survey, _profile(subject)
    parts = []
    if survey and survey.cluster:
        parts.append(counted(profile.clusters, "cluster"))
    if survey and survey.strata:
        parts.append("1 stratum" if profile.strata == 1 else f"{profile.strata:,} strata")
    return " in ".join(parts)


def shares(subject: Subject) -> str:
    """Follows the counts of the outcomes."""
    if not is_weighted(subject) or not 0 < len(found := _profile(subject).outcome_shares) <= _MOST_SHARES:
        return ""
    percentages = listing((f"{digits.number(100 * share, -1 if share > 0.001 else -3)}%" for share in found), most=None)
    return f"With the survey's weights, that is {percentages}."


def in_brief(subject: Subject) -> str:
    """For the first page."""
    allowed = [*(["the weights"] if is_weighted(subject) else []), *filter(None, [layout(subject)])]
    text = "The rows are a survey's sample, with equal weights"
    if is_weighted(subject):
        text = "Estimates are weighted to represent the survey's population, and counts are not"
    text += f". The intervals allow for {' and for '.join(allowed) or 'unequal variance'}"
    if subject.analysis.survey is None or subject.analysis.survey.cluster is None:
        text += f", and take {subject.analysis.observations} to have been sampled one by one"
    text += "."
    fit = _design_based(subject)
    effects = [effect for _, effect in _design_effects(fit)] if fit else []
    if effects:
        ends = dict.fromkeys(digits.number(end, -1) for end in (min(effects), max(effects)))
        text += f" The design effect, or variance relative to a simple random sample, is {' to '.join(ends)}"
        text += " for the coefficients." if len(effects) > 1 else "."
    return text


def methods(subject: Subject) -> Iterator[str]:
    survey, profile = subject.analysis.survey, _profile(subject)
    if survey and (found := layout(subject)):
        roles = (("clusters", survey.cluster), ("strata", survey.strata))
        columns = listing(f"{role} from {name}" for role, name in roles if name)
        yield f"The rows used came from {found} ({columns})."
    if any(options.se == "survey" for options in subject.analysis.fits.values()):
        units = "clusters" if survey and survey.cluster else "observations"
        yield (
            f"Standard errors were design-based, by Taylor linearisation {cite('binder')}, taking the {units} as "
            f"drawn with replacement. The design had {counted(profile.clusters - profile.strata, 'degree')} of freedom."
        )
    if any(count for reason, count in subject.design.profile.left_out.items() if reason != "skipped"):
        yield "Rows that were left out remained part of the design for the variances."
    if is_weighted(subject):
        yield "Means, percentages and averages of effects were weighted, and counts were not."


def blocks(subject: Subject) -> Iterator[Block]:
    if not subject.design.outline.survey:
        return
    profile = _profile(subject)
    df = counted(profile.clusters - profile.strata, "degree")
    text = f"The design has {df} of freedom."
    if found := layout(subject):
        text = f"The rows used come from {found}, which gives the design {df} of freedom."
    if profile.empty_clusters:
        units = "cluster" if subject.analysis.survey and subject.analysis.survey.cluster else "row"
        text += f" The variances also count {counted(profile.empty_clusters, units)} that the analysis leaves out."
    if is_weighted(subject):
        text += (
            f" The greatest weight is {digits.number(profile.weight_ratio, -1)} times the least. Unequal weights alone "
            f"would multiply a mean's variance by {digits.number(profile.weighting_effect, -2)} (Kish's formula)."
        )
    yield Heading("Survey design")
    yield Paragraph(line(text))
    fit = _design_based(subject)
    effects = list(_design_effects(fit)) if fit else []
    if effects:
        caption = (
            "Design effects: each coefficient's variance over that from a simple random sample of as many "
            "observations. The effective size is that of the simple random sample which would be as precise."
        )
        if len(effects) > _MOST_ROWS:
            caption += f" The first {_MOST_ROWS} are shown."
        rows = [
            (
                Cell(quantity(estimate.key)),
                tables.numeric(digits.number(effect, -2)),
                tables.numeric(f"{subject.design.n / effect:,.0f}"),
            )
            for estimate, effect in effects[:_MOST_ROWS]
        ]
        header = tables.headings("Term", "Design effect", "Effective size")
        yield tables.table(line(caption), header, [rows], name="design-effects")


def _design_based(subject: Subject) -> Fit | None:
    return next((fit for fit in subject.fits if subject.analysis.fits[fit.label].se == "survey"), None)


def _design_effects(fit: Fit) -> Iterator[tuple[Estimate, float]]:
    for estimate in fit.estimates:
        if estimate.role == "coefficient" and (effect := fit.statistics.get(f"design_effect({estimate.label})")):
            yield estimate, effect
