"""The left side of the formula as numbers, checked against what the family can model."""

import json
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bothways import limits
from bothways.arrays import Floats, Mask
from bothways.config.schema import Analysis
from bothways.design.factors import Factors, level_named
from bothways.design.records import Response
from bothways.errors import InputError, UnsettledError, listing, quoted
from bothways.families import family_of
from bothways.families.support import Amounts, Classes, Counts, Events, Ranks
from bothways.formula.evaluate import Evaluator
from bothways.formula.syntax import Node
from bothways.formula.values import Labels, LevelIndex, as_labels, number_label

_MOST_LIKELY_CLASSES = 10  # a number with more values is an amount
_EVENTS = ({"0": 0, "1": 1}, {"false": 0, "true": 1}, {"no": 0, "yes": 1})


class Outcome(NamedTuple):
    response: Response
    y: Floats
    trials: Floats | None = None
    start: Floats | None = None
    """When each row comes to be at risk, if not from the first."""


def read_response(
    node: Node, model: Analysis, evaluator: Evaluator, factors: Factors, weights: Floats | None
) -> Outcome:
    support = family_of(model.outline.family, model.outline.link).support
    if node.is_call("cbind") and not isinstance(support, Events):
        raise UnsettledError("cbind(successes, failures) needs `family: binomial`.", "binomial")
    match support:
        case Events():
            return _binomial(node, model, evaluator, weights)
        case Classes():
            return _classes(node, evaluator, factors)
        case Ranks():
            return _ranks(node, model, evaluator, factors)
        case Counts():
            return _count_response(node, model, evaluator, support)
        case Amounts():
            return _amounts(node, evaluator, support)


def _require_numbers(node: Node, evaluator: Evaluator) -> None:
    value = evaluator.variable(node)
    if isinstance(value, Labels) and value.numbers is None:
        classes = len({level.lower() for level in value.present()})
        raise UnsettledError(
            f"the response {quoted(node.label)} holds labels such as {quoted(value.present()[0])}, not numbers. "
            "Set `family: binomial` for two classes. For more, set `family: ordinal` if they have an order, and "
            "`family: multinomial` if not.",
            "binomial" if classes <= 2 else "multinomial",
        )


def _amounts(node: Node, evaluator: Evaluator, support: Amounts) -> Outcome:
    _require_numbers(node, evaluator)
    y = evaluator.numbers(node)
    refuse_rows(node, evaluator, y, (y <= support.lower) | (y >= support.upper), support.complaint)
    if np.ptp(y) == 0:
        raise _constant(node, number_label(y[0]))
    return Outcome(Response(node.label, binary=_is_binary(y)), y)


def _count_response(node: Node, model: Analysis, evaluator: Evaluator, support: Counts) -> Outcome:
    _require_numbers(node, evaluator)
    y = _counts(node, evaluator)
    if not support.may_be_fractional:
        advice = "For a rate, model the count with offset(log(exposure))."
        refuse_rows(node, evaluator, y, y % 1 != 0, f"but a count must be a whole number, not fractional. {advice}")
    # Equal counts over unequal exposures still say something.
    if np.ptp(y) == 0 and (y[0] == 0 or "offset(" not in model.formula):
        raise _constant(node, number_label(y[0]))
    fractional = _first(node, evaluator, y, y != np.floor(y))
    return Outcome(Response(node.label, binary=_is_binary(y), fractional=fractional), y)


def _is_binary(y: Floats) -> bool:
    return bool(np.all((y == 0) | (y == 1)))


def refuse_rows(node: Node, evaluator: Evaluator, values: Floats, bad: Mask, complaint: str) -> None:
    if found := _first(node, evaluator, values, bad):
        raise InputError(f"{found}, {complaint}")


def _first(node: Node, evaluator: Evaluator, values: Floats, chosen: Mask) -> str:
    """The value and place of the first of these rows, if there is one."""
    if not chosen.any():
        return ""
    row = int(chosen.argmax())
    return f"{quoted(node.label)} is {number_label(values[row])} in {evaluator.table.place(row)}"


def _constant(node: Node, value: str) -> InputError:
    return InputError(
        f"the response {quoted(node.label)} is constant ({value} in every row used), so there is nothing to model."
    )


def _counts(node: Node, evaluator: Evaluator) -> Floats:
    y = evaluator.numbers(node)
    refuse_rows(node, evaluator, y, y < 0, "but a count cannot be negative. If it marks a gap, add it to `missing`.")
    return y


def _labels(node: Node, evaluator: Evaluator) -> Labels:
    value = evaluator.variable(node)
    labels = value if isinstance(value, Labels) else as_labels(evaluator.numbers(node))
    if len(labels.present()) == 1:
        raise _constant(node, labels.present()[0])
    return labels


def _classes(node: Node, evaluator: Evaluator, factors: Factors) -> Outcome:
    labels = _labels(node, evaluator)
    if len(labels.present()) > limits.CLASSES:
        raise InputError(
            f"the response {quoted(node.label)} has {len(labels.present()):,} classes, past the limit of "
            f"{limits.CLASSES}. Merge classes, band it with cut(), or choose another `family`."
        )
    labels = factors.ordered(node, labels)
    return Outcome(Response(node.label, classes=labels.levels), labels.codes.astype(float))


def _ranks(node: Node, model: Analysis, evaluator: Evaluator, factors: Factors) -> Outcome:
    labels, name = _labels(node, evaluator), quoted(node.label)
    if factors.setting(node, "reference") is not None:
        raise InputError(f"the ordinal response {name} has no baseline. Remove `reference`; `levels` sets its order.")
    outcome = _classes(node, evaluator, factors)
    classes, setting = outcome.response.classes, factors.setting(node, "levels")
    if ("levels", setting) in factors.applied:
        words = (level_named(word, labels) for word in model.levels[setting or ""])
        if empty := [word for word in words if LevelIndex(classes).find(word) < 0]:
            factors.warnings.append(
                f"No row used has {node.label} {listing(map(quoted, empty))}. The thresholds of an empty category "
                "are not estimable, so the model has only the other categories."
            )
    elif not labels.has_order:
        example = json.dumps({node.label: classes}, ensure_ascii=False)
        raise UnsettledError(
            f"the response {name} is text, so its order is not known. Write `levels: {example}`, with these "
            "rearranged from the lowest to the highest."
        )
    elif node.kind == "name" and _is_alphabetical(classes):
        factors.warnings.append(
            f"The stored order of {node.label} is alphabetical: {' < '.join(classes)}. If that is not its true "
            "order, give it in `levels`."
        )
    return outcome


def _is_alphabetical(classes: tuple[str, ...]) -> bool:
    """As R and Stata leave the levels of a factor whose order nobody has set."""
    words = [name.lower() for name in classes]
    return len(words) > 2 and all(word[:1].isalpha() for word in words) and words == sorted(words)


def _binomial(node: Node, model: Analysis, evaluator: Evaluator, weights: Floats | None) -> Outcome:
    if node.is_call("cbind"):
        if len(node.children) != 2 or model.event is not None:
            raise InputError("write cbind(successes, failures), with two columns and no `event`.")
        successes, failures = (_counts(side, evaluator) for side in node.children)
        trials = successes + failures
        refuse_rows(node, evaluator, trials, trials == 0, "so it holds no trials. Leave it out with `subset`.")
        if not successes.any() or not failures.any():
            raise _constant(node, "no failures" if successes.any() else "no successes")
        sides = zip(node.children, (successes, failures), strict=True)
        fractional = max(_first(side, evaluator, counts, counts % 1 != 0) for side, counts in sides)
        return Outcome(Response(node.label, trials=True, fractional=fractional), successes / trials, trials)
    labels = _labels(node, evaluator)
    if model.event is not None or not _holds_proportions(labels):
        return _events(node, labels, model.event, evaluator.table.place)
    # R's other form of binomial counts is a proportion, with the trials as weights.
    y = evaluator.numbers(node)
    given = weights if model.weights and model.weights.kind == "precision" else None
    successes = y if given is None else y * given
    rounding = 0 if given is None else 1e-3  # 0.3333 of three trials is one success
    fractional = _first(node, evaluator, y, np.abs(successes - np.round(successes)) > rounding)
    return Outcome(Response(node.label, trials=given is not None, fractional=fractional), y, given)


def _holds_proportions(labels: Labels) -> bool:
    if labels.numbers is None:
        return False
    numbers = labels.numbers[labels.counts() > 0]
    return bool(np.all((numbers >= 0) & (numbers <= 1)) and np.any(numbers % 1))


def _events(node: Node, labels: Labels, event: str | None, place: Callable[[int], str]) -> Outcome:
    present = labels.present()
    coding = next((c for c in _EVENTS if {level.lower() for level in present} <= set(c)), None)
    classes = sorted({level.lower() for level in present}) if coding else present
    if len(classes) == 1:
        raise _constant(node, present[0])
    if labels.numbers is not None and len(classes) > _MOST_LIKELY_CLASSES:
        raise InputError(
            f"a binomial response is 0 or 1, or a proportion, but {quoted(node.label)} runs from {present[0]} to "
            f"{present[-1]}. For percentages write I({node.text} / 100), and for counts cbind(successes, failures)."
        )
    if len(classes) > 2:
        rarest = int(np.argmin(np.where(labels.counts() > 0, labels.counts(), np.inf)))
        raise InputError(
            f"a binomial response has two classes, but {quoted(node.label)} has {len(classes):,}: "
            f"{listing(map(quoted, present), most=6)}. The rarest, {quoted(labels.levels[rarest])}, is in "
            f"{place(int(np.argmax(labels.codes == rarest)))}. Use `family: multinomial`, a comparison inside I(), "
            "or cbind(successes, failures) for counts."
        )
    if event is None and coding is None:
        raise UnsettledError(
            f"the response {quoted(node.label)} has the classes {listing(map(quoted, present))}. "
            f"Say which one to model with the `event` key, as in `event: {present[1]}`."
        )
    chosen = classes[1]
    if event is not None:
        chosen = classes[LevelIndex(classes).require(event.lower() if coding else event, node.label)]
    is_event = [(level.lower() if coding else level) == chosen for level in labels.levels]
    y = np.array(is_event, float)[labels.codes]
    return Outcome(Response(node.label, event=labels.levels[is_event.index(True)]), y)
