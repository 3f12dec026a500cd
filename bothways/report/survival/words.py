"""Sentences on events, follow-up and the checks of a survival model."""

from collections.abc import Iterator

from bothways.design.profile import FollowUp
from bothways.errors import counted, listing
from bothways.formula.survival import Surv, surv_of
from bothways.formula.syntax import Node, parse
from bothways.formula.terms import parse_formula
from bothways.formula.values import number_label
from bothways.report import digits
from bothways.report.answer import words
from bothways.report.references import cite
from bothways.report.subject import Subject
from bothways.report.view import Line, code, line
from bothways.results.criticism import Check


def follow_up(subject: Subject) -> FollowUp:
    assert subject.design.profile.follow_up is not None
    return subject.design.profile.follow_up


def surv(subject: Subject) -> Surv:
    return surv_of(parse_formula(subject.analysis.formula).children[0])


def time(subject: Subject, value: float, with_unit: bool = True) -> str:
    text = f"{value:,.0f}" if value >= 1000 else f"{value:.4g}"
    return f"{text} {subject.wording.response_unit}".rstrip() if with_unit else text


def event(subject: Subject) -> str:
    """Such as "status is 2"."""
    status, value = surv(subject).status, subject.design.response.event
    if status.kind != "name" and value == "TRUE":
        return status.text
    return f"{words.label(subject, status.label)} is {value}"


def events(subject: Subject) -> str:
    own, design = follow_up(subject), subject.design
    text = f"There {'was' if own.events == 1 else 'were'} {counted(own.events, 'event')} (where {event(subject)})"
    total = time(subject, own.exposure)
    if surv(subject).start is not None:
        return f"{text} in a total time at risk of {total}."
    if own.events == design.n:
        return f"{text}, and no time was censored."
    text += f" and {counted(design.n - own.events, 'censored time')}."
    if own.median is None:
        return f"{text} The longest follow-up was {time(subject, own.longest)}."
    median = "The weighted median" if design.weighting == "sampling" else "Median"
    return f"{text} {median} follow-up was {time(subject, own.median)}."


def strata(subject: Subject) -> str:
    """The columns that they are made of."""
    right = parse_formula(subject.analysis.formula).children[1]
    nodes = (child for node in right.walk() if node.is_call("strata") for child in node.children)
    return listing(words.label(subject, node.label) for node in nodes)


def assumptions(subject: Subject) -> Iterator[str]:
    own = subject.design.profile.follow_up
    if own and own.events < subject.design.n:
        who = "The model" if subject.design.outline.survey else "It"
        yield f"{who} assumes that censoring says nothing of the risk, given the predictors."
    if own and own.strata:
        yield f"Each level of {strata(subject)} ({own.strata:,} in all) has a baseline hazard of its own."


def meaning(subject: Subject) -> str:
    text = f" A row ends in the event where {event(subject)}, and is otherwise censored."
    if not subject.design.outline.has("baseline hazard"):
        return f"{text} Coefficients are on the log time scale. The Weibull shape is the reciprocal of the scale σ."
    text += " Coefficients are log hazard ratios. The baseline hazard is left free"
    if follow_up(subject).strata:
        text += f" in each level of {strata(subject)}"
    return f"{text}, and takes in the intercept."


def methods(subject: Subject) -> Iterator[str]:
    count = counted(follow_up(subject).events, "event")
    yield f"The data had {count} (where {event(subject)}), and all other times were right-censored."
    if surv(subject).start is not None:
        yield "Each row was at risk from its start to its stop, so that predictors could change with time."
    if subject.design.outline.has("baseline hazard"):
        stratified = f" was stratified by {strata(subject)}, and" if follow_up(subject).strata else ""
        yield f"The partial likelihood {cite('cox')}{stratified} took tied times by Efron's method {cite('efron')}."
    else:
        yield "Coefficients are logarithms of time ratios."
    yield f"Unadjusted survival was estimated by the product-limit method {cite('kaplan_meier')}."
    diagnoses = (fit.criticism.diagnosis for fit in subject.fits if fit.criticism)
    if any(diagnosis and diagnosis.time_tests for diagnosis in diagnoses):
        yield f"Proportional hazards were checked by score tests on the Schoenfeld residuals {cite('schoenfeld')}."


def changing_ratio(subject: Subject, check: Check) -> Line:
    """Advice on a failed check of proportional hazards."""
    name = words.label(subject, check.about)
    opening = f"the hazard ratio of {name} changes with time, so a single ratio is only an average over follow-up. "
    with_cox = () if subject.design.outline.has("baseline hazard") else line(", with ", code("family: cox"))
    coding = subject.design.coding
    (term,) = (own for index, own in enumerate(coding.terms) if coding.term_name(index) == check.about)
    variable = coding.variables[term[0]]
    is_alone = len(term) == 1 and sum(term[0] in other for other in coding.terms) == 1
    is_asked = set(variable.sources) & set(subject.analysis.focus or variable.sources)
    if variable.levels and is_alone and not is_asked:
        swap = line(code(f"strata({variable.text})"), " in place of ", code(variable.text))
        return line(opening, "Try ", *swap, *with_cox, ".")
    early, late, subsets = _split(subject)
    early_subset = line(" in ", code(f"subset: {subsets[0]}")) if subsets[0] else ()
    keys = line(", without ", code("event")) if subject.analysis.event is not None else ()
    return line(
        opening,
        "For a ratio in each period, try two analyses",
        *with_cox,
        *keys,
        ": one of ",
        code(early),
        *early_subset,
        ", and one of ",
        code(late),
        " in ",
        code(f"subset: {subsets[1]}"),
        ".",
    )


def _split(subject: Subject) -> tuple[str, str, tuple[str, str]]:
    """The responses and subsets before and after the time by which half of the events have happened."""
    start, stop, status = surv(subject)
    cut, value = f"{follow_up(subject).middle_event:.3g}", subject.design.response.event or ""
    cut = number_label(float(cut))
    quoted = value if value.isdigit() else '"' + value.replace("\\", "\\\\").replace('"', '\\"') + '"'
    happened = _bracketed(status) if value == "TRUE" else f"{_bracketed(status)} == {quoted}"
    own = subject.analysis.subset
    both = f"{_bracketed(parse(own))} & " if own else ""
    first = f"pmin({stop.text}, {cut}), {happened} & {stop.text} <= {cut}"
    later = f"{both}{stop.text} > {cut}"
    if start is None:
        return f"Surv({first})", f"Surv({stop.text}, {happened})", ("", later)
    late = f"Surv(pmax({start.text}, {cut}), {stop.text}, {happened})"
    return f"Surv({start.text}, {first})", late, (f"{both}{start.text} < {cut}", later)


def _bracketed(node: Node) -> str:
    return f"({node.text})" if node.is_operator("|", "||", "+", "-", "!") else node.text


def wrong_shape(subject: Subject, check: Check) -> Line:
    gap = digits.number(100 * (check.value or 0), 0)
    opening = f"fitted survival is up to {gap} percentage points from the Kaplan–Meier estimate. Try "
    return line(opening, code("family: cox"), ", which leaves the hazard's shape free.")
