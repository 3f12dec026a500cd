"""Who was studied, and what the model takes to be independent."""

from operator import itemgetter

from bothways.config.options import Cluster
from bothways.errors import counted, listing
from bothways.formula.terms import has_lags
from bothways.report import missing, panel, repeated, survey
from bothways.report.answer import ordered, words
from bothways.report.answer.question import Question
from bothways.report.labels import singular
from bothways.report.subject import Subject
from bothways.report.survival import words as survival

_MOST_ARMS = 3


def size(subject: Subject) -> str:
    """Rows, units and events."""
    design = subject.design
    text = f"The analysis covers {design.n:,.0f} {subject.analysis.observations}"
    text += _arms(subject)
    if design.response.trials:
        text += f" with {counted(design.profile.trials, 'trial')} in all"
    absorbed = {effects.name for effects in panel.sets(subject)}
    if found := {name: count for name, count in units(subject).items() if name not in absorbed}:
        groups = (
            f"{words.grouping(subject, name)} ({count:,} in all)"
            for name, count in sorted(found.items(), key=itemgetter(1))
        )
        text += f", grouped by {listing(groups)}"
    left_out = design.profile.left_out
    reasons = {
        "outside the chosen subset": left_out.get("subset", 0),
        "with missing values": left_out.get("missing", 0) + left_out.get("no_level", 0),
    }
    if dropped := [f"{counted(count, 'row')} {reason}" for reason, count in reasons.items() if count]:
        text += f", and leaves out {listing(dropped)}"
    sentences = [f"{text}.", _outcomes(subject), survey.shares(subject)]
    if design.outline.has("thresholds") and design.coding.terms:
        sentences.append(ordered.meaning(subject))
    return " ".join(filter(None, sentences))


def _arms(subject: Subject) -> str:
    """How many are at each level of the focus, if it has few."""
    focus = subject.analysis.focus[:1]
    column = next((own for own in subject.design.profile.columns if own.name in focus), None)
    if column is None or not 1 < len(column.levels) <= _MOST_ARMS:
        return ""
    counts = {level.lower(): count for level, count in column.levels}
    for present, absent in words.PRESENT_ABSENT:
        if counts.keys() == {present, absent}:
            return f" ({counts[present]:,.0f} with {words.label(subject, column.name)})"
    levels = (f"{words.value(subject, column.name, level)}: {count:,.0f}" for level, count in column.levels)
    unknown = subject.design.n - sum(count for _, count in column.levels)
    rest = f"; missing: {unknown:,.0f}" if subject.analysis.impute and unknown else ""
    return f" ({'; '.join(levels)}{rest})"


def units(subject: Subject) -> dict[str, int]:
    """How many there are of each grouping, cluster and series."""
    found = {grouping.name: len(grouping.levels) for grouping in subject.design.groupings}
    identifiers = [*subject.analysis.cluster_columns, subject.analysis.series_by]
    for column in subject.design.profile.columns:
        if column.name in identifiers and (count := column.groups or len(column.levels)):
            found.setdefault(column.name, count)
    if subject.analysis.series_by and subject.design.short_series:
        found[subject.analysis.series_by] = subject.design.short_series
    return found


def _outcomes(subject: Subject) -> str:
    design = subject.design
    if design.profile.follow_up:
        return survival.events(subject)
    counts = design.profile.outcomes
    if not counts:
        return ""
    if design.outline.has("thresholds"):
        return ordered.counts(subject)
    if design.response.classes:
        shares = (f"{name} in {count:,.0f}" for name, count in zip(design.response.classes, counts, strict=True))
        return f"The outcome was {listing(shares, most=6)}."
    if design.response.trials:
        return f"The trials gave {counted(counts[0], 'event')}."
    imputed = missing.imputed_responses(subject)
    observed = design.n - imputed
    among = f"{observed:,.0f} in which it was observed" if imputed else f"{observed:,.0f}"
    share = counts[0] / observed
    percent = f" ({share:.0%})" if 0.01 <= share <= 0.99 and not survey.is_weighted(subject) else ""
    return f"The outcome, {event(subject)}, occurred in {counts[0]:,.0f} of the {among}{percent}."


def event(subject: Subject) -> str:
    response = subject.design.response
    if response.trials:
        return words.response(subject) if subject.wording.response != response.label else "an event"
    if response.event is None or response.event.lower() in ("1", "yes", "true"):
        return words.response(subject)
    return f"{words.response(subject)} “{response.event}”"


def fitted(subject: Subject) -> str:
    """What a fitted value is."""
    if subject.design.is_probability:
        return f"the probability of {event(subject)}"
    return f"mean {words.response(subject)}"


def mean_response(question: Question) -> str:
    """What a difference is a difference in."""
    subject = question.subject
    if exposure := question.effects.exposure:
        unit = singular(subject.unit(exposure)) or "unit"
        return f"{words.response(subject)} per {unit} of {words.label(subject, exposure)}"
    if subject.design.has_latent_scale:
        return f"latent {words.response(subject)}"
    return fitted(subject)


def independence(subject: Subject) -> str:
    design = subject.design
    rows = "trials" if design.response.trials else subject.analysis.observations
    if design.outline.survey:
        return survey.in_brief(subject)
    if design.groupings:
        shared = " or ".join(words.grouping(subject, grouping.name) for grouping in design.groupings)
        return f"The model allows for the likeness of {rows} from the same {shared}, and takes all else as independent."
    if design.outline.correlated:
        return repeated.assumptions(subject)
    text = f"The model treats {rows} as independent"
    if design.absorbed:
        text += " apart from their fixed effects"
    if has_lags(subject.analysis.formula):
        text += ", given the earlier values that it uses"
    clusters = subject.analysis.clusters
    if clusters:
        shared = " or ".join(words.label(subject, name) for name in sorted(clusters))
        if all(isinstance(fit.se, Cluster) for fit in subject.analysis.fits.values()):
            return f"The intervals allow for the likeness of {rows} from the same {shared}, and for unequal variance."
        return f"{text}; only the clustered fits allow for the likeness of those from the same {shared}."
    if unit := subject.analysis.series_by:
        return f"{text}, even those from the same {words.label(subject, unit)}."
    return text + "."
