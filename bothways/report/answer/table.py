"""The main table: the effects asked about, and the model's other plain terms, by every fit."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from bothways.design.coding import INTERCEPT
from bothways.design.design import Design
from bothways.errors import counted, listing
from bothways.report import digits, few_clusters, missing, population, repeated
from bothways.report.answer import ordered, parts, sample, words
from bothways.report.answer.question import Number, Question, averages, by_level, corrected, overall
from bothways.report.instruments.evidence import weak_evidence
from bothways.report.instruments.tables import weak_table
from bothways.report.subject import Key, Subject, quantity
from bothways.report.view import Block, Cell, Row, Table, line
from bothways.results import Estimate, Fit
from bothways.results.explanation import Answer, Comparison

_MOST_LINES = 20
_MOST_COLUMNS = 6
_MOST_OTHER_LEVELS = 6  # of a factor beside the focus; more are taken for fixed effects
_MOST_ON_ONE_LINE = 3  # columns; past that each interval goes below its estimate
_MOST_BY_CATEGORY = 10  # differences in probability; more would crowd out the other terms
_IN_PROBABILITY = "Difference in probability (percentage points)"
_ZERO_PART = "zero~"
CORRECTED = {"dispersion": "overdispersion", "hc3": "unequal variance"}


class Entry(NamedTuple):
    label: str
    number: Callable[[Fit], Number]
    corrected: Callable[[Fit], Number] | None = None


class _Column(NamedTuple):
    fit: Fit
    is_corrected: bool = False

    def number(self, entry: Entry) -> Number | None:
        if not self.is_corrected:
            return entry.number(self.fit)
        return entry.corrected(self.fit) if entry.corrected else None


def blocks(subject: Subject) -> Iterator[Block]:
    if weak := weak_evidence(subject):
        yield weak_table(weak)
        return
    question = Question(subject)
    groups = {heading: entries for heading, entries in _groups(question).items() if entries}
    columns = _columns(question, [entry for entries in groups.values() for entry in entries])
    stacked = len(columns) > _MOST_ON_ONE_LINE
    room = _MOST_LINES // 2 if stacked else _MOST_LINES
    body, shown = [], list[Entry]()
    for heading, entries in groups.items():
        if kept := entries[: max(room - len(shown), 0)]:
            rows = [row for entry in kept for row in _rows(subject, entry, columns, stacked)]
            body.append(((Cell(heading, columns=sum(cell.columns for cell in rows[0]), strong=True),), *rows))
            shown += kept
    if body:
        caption = _caption(question, columns, shown, sum(map(len, groups.values())) - len(shown))
        yield Table(line(caption), _header(subject, columns, stacked), tuple(body), name="estimates")


def effect_entries(question: Question, answer: Answer) -> list[Entry]:
    """The averages, and then the effects by level."""
    comparisons = [*averages(answer), *by_level(answer)]
    return [
        _effect(question.number, own, effect_label(question.subject, answer, own, with_class=True))
        for own in comparisons
    ]


def _difference_entries(question: Question, answer: Answer) -> list[Entry]:
    comparisons = [comparison for comparison in overall(answer) if not question.is_latent(comparison)]
    return [
        _effect(question.difference, own, effect_label(question.subject, answer, own, with_class=False))
        for own in comparisons
    ]


def _typical_entries(question: Question, answer: Answer) -> list[Entry]:
    def typical(fit: Fit, comparison: Comparison) -> Number:
        return question.difference(fit, replace(comparison, difference=comparison.typical_difference))

    return [_effect(typical, own, effect_label(question.subject, answer, own, False)) for own in overall(answer)]


def _effect(scale: Callable[[Fit, Comparison], Number], comparison: Comparison, label: str) -> Entry:
    mended = corrected(comparison)
    return Entry(label, lambda fit: scale(fit, comparison), (lambda fit: scale(fit, mended)) if mended else None)


def effect_label(subject: Subject, answer: Answer, comparison: Comparison, with_class: bool) -> str:
    name, against = subject.label(answer.column), words.against(subject, answer, comparison)
    text = f"{name}: {against}" if comparison.level else f"{name} ({against})"
    if words.is_presence(comparison):
        text = name
    if comparison.within:
        text += f", {words.setting(subject, comparison.within)}"
    elif answer.modifiers or by_level(answer):
        text += ", on average"
    return text + _for_class(subject, comparison.outcome, with_class)


def _for_class(subject: Subject, outcome: str, against_baseline: bool) -> str:
    if not outcome:
        return ""
    text = f", for {words.outcome(subject, outcome)}"
    return f"{text} rather than {subject.design.response.classes[0]}" if against_baseline else text


def scale_name(question: Question, is_ratio: bool) -> str:
    subject = question.subject
    if is_ratio and subject.design.outline.has("thresholds"):
        return f"{words.capitalised(question.ratio_name)} of a higher category"
    if is_ratio:
        return words.capitalised(question.ratio_name)
    if subject.design.has_latent_scale:
        return f"Difference in {sample.mean_response(question)} ({ordered.latent_unit(subject)})"
    if subject.design.is_probability:
        return _IN_PROBABILITY
    unit = f" ({subject.wording.response_unit})" if subject.wording.response_unit else ""
    return f"Difference in {sample.mean_response(question)}{unit}"


def _groups(question: Question) -> dict[str, list[Entry]]:
    """By heading, in the order of their claim to the table's room."""
    effects, design = question.effects, question.subject.design
    has_ratios = bool(effects.answer_ratio)
    within, averaged = "", ""
    if design.has_two_means:
        within, averaged = f", {population.within(question.subject)}", ", averaged over the population"
    is_ordinal = design.outline.has("thresholds")
    is_within = (has_ratios or is_ordinal) and not design.outline.has("two parts")
    heading = scale_name(question, has_ratios) + (within if is_within else averaged)
    groups = {heading: [e for a in question.answers for e in effect_entries(question, a)]}
    groups[f"Hazard ratio{within}, from the time ratio"] = [
        _effect(question.hazard_ratio, own, effect_label(question.subject, answer, own, with_class=False))
        for answer in question.answers
        for own in averages(answer)
        if own.hazard_ratio
    ]
    if (effects.ratio or is_ordinal) and design.has_mean and question.is_focused:
        differences = [entry for answer in question.answers for entry in _difference_entries(question, answer)]
        if not is_ordinal:
            groups[scale_name(question, is_ratio=False) + averaged] = differences
        elif len(differences) <= _MOST_BY_CATEGORY:
            groups[_IN_PROBABILITY + averaged] = differences
    if design.has_two_means and question.is_focused and not (is_ordinal or design.outline.has("censored")):
        heading = f"{scale_name(question, is_ratio=False)}, for a typical {population.group(question.subject)}"
        groups[heading] = [entry for answer in question.answers for entry in _typical_entries(question, answer)]
    if question.is_focused:
        groups |= _part_entries(question)
    plain = _plain_coefficients(question)
    others = "rate ratio of the count part" if design.outline.has("two parts") else question.ratio_name
    if ratios := dict(effects.ratios):
        groups[f"Other terms: {others}{within}"] = [
            _entry(question, key, ("derived", key[1], ratios[key[2]])) for key in plain if key[2] in ratios
        ]
        plain = []
    scale = f" ({design.distribution.link.scale} scale)" if design.distribution.link.scale else ""
    if design.outline.has("two parts"):
        scale = " (count part, log scale)"
    if has_ratios and design.outline.linear:
        scale = " (log scale)"
    groups[f"{'Other coefficients' if question.answers else 'Coefficients'}{scale}{within}"] = [
        _entry(question, key) for key in plain
    ]
    groups["Stated contrasts" + scale] = [
        _entry(question, ("derived", outcome, derived.term))
        for derived in design.derived
        for outcome in design.outcomes
        if derived.kind == "contrast"
    ]
    further = [key for key in question.subject.estimates if _is_variation(design, key)]
    thresholds = [key for key in further if key[2].startswith("threshold[")]
    in_zero_part = [key for key in further if key[2].startswith(_ZERO_PART)]
    groups["Variation"] = [_entry(question, key) for key in further if key not in thresholds + in_zero_part]
    if in_zero_part:
        heading = f"Zero part: {design.distribution.parameters[0].on_link_scale}"
        groups[heading] = [_entry(question, key) for key in in_zero_part]
    groups["Thresholds" + scale] = [_entry(question, key) for key in thresholds]
    return groups


def _part_entries(question: Question) -> dict[str, list[Entry]]:
    groups: dict[str, list[Entry]] = {}
    for answer in question.answers:
        for part, (ratio, comparisons) in parts.of(question, averages(answer)).items():
            groups.setdefault(words.capitalised(f"{part}: {ratio}"), []).extend(
                _effect(question.number, own, effect_label(question.subject, answer, own, with_class=False))
                for own in comparisons
            )
    return groups


def _is_variation(design: Design, key: Key) -> bool:
    role, _, term = key
    if repeated.is_correlation(design, term):
        return False
    return (role == "auxiliary" and term != "sigma2") or (role == "derived" and term.startswith("icc("))


def _plain_coefficients(question: Question) -> list[Key]:
    """Those that mean something on their own: that of log(x), but not that of x beside x^2 or in an interaction."""
    design = question.subject.design
    coding = design.coding
    answered = {answer.column for answer in question.answers if answer.is_coefficient}
    columns = [question.term_columns(term) for term in range(len(coding.terms))]
    uses = Counter(name for own in columns for name in own)
    names = []
    for column in coding.columns[design.printed]:
        if column.parts and column.name not in question.absorbed_interactions:
            variable = coding.variables[column.parts[0][0]]
            own = columns[column.term]
            is_alone = len(column.parts) == 1 and all(uses[name] == 1 for name in own)
            is_nuisance = bool(question.subject.analysis.focus) and len(variable.levels) > _MOST_OTHER_LEVELS
            if not is_alone or is_nuisance or len(variable.centres) > 1 or own & answered:
                continue
        names.append(column.name)
    names.sort(key=lambda name: name == INTERCEPT)
    if len(coding.columns) > 1 and not (design.outline.linear and all(a.is_coefficient for a in question.answers)):
        names = [name for name in names if name != INTERCEPT]
    return [("coefficient", outcome, name) for name in names for outcome in design.outcomes]


def _entry(question: Question, key: Key, ratio: Key | None = None) -> Entry:
    subject = question.subject

    def number(fit: Fit) -> Number:
        row = subject.estimates.get(key, {}).get(fit.label, Estimate(*key))
        if ratio is None:
            return Number(fit, row, row)
        return Number(fit, question.row(fit, *ratio[1:]), row, is_ratio=True)

    return Entry(_term(subject, key), number)


def _term(subject: Subject, key: Key) -> str:
    role, outcome, term = key
    if _is_variation(subject.design, key):
        if term.startswith(_ZERO_PART):
            return subject.wording.term(term).removeprefix("zero: ")
        if "~" in term:  # of a submodel
            return f"Log of {subject.wording.term(term)}"
        return words.variation(subject, term) or quantity(key)
    text = subject.wording.term(term) if role == "coefficient" else term
    coding = subject.design.coding
    if role == "coefficient" and coding.intercept and term != INTERCEPT:
        (index, choice), *others = coding.columns[coding.names.index(term)].parts
        variable = coding.variables[index]
        if choice < len(variable.levels) and not others:
            comparison = Comparison(variable.levels[choice], variable.levels[0])
            text = effect_label(subject, Answer(variable.label), comparison, with_class=False)
    return text + _for_class(subject, outcome, against_baseline=True)


def _columns(question: Question, entries: list[Entry]) -> list[_Column]:
    """Each corrected interval stands beside the fit that it corrects."""
    fits = list(question.subject.fits)
    if len(fits) > _MOST_COLUMNS:
        leaders = question.leaders([own for answer in question.answers for own in averages(answer)])
        kept = list(dict.fromkeys(fit.label for fit in (*leaders, *fits)))[:_MOST_COLUMNS]
        fits = [fit for fit in fits if fit.label in kept]
    columns = []
    for fit in fits:
        columns.append(_Column(fit))
        if any(entry.corrected and entry.corrected(fit).has_interval for entry in entries):
            columns.append(_Column(fit, is_corrected=True))
    return columns


def _header(subject: Subject, columns: list[_Column], stacked: bool) -> tuple[Row, ...]:
    names, kinds = [Cell()], [Cell("Term")]
    for column in columns:
        fit = column.fit
        tested = fit.interval == "confidence"
        name = "Corrected" if column.is_corrected else words.fit_heading(subject, fit)
        names.append(Cell(name, "center", colour=subject.colours[fit.label], columns=1 + tested))
        kind = fit.interval if stacked else f"{fit.interval} interval"
        kinds.append(Cell(kind if fit.interval else "no interval", "center" if stacked else "right", muted=True))
        if tested:
            kinds.append(Cell("p", "right", muted=True))
    return tuple(names), tuple(kinds)


def _rows(subject: Subject, entry: Entry, columns: list[_Column], stacked: bool) -> list[Row]:
    first, second = [Cell(entry.label, rows=1 + stacked, indent=True)], []
    for column in columns:
        number = column.number(entry)
        estimate, ends, p_value = "", "", ""
        if number is not None and _applies(subject, number):
            estimate = number.text.estimate
            p_value = digits.p_value(number.tested.p_value, 1 - subject.level)
            if number.has_interval:
                ends = f"({number.text.lower} to {number.text.upper})"
        first.append(Cell(estimate, "center") if stacked else Cell(f"{estimate} {ends}".strip(), "right"))
        second.append(Cell(ends, "center", muted=True))
        if column.fit.interval == "confidence":
            first.append(Cell(p_value, "right"))
            second.append(Cell())
    return [tuple(first), tuple(second)] if stacked else [tuple(first)]


def _applies(subject: Subject, number: Number) -> bool:
    """A parameter that only other methods have is left blank."""
    return number.row.role != "auxiliary" or number.fit.label in subject.estimates[number.row.key]


def _widened(subject: Subject, columns: list[_Column], shown: list[Entry]) -> str:
    labels = []
    for entry in shown:
        numbers = (entry.number(column.fit) for column in columns)
        if any(few_clusters.is_widened(subject, number.fit, number.tested) for number in numbers):
            labels.append(entry.label)
    if not labels:
        return ""
    names = listing(dict.fromkeys(labels), most=_MOST_LINES)
    return f" Clustered confidence intervals and p-values are widened where few clusters carry the estimate: {names}."


def _caption(question: Question, columns: list[_Column], shown: list[Entry], cut: int) -> str:
    subject = question.subject
    text = f"Estimates with {subject.percent} intervals, none adjusted for multiplicity.{population.medians(subject)}"
    text += missing.pooled(subject) + _widened(subject, columns, shown)
    if any(column.is_corrected for column in columns):
        fault = CORRECTED[question.effects.correction]
        text += f" The corrected column is the fit to its left, allowing for {fault}."
    numbers = (number for column in columns for entry in shown if (number := column.number(entry)))
    if any(number.row.estimate is None and _applies(subject, number) for number in numbers):
        text += " A dash marks a number that does not exist."
    further = ["every coefficient"]
    if cut:
        further.append(f"the {counted(cut, 'row')} left out here")
    if len({column.fit.label for column in columns}) < len(subject.fits):
        further.append("the other fits")
    return f"{text} The appendix has {listing(further)}."
