"""The text of a hypothesis: comparisons of linear combinations of printed terms, such as `a - b > 1, c > 0`."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import NoReturn

from bothways.errors import InputError, quoted
from bothways.formula.syntax import COMPARISON_BINDING, SHADOWED_CONSTANTS, Node, Parser, column_node

_RELATIONS = {"=": "=", "==": "=", ">": ">", ">=": ">", "<": "<", "<=": "<"}
_SEPARATORS = (",", "&", "&&")


@dataclass(frozen=True)
class Combination:
    weights: dict[str, float]
    constant: float = 0.0

    def plus(self, other: "Combination") -> "Combination":
        sums = {term: self.weights.get(term, 0) + other.weights.get(term, 0) for term in self.weights | other.weights}
        return Combination({term: weight for term, weight in sums.items() if weight}, self.constant + other.constant)

    def times(self, factor: float) -> "Combination":
        weights = {term: weight * factor for term, weight in self.weights.items() if factor}
        return Combination(weights, self.constant * factor)


@dataclass(frozen=True)
class Statement:
    left: Combination
    relation: str
    """=, < or >."""
    right: Combination

    @property
    def margin(self) -> Combination:
        """What the statement holds to be zero, or positive."""
        return self.left.plus(self.right.times(-1)).times(-1 if self.relation == "<" else 1)


def parse_hypothesis(text: str, find_term: Callable[[str], str] = str) -> tuple[Statement, ...]:
    """`find_term` gives the printed term for a name as written, or raises InputError."""
    parser = _HypothesisParser(text, SHADOWED_CONSTANTS)
    statements = []
    for left, relation, right in parser.comparisons():
        statement = Statement(_combination(left, find_term), relation, _combination(right, find_term))
        margin = statement.margin
        if not margin.weights:
            raise InputError(f"{quoted(f'{left.text} {relation} {right.text}')} does not depend on any term.")
        if not all(map(math.isfinite, [margin.constant, *margin.weights.values()])):
            raise InputError("its numbers must be finite.")
        statements.append(statement)
    if len({statement.relation == "=" for statement in statements}) > 1:
        raise InputError("it mixes equalities with inequalities. Give each kind a hypothesis of its own.")
    return tuple(statements)


class _HypothesisParser(Parser):
    def comparisons(self) -> list[tuple[Node, str, Node]]:
        """a < b < c is two of them."""
        found = []
        while True:
            left = self.expression(COMPARISON_BINDING)
            if self.symbol() not in _RELATIONS:
                self.fail()
            while (symbol := self.symbol()) in _RELATIONS:
                self.position += 1
                right = self.expression(COMPARISON_BINDING)
                found.append((left, _RELATIONS[symbol], right))
                left = right
            if self.symbol() not in _SEPARATORS:
                self.expect("")
                return found
            self.position += 1

    def operand(self) -> Node:
        """A level in square brackets is part of the name before it."""
        node = super().operand()
        _, text, start = self.tokens[self.position]
        if text != "[":
            return node
        while self.tokens[self.position][1] != "]":
            if self.symbol() == "":
                self.fail()
            self.position += 1
        stop = self.tokens[self.position][2] + 1
        self.position += 1
        return column_node(_written(node) + self.source[start:stop])

    def fail(self) -> NoReturn:
        _, text, start = self.tokens[self.position]
        problem = f"unexpected {quoted(text)} at character {start + 1} of" if text else "something is missing from"
        raise InputError(
            f"{problem} {quoted(self.source)}. Compare terms with =, < or >, as in x > 0 or a = 0, b = 0. "
            "Put backticks around a term that holds spaces or symbols: `sigma~x`."
        )


def _written(node: Node) -> str:
    return node.head if node.kind == "name" else node.text.replace("`", "")


def _combination(node: Node, find_term: Callable[[str], str]) -> Combination:
    if node.kind == "number":
        return Combination({}, float(node.head))
    if node.kind == "group":
        return _combination(node.children[0], find_term)
    if node.is_operator("+", "-", "*", "/"):
        return _arithmetic(node, find_term)
    if node.is_operator(":") and node.text.startswith("-"):  # R reads -a:b as (-a):b
        return Combination({find_term(_written(node)[1:]): -1.0})
    if node.kind in ("name", "call") or node.is_operator(":"):
        return Combination({find_term(_written(node)): 1.0})
    raise _not_linear(node)


def _arithmetic(node: Node, find_term: Callable[[str], str]) -> Combination:
    try:
        *first, right = (_combination(child, find_term) for child in node.children)
    except InputError:
        # arm[B] - arm[A] is a printed term, although the baseline arm[A] is none.
        if node.head == "-" and [child.kind for child in node.children] == ["name", "name"]:
            with suppress(InputError):
                return Combination({find_term(_written(node)): 1.0})
        raise
    left = first[0] if first else Combination({})
    if node.head in "+-":
        return left.plus(right.times(-1 if node.head == "-" else 1))
    if node.head == "*" and not (left.weights and right.weights):
        return left.times(right.constant) if left.weights else right.times(left.constant)
    if node.head == "/" and right.constant and not right.weights:
        return left.times(1 / right.constant)
    raise _not_linear(node)


def _not_linear(node: Node) -> InputError:
    return InputError(
        f"{quoted(node.text)} is not a sum of terms times numbers. For a / b > 2, write a > 2 * b. "
        "An interaction's term is a:b."
    )
