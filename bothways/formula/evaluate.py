"""Evaluates a parsed expression on the columns of a table."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from copy import copy
from typing import Any, Protocol

import numpy as np

from bothways import limits
from bothways.arrays import Floats
from bothways.errors import InputError, listing, located, quoted
from bothways.formula.dates import days_of
from bothways.formula.functions import FUNCTIONS, aligned, sequence
from bothways.formula.syntax import CONSTANTS, Node
from bothways.formula.values import (
    Context,
    Labels,
    LevelIndex,
    Value,
    as_numbers,
    as_words,
    coded,
    logical,
    number_label,
)

_ARITHMETIC = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "%%": np.mod,
    "%/%": np.floor_divide,
}
_COMPARISONS = {
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
}
FACTOR_CALLS = ("factor", "as.factor", "ordered", "as.ordered", "relevel", "C")
"""The functions that take their first argument as labels."""


class Columns(Protocol):
    def __len__(self) -> int: ...
    def values(self, name: str, as_typed: bool = False) -> Value: ...
    def is_surely_finite(self, name: str) -> bool: ...
    def place(self, row: int) -> str: ...


def check_calls(tree: Node, also: tuple[str, ...] = ()) -> None:
    """Refuse a function that is not on the list, before any data is read."""
    for node in tree.walk():
        if node.kind == "call" and node.head not in (*FUNCTIONS, *also):
            raise InputError(f"{quoted(node.head)} is not an allowed function. {_function_hint(node.head)}")


def _function_hint(name: str) -> str:
    """Only a slip of case or of order is mended, since a name that is merely near is another calculation."""
    for function in FUNCTIONS:
        if sorted(function.casefold()) == sorted(name.casefold()):
            return f"Did you mean {quoted(function)}?"
    return f"Compute it as a column of the data. The functions are {listing(FUNCTIONS, most=None)}."


def factor_columns(tree: Node) -> set[str]:
    """The columns that an expression takes as labels, whatever they hold."""
    taken: list[Node] = []
    for node in tree.walk():
        if node.is_call("interaction", "strata"):
            taken += node.children
        elif node.is_call(*FACTOR_CALLS):
            taken += node.children[:1]
    return {node.head for node in taken if node.kind == "name"}


class Evaluator:
    """An evaluator that shares `memory` with an earlier one reuses what that one learnt."""

    def __init__(
        self,
        table: Columns,
        frequency: Floats | None = None,
        memory: dict[str, Any] | None = None,
        allow_missing: bool = False,
    ) -> None:
        self.table = table
        self.frequency = frequency
        self.memory = {} if memory is None else memory
        self.allow_missing = allow_missing
        self.unmatched: list[tuple[str, str]] = []
        """(variable, label) for each comparison with a label that no row has."""

    def variable(self, node: Node) -> Value:
        """One value for each row."""
        if node.depth > limits.EXPRESSION_DEPTH:
            raise InputError(f"it chains more than the limit of {limits.EXPRESSION_DEPTH} operations.")
        with np.errstate(all="ignore"):
            value = self._value(node)
        cells = value.codes if isinstance(value, Labels) else value
        if not isinstance(value, np.ndarray | Labels) or not cells.ndim:
            raise InputError(f"{quoted(node.text)} is a constant, but a value for each row is needed.")
        return value

    def numbers(self, node: Node) -> Floats:
        value = self.variable(node)
        with located(node.label):
            if as_numbers(value).ndim != 1:
                raise InputError("one column of numbers is needed here.")
        return as_numbers(value)

    def _value(self, node: Node) -> Any:
        if node.kind == "string":
            return node.head
        if node.kind == "number":
            number = np.array(CONSTANTS[node.head] if node.head in CONSTANTS else float(node.head))
            return logical(number) if node.head in ("TRUE", "FALSE") else number
        if node.kind == "group":
            return self._value(node.children[0])
        if node.kind == "name":
            column = self.table.values(node.column)
            return column if self.table.is_surely_finite(node.column) else self._finite(node, column)
        if node.kind == "dot":
            raise InputError("a dot stands for columns only as a term of its own: y ~ .")
        arguments = self._arguments(node)
        if node.is_call(*FACTOR_CALLS) and arguments and node.children[0].kind == "name":
            arguments[0] = self.table.values(node.children[0].column, as_typed=True)
        with located(node.text):
            value = self._call(node, arguments) if node.kind == "call" else self._operate(node, arguments)
        return self._finite(node, np.asarray(value) if isinstance(value, np.floating) else value)

    def _arguments(self, node: Node) -> list[Any]:
        evaluator = self
        if node.is_call("ifelse", "pmin", "pmax"):  # what is not chosen may be undefined: ifelse(x > 0, log(x), 0)
            evaluator = copy(self)
            evaluator.allow_missing = True
        return [evaluator._value(child) for child in node.children]

    def _finite(self, node: Node, value: Any) -> Any:
        if self.allow_missing or not isinstance(value, np.ndarray) or not value.ndim or np.isfinite(value).all():
            return value
        where = np.argwhere(~np.isfinite(value))[0]
        outcome = "undefined" if np.isnan(value[tuple(where)]) else "infinite"
        causes = ", ".join(f"{name} is {self._cell(name, where[0])}" for name in node.columns)
        raise InputError(
            f"{quoted(node.label)} is {outcome} in {self.table.place(where[0])}, where {causes}. "
            "Mend the value, change the formula, or leave the row out with `subset`."
        )

    def _cell(self, name: str, row: int) -> str:
        value = self.table.values(name)
        return quoted(value.levels[value.codes[row]]) if isinstance(value, Labels) else number_label(value[row])

    def _call(self, node: Node, arguments: list[Any]) -> Any:
        if node.head not in FUNCTIONS:
            raise InputError(f"{node.head}() cannot be used here.")
        function = FUNCTIONS[node.head]
        pairs = list(zip(node.keywords, arguments, strict=True))
        positional = [Context(node.text, self.memory, self.frequency), *(v for key, v in pairs if key is None)]
        named = {key.replace(".", "_").lower(): value for key, value in pairs if key is not None}
        if len(positional) + len(named) <= len(arguments):
            raise InputError("an argument is given twice.")
        try:
            inspect.signature(function).bind(*positional, **named)
        except TypeError as error:
            raise InputError(f"{error}. {node.head}() takes ({_accepted(function)}).") from None
        return function(*positional, **named)

    def _operate(self, node: Node, operands: list[Any]) -> Any:
        operator = node.head
        if operator in _COMPARISONS:
            return logical(self._compare(node, operator, *operands))
        if operator == "%in%":
            options = operands[1] if isinstance(operands[1], tuple) else operands[1:]
            return logical(np.any([self._compare(node, "==", operands[0], one) == 1 for one in options], axis=0))
        numbers = aligned([as_numbers(operand) for operand in operands])
        if operator == ":":
            return sequence(*numbers)
        if operator == "!":
            return logical(1 - np.abs(np.sign(numbers[0])))
        if operator in ("&", "|"):
            if any(isinstance(operand, np.ndarray) and not operand.ndim for operand in operands):
                raise InputError(f"each side of {operator} must be a whole comparison, not a number.")
            # Three-valued logic: FALSE & NA is FALSE, and TRUE | NA is TRUE.
            left, right = (np.where(np.isnan(side), 0.5, side != 0) for side in numbers)
            truth = np.minimum(left, right) if operator == "&" else np.maximum(left, right)
            return logical(np.where(truth == 0.5, np.nan, truth))
        if operator not in _ARITHMETIC:
            raise InputError(f"{operator} cannot be used here. Arithmetic, comparisons, !, & and | can.")
        if len(numbers) == 1:  # -x is 0 - x
            numbers.insert(0, np.array(0.0))
        return _ARITHMETIC[operator](*numbers)

    def _compare(self, node: Node, operator: str, left: Any, right: Any) -> Floats:
        compare: Callable[..., Any] = _COMPARISONS[operator]
        for side in node.children:
            if side.kind == "name" and str in (type(left), type(right)):  # a value label stands for its code
                column = self.table.values(side.column, as_typed=True)
                left, right = coded(left, column), coded(right, column)
        if any(isinstance(side, Labels) and side.numbers is None for side in (left, right)):
            if operator not in ("==", "!="):
                raise InputError("labels can be compared only with ==, != and %in%.")
            labels, other = (left, right) if isinstance(left, Labels) else (right, left)
            left, right = (np.where(code < 0, np.nan, code) for code in self._codes(node, labels, other))
        else:
            left, right = aligned([_number_in(s) if isinstance(s, str) else as_numbers(s) for s in (left, right)])
        if max(left.ndim, right.ndim) > 1:
            raise InputError("only single columns can be compared.")
        return np.where(np.isnan(left) | np.isnan(right), np.nan, compare(left, right))

    def _codes(self, node: Node, labels: Labels, other: Any) -> tuple[Any, Any]:
        """Both sides as codes of the same levels."""
        if isinstance(other, Labels):
            return labels.codes, other.recoded(list(dict.fromkeys([*labels.levels, *other.levels]))).codes
        if isinstance(other, tuple) or np.ndim(other):
            raise InputError('labels can be compared with a label in quotes, or with several: x %in% c("a", "b").')
        (word,) = as_words(other)
        code = LevelIndex(labels.levels).find(word)
        if code < 0:
            self.unmatched.append((node.text, word))
        return labels.codes, np.array(code if code >= 0 else len(labels.levels))


def _accepted(function: Callable[..., Any]) -> str:
    """The arguments after the context, as R spells them."""
    parameters = list(inspect.signature(function).parameters.values())[1:]
    forms: dict[object, str] = {inspect.Parameter.KEYWORD_ONLY: "{} =", inspect.Parameter.VAR_POSITIONAL: "..."}
    return ", ".join(forms.get(one.kind, "{}").format(one.name.replace("_", ".")) for one in parameters)


def _number_in(text: str) -> Floats:
    """A quoted number, truth value or ISO date."""
    with suppress(ValueError):
        return np.array(CONSTANTS[text.upper()] if text.upper() in CONSTANTS else float(text))
    try:
        return days_of(text)
    except InputError:
        raise InputError(f"{quoted(text)} is compared with numbers, but is no number or date (2024-01-31).") from None
