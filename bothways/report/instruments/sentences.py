"""The sentences on instruments: the answer if they are weak, their strength, their assumptions and the methods."""

import math
from collections.abc import Iterator

from bothways.errors import listing
from bothways.report.answer import words
from bothways.report.instruments.evidence import TESTS, Evidence, evidence, f_text, number_text, with_interval
from bothways.report.references import cite
from bothways.report.subject import Subject
from bothways.report.view import Line, Paragraph, Span, line, marked
from bothways.results.instruments import WEAK_BELOW, Endogenous, least_squares

_MOST_TOLD = 4
_STRENGTHS = {
    "first_stage_f": "robust first-stage F",
    "first_stage_classical_f": "classical first-stage F",
    "conditional_f": "robust conditional F",
    "conditional_classical_f": "classical conditional F",
    "effective_f": "effective first-stage F",
}


def weak_answer(found: Evidence, setting: list[str]) -> Paragraph:
    """It takes the place of the usual answer, all of whose intervals would mislead."""
    subject, told = found.subject, found.record.endogenous[:_MOST_TOLD]
    title = f"{words.capitalised(listing(map(found.name, told)))} and {words.response(subject)}."
    sentences = [*setting, f"{_the_instruments(subject, 'is', 'are')} weak ({_weakness(found)})."]
    if any(own.pieces is not None for own in told):
        sentences.append(f"The answer is therefore the {subject.percent} Anderson-Rubin set, which allows for that.")
    sentences += (f"{words.capitalised(_set_clause(found, own))}." for own in told)
    estimates = listing(_estimate(found, own, found.row(own.term, "coefficient").estimate) for own in told)
    sentences.append(f"Two-stage least squares gives {estimates}, which may be far from the truth.")
    return Paragraph(line(Span(title, "strong"), " " + " ".join(sentences)))


def weak_summary(found: Evidence) -> str:
    """Without its full stop."""
    lead = f"{_the_instruments(found.subject, 'is', 'are')} weak ({_weakness(found)})"
    own = found.record.weak[0]
    if own.pieces is None:
        return f"{lead}, and {_set_clause(found, own)}"
    return f"{lead}, and by the {found.subject.percent} Anderson-Rubin set {_set_clause(found, own)}"


def _the_instruments(subject: Subject, singular: str, plural: str) -> str:
    return f"The instrument {singular}" if len(instrument_names(subject)) == 1 else f"The instruments {plural}"


def instrument_names(subject: Subject) -> list[str]:
    assert subject.design.instruments is not None
    coding = subject.design.instruments.coding
    terms = dict.fromkeys(coding.terms[column.term] for column in coding.columns)
    return [" × ".join(words.label(subject, coding.variables[index].label) for index in term) for term in terms]


def _weakness(found: Evidence) -> str:
    own = min(found.record.weak, key=lambda own: found.fit.statistics[own.statistic(own.weakness)] or 0.0)
    value = found.fit.statistics[own.statistic(own.weakness)] or 0.0
    text = f"{_STRENGTHS[own.weakness]} = {f_text(value)}{_for(found, own)}"
    if value < WEAK_BELOW:
        return f"{text}, below {WEAK_BELOW:g}"
    if any(math.isinf(end) for piece in found.pieces(own) for end in piece):
        return f"{text}, too low for a bounded interval"
    return f"{text}, too low for so many instruments"


def _for(found: Evidence, own: Endogenous) -> str:
    return f" for {found.name(own)}" if len(found.record.endogenous) > 1 else ""


def _estimate(found: Evidence, own: Endogenous, value: float | None) -> str:
    return number_text(value) + _for(found, own)


def _set_clause(found: Evidence, own: Endogenous) -> str:
    coefficient, pieces = found.coefficient(own), found.pieces(own)
    if own.pieces is None:
        return f"{coefficient} has no valid interval, as these errors cannot test all of the instruments at once"
    if not pieces:
        return f"no value of {coefficient} fits the data: the set is empty"
    if pieces == [(-math.inf, math.inf)]:
        return f"{coefficient} may have any value: the set is unbounded, and the data say nothing of it"
    zero = "includes" if any(low <= 0 <= high for low, high in pieces) else "excludes"
    if math.isfinite(pieces[0][0]) and math.isfinite(pieces[-1][1]):
        return f"{coefficient} is in the range {found.set_text(own)}, which {zero} zero"
    shape = "two unbounded rays" if len(pieces) == 2 else "unbounded"
    return f"{coefficient} is {found.set_text(own)}: the set is {shape}, and {zero} zero"


def paragraphs(subject: Subject) -> Iterator[Paragraph]:
    """What follows the answer."""
    found = evidence(subject)
    if found is None:
        return
    sentences = [_assumption(found), *_overidentification(found)]
    if not found.record.weak:
        sentences += _strength(found)
    sentences.append(_least_squares(found))
    if subject.analysis.predict:
        sentences.append("Predictions are of what would follow from setting the predictors, and are no forecasts.")
    yield Paragraph(line(Span("Instruments.", "strong"), " " + " ".join(sentences)))


def _assumption(found: Evidence) -> str:
    subject, instruments = found.subject, instrument_names(found.subject)
    design = subject.design
    endogenous = listing(map(found.name, found.record.endogenous), most=_MOST_TOLD)
    affect, be = ("affects", "is") if len(instruments) == 1 else ("affect", "are")
    has_controls = design.outline.absorbed or len(design.names) > design.coding.intercept + len(found.record.endogenous)
    given = ", given the controls," if has_controls else ""
    return (
        f"The effect is causal only if{given} {listing(instruments, most=6)} {affect} {words.response(subject)} "
        f"through {endogenous} alone (the exclusion restriction), and {be} unrelated to its other causes."
    )


def _strength(found: Evidence) -> Iterator[str]:
    subject = found.subject
    for own in found.record.endogenous[:_MOST_TOLD]:
        name, value = found.strength(own)
        if own.pieces is None or value is None:
            yield "These errors cannot test all of the instruments at once, so their strength is in doubt."
            return
        clause = f"The {_STRENGTHS[name]}{_for(found, own)} is {f_text(value)}"
        if effective := found.fit.statistics.get(own.statistic("effective_f")):
            clause += f" and the effective F {f_text(effective)}"
        clause += f", above the usual {WEAK_BELOW:g}"
        if not own.pieces:
            yield f"{clause}, but the Anderson-Rubin set is empty: no value of the coefficient fits the data."
            continue
        estimate = with_interval(found.row(own.term, "coefficient"))
        yield (
            f"{clause}. {words.capitalised(found.coefficient(own))} is {estimate}, and its {subject.percent} "
            f"Anderson-Rubin set, which would hold for weak instruments too, is {found.set_text(own)}."
        )


def _overidentification(found: Evidence) -> Iterator[str]:
    subject, p_value = found.subject, found.overidentification_p_value
    if p_value is None:
        if found.fit.statistics["instruments"] == len(found.record.endogenous):
            yield "With no instrument to spare, the data cannot test that assumption."
        return
    test = f"{TESTS[found.record.overidentification]}, {words.p_equals(subject, p_value)}"
    if p_value < 1 - subject.level:
        yield (
            f"The instruments disagree ({test}): one may be invalid, or they move different effects. "
            "That also narrows the Anderson-Rubin set, which is then no sign of precision."
        )
    else:
        yield f"The instruments do not clearly disagree ({test}), which does not show that they are valid."


def _least_squares(found: Evidence) -> str:
    told = found.record.endogenous[:_MOST_TOLD]
    estimates = listing(with_interval(found.row(least_squares(own.term))) + _for(found, own) for own in told)
    text = f"For comparison, least squares without instruments gives {estimates}"
    p_value = found.fit.statistics.get("wu_hausman_p_value")
    if p_value is None or found.record.weak:  # the test then has next to no power
        return text + "."
    verdict = "differs" if p_value < 1 - found.subject.level else "does not clearly differ"
    return f"{text}, which {verdict} (Wu-Hausman test, {words.p_equals(found.subject, p_value)})."


def problems(subject: Subject) -> list[str]:
    """Each completes "checks find"."""
    found = evidence(subject)
    return ["that the instruments disagree"] if found and found.instruments_disagree else []


def meaning(subject: Subject) -> Line:
    """Of the symbols in `equations`."""
    instruments = subject.design.instruments
    if instruments is None:
        return ()
    return marked(
        " The endogenous columns $bold(d)_i$ ({endogenous}) may be correlated with the error. The controls "
        "$bold(w)_i$ and the instruments $bold(z)_i$ ({instruments}) are not, and only the first stage has the "
        "instruments.{effects} No distribution is assumed for the errors.",
        effects=" It has fixed effects of its own, which count as controls." if subject.design.absorbed else "",
        endogenous=listing(subject.design.names[column] for column in instruments.endogenous),
        instruments=listing(instruments.terms),
    )


def equations(further: str) -> tuple[str, ...]:
    """`further` are the terms of the response's equation beside its slopes."""
    return (
        f"y_i = bold(d)_i^top bold(beta) + bold(w)_i^top bold(gamma){further} + e_i",
        "bold(d)_i = bold(Pi) bold(z)_i + bold(Gamma) bold(w)_i + bold(v)_i",
        '"E"(e_i | bold(w)_i, bold(z)_i) = 0',
    )


def methods(subject: Subject) -> Iterator[str]:
    found = evidence(subject)
    if found is None:
        return
    record = found.record
    endogenous = listing(map(found.name, record.endogenous))
    yield f"We instrumented {endogenous} by {listing(instrument_names(subject))}."
    strength = "robust first-stage F statistic"
    if len(record.endogenous) > 1:
        strength = f"robust conditional F statistic {cite('conditional_f')}"
    elif record.endogenous[0].statistic("effective_f") in found.fit.statistics:
        strength += f" and the effective F {cite('effective_f')}"
    yield f"Instrument strength was judged by the {strength}, with values below {WEAK_BELOW:g} taken as weak."
    if any(own.pieces is not None for own in record.endogenous):
        lead = "As the instruments were weak, inference rests on" if record.weak else "We also give"
        projected = ", projected on each coefficient" if len(record.endogenous) > 1 else ""
        yield (
            f"{lead} the confidence set that inverts the Anderson-Rubin test {cite('anderson_rubin')} under the "
            f"same errors{projected}."
        )
    if test := record.overidentification:
        yield f"Over-identifying restrictions had {TESTS[test]} {cite(test)}."
    if "wu_hausman_f" in found.fit.statistics:
        yield "Endogeneity had the regression form of the Wu-Hausman test."
