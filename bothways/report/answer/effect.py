"""The sentences that give one predictor's effect. Each speaks only for a fit that has the number in question."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from bothways.errors import listing
from bothways.report import assumptions, digits, panel, population
from bothways.report.answer import agreement, omnibus, ordered, parts, sample, words
from bothways.report.answer.question import Number, Question, at_last_visit, averages, by_level, corrected, overall
from bothways.report.subject import side
from bothways.results import Fit
from bothways.results.explanation import Answer, Comparison

MOST_QUOTED = 4
"""Comparisons in one sentence."""
_CORRECTIONS = {
    "dispersion": ("The data vary more than the model allows, so {} too narrow", "Allowing for that"),
    "hc3": ("The residuals' spread is unequal, so {} open to doubt", "With robust errors"),
}


def sentences(question: Question, answer: Answer) -> Iterator[str]:
    subject = question.subject
    every = at_last_visit(subject, answer) or averages(answer)
    quoted = every[:MOST_QUOTED]
    leaders = question.leaders(quoted)
    if not leaders:
        yield f"No fit gives an estimate of the average effect of {words.label(subject, answer.column)}."
        yield from _levels(question, answer)
        return
    first, *second = leaders
    lead = _lead(question, answer, first)
    yield words.capitalised(lead + _finding(question, answer, first, quoted)) + "."
    if len(every) > len(quoted):
        yield f"These are the first {len(quoted)} of {len(every):,} comparisons."
    yield from _lacking(question, answer, first, quoted)
    if len(every) > 1 and not subject.design.outline.has("two parts"):  # whose test is not of the overall mean
        yield from omnibus.overall(question, answer, first)
    if second and (blind_spot := _blind_spot(question, first, second[0], quoted)):
        yield _posterior(question, answer, first, second[0], quoted, directed=False)
        yield blind_spot
    elif second:
        is_sure = question.is_focused or not question.needs_correction(first)  # a focus has room for the caveat
        yield _posterior(question, answer, first, second[0], quoted, directed=is_sure)
    elif len(quoted) == 1 and (direction := _direction(question, first, quoted[0])):
        yield f"There is {direction}."
    yield from agreement.sentences(question, answer, leaders, quoted)
    yield from _corrected(question, answer, quoted)
    if question.is_focused:
        yield from _absolute(question, answer, first)
        yield from _typical(question, answer, first)
    if question.is_focused and len(every) == 1 and not by_level(answer):
        yield from _doubt(question, answer, every[0])
    if question.is_focused:
        yield from parts.sentences(question, answer.column, quoted, first)
    yield from _levels(question, answer)
    yield from omnibus.beyond_levels(question, answer, first)


def in_brief(question: Question, answer: Answer) -> str:
    """One sentence without its full stop, with the interval that is most to be trusted."""
    subject = question.subject
    final = at_last_visit(subject, answer)
    every = final or averages(answer)
    quoted = every[:3]
    leaders = question.leaders(quoted)
    if not leaders:
        return f"No fit gives an estimate of the average effect of {words.label(subject, answer.column)}"
    fit, quoted, note = _most_trusted(question, leaders[0], quoted)
    lead = "after adjustment, " if set(answer.adjusted_for) - set(answer.modifiers) else ""
    if final:
        lead += f"{words.setting(subject, final[0].within)}, "
    elif answer.modifiers or by_level(answer):
        lead = "after adjustment and on average, " if lead else "on average, "
    if within := panel.within(subject):
        lead = f"{within}, {lead}"
    text = words.capitalised(lead + _finding(question, answer, fit, quoted, note, tested=False))
    return text + (f", among {len(every):,} comparisons" if len(every) > len(quoted) else "")


def _lead(question: Question, answer: Answer, fit: Fit) -> str:
    subject, clauses = question.subject, []
    if answer.adjusted_for and question.is_focused:
        others = [name for name in answer.adjusted_for if name not in (*answer.modifiers, *question.effects.absorbed)]
        if others:
            clauses.append(f"adjusted for {listing((words.label(subject, name) for name in others), most=8)}")
    if final := at_last_visit(subject, answer):
        clauses.insert(0, f"{words.setting(subject, final[0].within)}, the last visit")
        if others := [name for name in answer.modifiers if name != subject.analysis.time_column]:
            clauses.append(f"averaged over {listing((words.label(subject, name) for name in others), most=4)}")
    elif answer.modifiers:
        clauses.append(f"averaged over {listing((words.label(subject, name) for name in answer.modifiers), most=4)}")
    elif answer.kind == "quartiles":
        clauses.append("between the quartiles")
    elif by_level(answer):
        clauses.append("averaged over the observations")
    if within := panel.within(subject):
        clauses.insert(0, within)
    lead = ", and ".join(clauses) + ", " if clauses else ""
    rivals = [other for other in subject.fits if other.interval == "confidence" and other is not fit]
    if fit.interval != "confidence" or rivals:
        return f"by {words.fit_name(subject, fit)}, {lead}"
    return lead


def _finding(
    question: Question, answer: Answer, fit: Fit, comparisons: Sequence[Comparison], note: str = "", tested: bool = True
) -> str:
    subject = question.subject
    given = [(comparison, number) for comparison in comparisons if (number := question.number(fit, comparison)).exists]
    predicates = []
    for index, (comparison, number) in enumerate(given):
        details = [interval(question, number, named=index == 0, note=note)]
        if tested and number.tested.p_value is not None:
            details.append(words.p_equals(subject, number.tested.p_value))
        if tested and fit.interval == "credible" and len(comparisons) > 1:
            details.append(_direction(question, fit, comparison, briefly=True))
        if number.is_ratio:
            predicate = f"{_size(number)} {_of_ratio(question, answer, comparison)}".rstrip()
        else:
            where = words.than(subject, answer, comparison)
            if index:  # the first has named the baseline
                where = words.at_level(subject, answer.column, comparison.level)
            predicate = f"{_change(question, number)} {where}"
            if number.has_interval and (number.row.estimate or 0) < 0:  # the interval keeps its signs
                details.insert(0, f"difference {number.text.estimate}")
        predicates.append(f"{predicate} ({'; '.join(filter(None, details))})")
    if given[0][1].is_ratio:
        where = f", {population.within(subject)}," if subject.design.has_two_means else ""
        if subject.design.outline.has("two parts"):  # whose ratios are of the population's means
            where = ", zeros included,"
        measure = question.ratio_name
        if question.is_latent(given[0][0]):
            measure += " of a higher category"
        return f"the {measure} for {words.label(subject, answer.column)}{where} was {listing(predicates)}"
    if subject.design.has_two_means and not question.is_latent(given[0][0]):
        return f"{sample.mean_response(question)} in the population was {listing(predicates)}"
    if subject.design.has_two_means:
        return f"{sample.mean_response(question)}, {population.within(subject)}, was {listing(predicates)}"
    return f"{sample.mean_response(question)} was {listing(predicates)}"


def _size(number: Number) -> str:
    """A posterior with heavy tails has an interval and no mean."""
    text = number.text
    return f"between {text.lower} and {text.upper}" if number.row.estimate is None else text.estimate


def _with_unit(question: Question, text: str) -> str:
    subject = question.subject
    unit = "percentage points" if subject.design.is_probability else subject.wording.response_unit
    if subject.design.has_latent_scale:
        unit = ordered.latent_unit(subject)
    return f"{text} {unit}".rstrip()


def _change(question: Question, number: Number) -> str:
    estimate = number.row.estimate
    if not estimate:
        return f"different by {_with_unit(question, _size(number))}"
    size = _with_unit(question, number.text.estimate.removeprefix("−"))
    return f"{'higher' if estimate > 0 else 'lower'} by {size}"


def _of_ratio(question: Question, answer: Answer, comparison: Comparison) -> str:
    subject = question.subject
    text = words.against(subject, answer, comparison)
    if comparison.level:
        text = "" if words.is_presence(comparison) else f"for {text}"
    if comparison.outcome:
        outcomes = f"{words.outcome(subject, comparison.outcome)} rather than {subject.design.response.classes[0]}"
        text += f" in the odds of {outcomes}"
    return text.strip()


def interval(question: Question, number: Number, named: bool, note: str = "") -> str:
    if not number.has_interval:
        return "with no interval"
    kind = f"{note}{question.subject.percent} {number.fit.interval} interval"
    if number.row.estimate is None:
        return kind
    ends = f"{number.text.lower} to {number.text.upper}"
    return f"{kind} {ends}" if named else ends


def _which(question: Question, answer: Answer, comparison: Comparison) -> str:
    """What tells a comparison from the answer's other averages."""
    parts = []
    if len({own.level for own in answer.comparisons}) > 1:
        parts.append(words.at_level(question.subject, answer.column, comparison.level))
    if comparison.outcome:
        parts.append(f"for {words.outcome(question.subject, comparison.outcome)}")
    return f" {' and '.join(parts)}" if parts else ""


def _lacking(question: Question, answer: Answer, fit: Fit, comparisons: list[Comparison]) -> Iterator[str]:
    for comparison in comparisons:
        if not question.number(fit, comparison).exists:
            yield f"That fit gives no estimate{_which(question, answer, comparison)}."


def _direction(question: Question, fit: Fit, comparison: Comparison, briefly: bool = False) -> str:
    above = fit.statistics.get(comparison.direction)
    if above is None:
        return ""
    chance = words.chance(max(above, 1 - above), question.subject.level)
    where = f"{'above' if above >= 0.5 else 'below'} {question.number(fit, comparison).null}"
    return f"{where} with probability {chance}" if briefly else f"a probability of {chance} that it is {where}"


def _blind_spot(question: Question, first: Fit, posterior: Fit, comparisons: list[Comparison]) -> str:
    """What the posterior assumes, if the first fit's errors were chosen to do without it."""
    subject = question.subject
    own, other = assumptions.of(subject, first), assumptions.of(subject, posterior)
    if ignored := [name for name in own.clusters if name not in other.clusters]:
        cluster = " or ".join(words.label(subject, name) for name in ignored)
        fault = f"treats {subject.analysis.observations} from the same {cluster} as independent"
    elif (
        other.trusts_variance
        and not own.trusts_variance
        and not agreement.agree(question, first, posterior, comparisons)
    ):
        fault = "trusts the model's variance"
    else:
        return ""
    if len(comparisons) == 1:
        return f"But it {fault}, so its interval should not be relied on."
    return f"But it {fault}, so its intervals should not be relied on."


def _posterior(
    question: Question, answer: Answer, first: Fit, fit: Fit, comparisons: list[Comparison], directed: bool
) -> str:
    """If `directed`, with the probability of each direction."""
    given = [comparison for comparison in comparisons if question.number(fit, comparison).has_interval]
    name = words.capitalised(words.fit_name(question.subject, fit))
    verb = agreement.verb(question, first, fit, comparisons)
    if len(comparisons) == 1:
        number = question.number(fit, given[0])
        text = f"{name} {verb} {_size(number)} ({interval(question, number, named=True)})"
        direction = _direction(question, fit, given[0]) if directed else ""
        return f"{text}, with {direction}." if direction else f"{text}."
    directions = [_direction(question, fit, comparison, briefly=True) if directed else "" for comparison in given]
    shared = directions[0] if len(given) > 1 and len(set(directions)) == 1 else ""
    clauses = []
    for index, (comparison, direction) in enumerate(zip(given, directions, strict=True)):
        number = question.number(fit, comparison)
        details = interval(question, number, named=index == 0), "" if shared else direction
        clauses.append(f"{_size(number)}{_which(question, answer, comparison)} ({'; '.join(filter(None, details))})")
    text = f"{name} {verb} {listing(clauses)}"
    return f"{text}; each is {shared}." if shared else f"{text}."


def _corrected(question: Question, answer: Answer, comparisons: list[Comparison]) -> Iterator[str]:
    subject = question.subject
    leaders = question.leaders(comparisons)
    fit, mended, note = _most_trusted(question, leaders[0], comparisons)
    if not note:
        return
    clauses = []
    for comparison in mended:
        number = question.number(fit, comparison)
        if number.has_interval:
            p_value = number.tested.p_value
            test = "" if p_value is None else f" ({words.p_equals(subject, p_value)})"
            clauses.append(f"{number.text.lower} to {number.text.upper}{_which(question, answer, comparison)}{test}")
    fault, remedy = _CORRECTIONS[question.effects.correction]
    if question.is_focused:
        text = fault.format("this interval is" if len(leaders) * len(comparisons) == 1 else "these intervals are")
        if any(_direction(question, leader, comparison) for leader in leaders for comparison in comparisons):
            text += ", and the posterior probability may overstate the evidence"
        yield text + "."
    else:
        remedy = "Corrected"
    yield f"{remedy}, the {subject.percent} confidence interval is {listing(clauses)}."


def _doubt(question: Question, answer: Answer, comparison: Comparison) -> Iterator[str]:
    """So that "higher by" is not read as settled."""
    numbers = [question.number(fit, comparison) for fit in question.leaders([comparison])]
    if all(number.has_interval and not side(number.tested) for number in numbers):
        where = f" for a typical {population.group(question.subject)}" if _varying_by(question, answer) else ""
        yield f"The data are also compatible with no association{where}."


def _varying_by(question: Question, answer: Answer) -> str:
    """Where groups have their own slopes, the population's mean can change though the typical ratio is 1."""
    design = question.subject.design
    if not design.has_two_means or design.outline.has("two parts"):  # whose ratios are the population's
        return ""
    return population.groups_with_slope(question.subject, answer.column)


def _most_trusted(question: Question, fit: Fit, comparisons: list[Comparison]) -> tuple[Fit, list[Comparison], str]:
    """The corrected rows where there are any, with their fit and the word that marks them."""
    mended = [own for comparison in comparisons if (own := corrected(comparison))]
    source = question.leader("confidence", mended) or question.leader("credible", mended)
    if source is None or not question.needs_correction(fit):
        return fit, comparisons, ""
    return source, mended, "corrected "


def _absolute(question: Question, answer: Answer, fit: Fit) -> Iterator[str]:
    """What a ratio comes to in the response's own terms."""
    subject = question.subject
    comparisons = averages(answer)
    if subject.design.outline.has("thresholds"):
        yield from _end_categories(question, answer, fit)
        return
    if not subject.design.has_mean:
        yield from _hazard_ratios(question, answer, fit, comparisons[:MOST_QUOTED])
        return
    if not comparisons[0].ratio or len(comparisons) > MOST_QUOTED or subject.design.response.classes:
        return
    if question.is_geometric:
        yield from _percent_change(question, answer, fit, comparisons)
        return
    fit, comparisons, note = _most_trusted(question, fit, comparisons)
    clauses: list[str] = []
    for comparison in comparisons:
        number = question.difference(fit, comparison)
        if number.row.estimate is None:
            continue
        details = interval(question, number, named=not clauses, note=note)
        which = _which(question, answer, comparison)
        if not comparison.level:
            which = f" {words.than(subject, answer, comparison)}"
        if not subject.design.is_probability:
            clauses.append(f"{_with_unit(question, number.text.estimate)}{which} ({details})")
        elif number.row.estimate >= 0:
            clauses.append(f"{number.text.estimate} more cases in 100{which} ({details})")
        else:
            size = number.text.estimate.removeprefix("−")
            clauses.append(f"{size} fewer cases in 100{which} (difference {number.text.estimate}; {details})")
    if clauses:
        what = "" if subject.design.is_probability else f"a difference in {sample.mean_response(question)} of "
        lead = "Averaged over the population" if subject.design.has_two_means else "On average"
        amounts = "amounts"
        if groups := _varying_by(question, answer):
            amounts = f"and its variation by {groups} amount"
        yield f"{lead}, the {question.ratio_name} {amounts} to {what}{listing(clauses)}."


def _typical(question: Question, answer: Answer, fit: Fit) -> Iterator[str]:
    """The difference with the group effects at zero, after that in the population."""
    subject, comparisons = question.subject, averages(answer)
    if len(comparisons) > 1 or subject.design.response.classes or not comparisons[0].typical_difference:
        return
    number = question.difference(fit, replace(comparisons[0], difference=comparisons[0].typical_difference))
    if number.row.estimate is not None:
        size = _with_unit(question, number.text.estimate)
        ends = interval(question, number, named=False)
        yield f"For {population.typical(subject)}, the difference is {size} ({ends})."


def _end_categories(question: Question, answer: Answer, fit: Fit) -> Iterator[str]:
    """Only the highest and the lowest always move with the effect and against it."""
    subject, classes = question.subject, question.subject.design.response.classes
    by_category = {comparison.outcome: comparison for comparison in overall(answer)}
    if len(averages(answer)) > 1:
        return
    clauses: list[str] = []
    for end, category in (("highest", classes[-1]), ("lowest", classes[0])):
        number = question.difference(fit, by_category[category])
        if not number.row.estimate:
            return
        size = number.text.estimate.removeprefix("−")
        details = interval(question, number, named=not clauses)
        if number.row.estimate < 0:  # the interval keeps its signs
            details = f"difference {number.text.estimate}; {details}"
        change = f"{'higher' if number.row.estimate > 0 else 'lower'} by {size}"
        if clauses:
            clauses.append(f"that of the {end}, {category}, was {change} ({details})")
        else:
            change += f" percentage points {words.than(subject, answer, by_category[''])}"
            clauses.append(f"the probability of the {end} category, {category}, was {change} ({details})")
    lead = "Averaged over the population" if subject.design.has_two_means else "On average"
    yield f"{lead}, {', and '.join(clauses)}."


def _hazard_ratios(question: Question, answer: Answer, fit: Fit, comparisons: list[Comparison]) -> Iterator[str]:
    """What ratios of times come to."""
    clauses: list[str] = []
    for comparison in comparisons:
        if (number := question.hazard_ratio(fit, comparison)).exists:
            details = interval(question, number, named=not clauses)
            clauses.append(f"{_size(number)}{_which(question, answer, comparison)} ({details})")
    if clauses:
        yield f"A time ratio above 1 means a later event. The corresponding hazard ratio was {listing(clauses)}."


def _percent_change(question: Question, answer: Answer, fit: Fit, comparisons: list[Comparison]) -> Iterator[str]:
    """For a response that is a logarithm, whose differences say little."""
    subject, clauses = question.subject, []
    for comparison in comparisons:
        if (ratio := question.number(fit, comparison).row.estimate) and ratio != 1:
            percent = 100 * abs(ratio - 1)
            size = digits.number(percent, min(digits.place_of(percent, 2) or 0, 0), thresholds=[100])
            clauses.append(f"{'higher' if ratio > 1 else 'lower'} by {size}% {words.than(subject, answer, comparison)}")
    if clauses:
        yield f"As a percentage, typical {words.label(subject, question.logged_column)} was {listing(clauses)}."


def _levels(question: Question, answer: Answer) -> Iterator[str]:
    """The effect at each level of what it interacts with, or along its own curve."""
    subject = question.subject
    groups: dict[tuple[str, ...], list[Comparison]] = {}
    for comparison in by_level(answer):
        groups.setdefault(tuple(column for column, _ in comparison.within), []).append(comparison)
    for columns, comparisons in list(groups.items())[:2]:
        leaders = question.leaders(comparisons)
        if not leaders:
            continue
        yield from omnibus.variation(question, answer, columns, leaders[0])
        fit, comparisons, note = _most_trusted(question, leaders[0], comparisons)
        if len(comparisons) > MOST_QUOTED:
            yield f"The tables give it by {listing(words.label(subject, column) for column in columns)}."
            continue
        clauses = []
        for index, comparison in enumerate(comparisons):
            number = question.number(fit, comparison)
            where = f"{_which(question, answer, comparison)} {words.setting(subject, comparison.within)}"
            if not number.exists:
                clauses.append(f"not estimable{where}")
                continue
            size = _size(number) if number.is_ratio else _with_unit(question, _size(number))
            if not comparison.level:
                size += f" {words.step(subject, answer, comparison)}"
            clauses.append(f"{size}{where} ({interval(question, number, named=index == 0, note=note)})")
        yield f"The {omnibus.effect_name(question, answer)} was {listing(clauses)}."
