"""Columns, expressions and printed terms in the reader's words. Whatever has no label keeps its name."""

from functools import cached_property

from bothways.config.schema import Analysis
from bothways.design.coding import Coding, Variable
from bothways.design.design import Design
from bothways.formula.survival import surv_of
from bothways.formula.syntax import Node
from bothways.formula.terms import parse_formula

# These leave a column's meaning as it is.
_RECODINGS = ("factor", "as.factor", "ordered", "as.ordered", "relevel", "C", "I", "as.numeric")
_LOGARITHMS = ("log", "log2", "log10")
_SINGULARS = {"feet": "foot", "inches": "inch"}
_POWERS = {"2": "squared", "3": "cubed"}
_TRENDS = {".L": "linear trend", ".Q": "quadratic trend", ".C": "cubic trend"}


class Wording:
    def __init__(self, analysis: Analysis, design: Design) -> None:
        self._design = design
        self._labels = design.profile.labels | analysis.labels
        self._units = analysis.units
        self._formula = parse_formula(analysis.formula)
        self._nodes = {node.text: node for node in self._formula.walk() if node.kind != "name"}

    def label(self, name: str) -> str:
        """Of a column, or of an expression as the formula has it: log(lwt) is "Mother's weight (log)"."""
        node = self._nodes.get(name)
        if given := self._given(self._labels, name):
            return given
        if node is None:
            return name
        if node.is_call("Surv"):
            return self.label(_time(node).label)
        inner = _unwrapped(node)
        if inner.kind == "name" and not inner.lag:
            return self.label(inner.head)
        if not any(map(self._labels.get, node.columns)):
            return name
        if inner.is_call(*_LOGARITHMS) and len(inner.children) == 1:
            return f"{self.label(inner.children[0].label)} ({inner.head})"
        if inner.is_call("sqrt"):
            return f"{self.label(inner.children[0].label)} (square root)"
        if inner.is_operator("^") and inner.children[0].kind == "name" and inner.children[1].text in _POWERS:
            return f"{self.label(inner.children[0].label)}, {_POWERS[inner.children[1].text]}"
        if inner.is_operator("<", "<=", ">", ">=") and [side.kind for side in inner.children] == ["name", "number"]:
            column, bound = inner.children
            return f"{self.label(column.label)} {inner.head} {bound.text} {self.unit(column.label)}".rstrip()
        return name

    def unit(self, name: str) -> str:
        """Empty if none is given. A column's unit does not pass to a function of it."""
        node = self._nodes.get(name)
        if given := self._given(self._units, name):
            return given
        if node is not None and node.is_call("Surv"):
            return self.unit(_time(node).label)
        if node is not None and (inner := _unwrapped(node)).kind == "name":
            return self._units.get(inner.head, "")
        return ""

    def with_unit(self, name: str) -> str:
        """For an axis or a row of a table: "Mother's weight (lb)"."""
        unit = self.unit(name)
        return f"{self.label(name)} ({unit})" if unit else self.label(name)

    @property
    def response(self) -> str:
        return self.label(self._formula.children[0].label)

    @property
    def response_unit(self) -> str:
        return self.unit(self._formula.children[0].label)

    def term(self, printed: str) -> str:
        """A coefficient, or a whole term as in an analysis of variance. Any other text comes back as it is.

        smoke[Yes] is "Smoking: Yes", lwt is "Weight (per lb)", and smoke:lwt is "Smoking × Weight".
        """
        return self._terms.get(printed, printed)

    @cached_property
    def _terms(self) -> dict[str, str]:
        terms = self._worded(self._design.coding)
        for parameter, coding in self._design.submodels.items():
            terms |= {f"{parameter}~{name}": f"{parameter}: {words}" for name, words in self._worded(coding).items()}
        return terms

    def _worded(self, coding: Coding) -> dict[str, str]:
        terms = {}
        for index, term in enumerate(coding.terms):
            terms[coding.term_name(index)] = " × ".join(self.label(coding.variables[v].label) for v in term)
        for column in coding.columns:
            parts = (self.part(coding.variables[variable], choice) for variable, choice in column.parts)
            terms[column.name] = " × ".join(parts) or column.name
        return terms

    def level(self, variable: Variable, choice: int) -> str:
        """Which of a variable's columns this is. Empty for a plain number."""
        suffix = variable.suffix(choice)[1:-1]
        if choice < len(variable.levels):
            return suffix
        if variable.levels:
            return _TRENDS.get(suffix, suffix)
        return f"part {suffix}" if suffix else ""

    def part(self, variable: Variable, choice: int) -> str:
        label, level = self.label(variable.label), self.level(variable, choice)
        if variable.levels:
            return f"{label}: {level}"
        if level:
            return f"{label}, {level}"
        unit = self.unit(variable.label)
        return f"{label} (per {singular(unit)})" if unit else label

    def _given(self, words: dict[str, str], name: str) -> str:
        """Spaces in an expression do not count."""
        if name in words or name not in self._nodes:
            return words.get(name, "")
        return next((text for key, text in words.items() if key.replace(" ", "") == name.replace(" ", "")), "")


def singular(unit: str) -> str:
    """To follow "per": years gives year. A symbol such as lbs or ms stays as it is."""
    if unit == "%":
        return "percentage point"
    first, space, rest = unit.partition(" ")
    if first.isalpha() and first.islower() and len(first) > 3 and not first.endswith(("ss", "us")):
        first = _SINGULARS.get(first, first.removesuffix("s"))
    return first + space + rest


def _time(surv: Node) -> Node:
    """A time that is cut short keeps its meaning."""
    stop = surv_of(surv).stop
    return stop.children[0] if stop.is_call("pmin") and len(stop.columns) == 1 else stop


def _unwrapped(node: Node) -> Node:
    while node.children and (node.kind == "group" or node.is_call(*_RECODINGS)):
        node = node.children[0]
    return node
