"""What a report says of absorbed fixed effects: what they do, what they cost, and where they bias the estimates."""

from collections.abc import Iterator

from bothways.design.absorbed import EffectSet
from bothways.errors import counted, listing
from bothways.formula.terms import formula_parts, parse_formula
from bothways.report.answer import words
from bothways.report.answer.question import Question
from bothways.report.references import cite
from bothways.report.subject import Subject

_LONG_PANEL = 100  # observations a level, past which a bias of order 1/T is about 1%


def sets(subject: Subject) -> tuple[EffectSet, ...]:
    return subject.design.absorbed.sets if subject.design.absorbed else ()


def name(subject: Subject, effects: EffectSet) -> str:
    return " × ".join(words.label(subject, variable) for variable in effects.variables)


def within(subject: Subject) -> str:
    """Such as "within each state, net of year effects". Empty if nothing is absorbed."""
    if not sets(subject):
        return ""
    unit, *others = (name(subject, effects) for effects in sets(subject))
    return f"within each {unit}, net of {listing(others)} effects" if others else f"within each {unit}"


def _sizes(subject: Subject) -> str:
    return listing(f"{name(subject, own)} ({counted(own.levels, 'level')})" for own in sets(subject))


def setting(subject: Subject) -> Iterator[str]:
    """For the first page."""
    if not sets(subject):
        return
    shared = " or ".join(name(subject, effects) for effects in sets(subject))
    yield (
        f"Fixed effects for {_sizes(subject)} take out all that is the same throughout one {shared}, "
        "so only changes within them count."
    )
    yield from _dropped(subject)
    yield from absorbed_predictors(subject)


def _dropped(subject: Subject) -> Iterator[str]:
    absorbed = subject.design.absorbed
    assert absorbed
    kinds = []
    if absorbed.singletons:
        kinds.append(f"{counted(absorbed.singletons, 'singleton')} (a row alone in its level)")
    if absorbed.constant_rows:
        outcome = "never varies" if subject.design.is_probability else "is always zero"
        groups = counted(absorbed.constant_groups, "group")
        kinds.append(f"{counted(absorbed.constant_rows, 'row')} in {groups} whose outcome {outcome}")
    if absorbed.separated:
        kinds.append(f"{counted(absorbed.separated, 'row')} that the model would predict perfectly")
    if kinds:
        yield f"Rows that say nothing of such changes are left out: {listing(kinds)}."


def absorbed_predictors(subject: Subject) -> Iterator[str]:
    """The fits' notes name any single coefficients that are lost."""
    names = [words.label(subject, column) for column in Question(subject).effects.absorbed]
    if names:
        own = "it has no estimate of its own" if len(names) == 1 else "they have no estimates of their own"
        yield f"The fixed effects absorb {listing(names, most=6)}, so {own}."


def cautions(subject: Subject) -> Iterator[str]:
    yield from _incidental_parameters(subject)
    yield from _lagged_response(subject)


def biases(subject: Subject) -> list[str]:
    """The cautions, in a few words each."""
    found = []
    if any(_incidental_parameters(subject)):
        found.append("a short binary panel biases the estimates away from no effect")
    if any(_lagged_response(subject)):
        found.append("a lagged response in a short panel biases the estimates")
    return found


def _incidental_parameters(subject: Subject) -> Iterator[str]:
    design = subject.design
    if not sets(subject) or not design.is_probability:
        return
    shortest = min(sets(subject), key=lambda effects: effects.median)
    size = shortest.median * design.profile.trials / design.rows
    if size < _LONG_PANEL:
        counted_as = "trials" if design.response.trials else "observations"
        yield (
            f"Each {name(subject, shortest)} effect rests on about {size:,.0f} {counted_as}. That biases the "
            "coefficients of a binary model away from zero, in every fit (the incidental parameter problem). With 2, "
            "a logit's coefficients double; the bias shrinks roughly as one over that number. More groups do not help, "
            "and the intervals do not allow for it. A linear probability model (family: gaussian) has no such bias."
        )


def _lagged_response(subject: Subject) -> Iterator[str]:
    """Effects of periods alone do no harm."""
    analysis = subject.analysis
    over_time = [effects for effects in sets(subject) if analysis.time_column not in effects.variables]
    if not over_time:
        return
    response = parse_formula(analysis.formula).children[0]
    terms = formula_parts(analysis.formula).terms
    if not any(node.kind == "name" and node.lag and node.head in response.columns for node in terms.walk()):
        return
    shortest = min(over_time, key=lambda effects: effects.median)
    if shortest.median >= _LONG_PANEL:
        return
    size = ""
    if subject.design.outline.linear:
        size = f", by roughly (1 + ρ)/{shortest.median:,.0f} if its true value is ρ"
    unit = name(subject, shortest)
    yield (
        f"A lag of the response is a predictor, and each {unit} effect rests on about {shortest.median:,.0f} periods. "
        f"In every fit that biases the lag's coefficient downwards{size}, and the other coefficients with it "
        "(Nickell's bias). More groups do not help, and the intervals do not allow for it."
    )


def methods(subject: Subject) -> Iterator[str]:
    if not sets(subject):
        return
    yield f"Fixed effects for {_sizes(subject)} were absorbed, so coefficients rest on the variation within them."
    yield from absorbed_predictors(subject)
    if any(_incidental_parameters(subject)):
        yield f"Estimates were not corrected for incidental parameter bias {cite('incidental_parameters')}."
    if any(_lagged_response(subject)):
        yield f"Estimates were not corrected for the bias that a lagged response brings {cite('nickell')}."


def meaning(subject: Subject) -> str:
    """Of the symbols in the model's equations."""
    symbols = listing(f"$alpha_({index},g)$" for index in range(1, len(sets(subject)) + 1))
    return (
        f" Each level $g$ of {{sizes}} has a fixed effect, {symbols}, and $g(i)$ is the level of row $i$. They stand "
        "for the intercept and are not listed, so there are no adjusted means, curves or predictions."
    )


def equation_terms(count: int) -> str:
    return "".join(f" + alpha_({index},g(i))" for index in range(1, count + 1))
