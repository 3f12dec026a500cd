"""A parser for R expressions. It builds a tree and nothing else, so a formula cannot run code."""

import math
import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Literal, NoReturn

from bothways import limits
from bothways.errors import InputError, quoted

# A name may hold any non-ASCII character, as scripts with combining vowels need.
_LETTER = r"[A-Za-z_.]|[^\x00-\x7f\s“”‘’−～]"
_NAME = rf"(?:{_LETTER})(?:{_LETTER}|[0-9])*"
_NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_TOKEN = re.compile(
    rf"""\s*(?:(?P<number>{_NUMBER})L?|(?P<name>(?:{_NAME}::)?{_NAME})|`(?P<backticked>(?:[^`\\]|\\.)+)`
    |(?P<string>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')
    |(?P<symbol>%in%|%%|%/%|\*\*|[<>=!]=|&&|\|\||[-+*/^:~|&!<>=(),])|(?P<other>\S))""",
    re.VERBOSE,
)
CONSTANTS = {"TRUE": 1.0, "FALSE": 0.0, "Inf": float("inf")}
SHADOWED_CONSTANTS = {"T": "TRUE", "F": "FALSE", "pi": repr(math.pi)}
"""As in R, a column of the same name comes first."""
COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
# stats::lag is absent on purpose: in R it leaves the values where they are.
_PACKAGES = {
    "splines": ("bs", "ns"),
    "stats": ("C", "median", "offset", "poly", "quantile", "relevel", "sd"),
    "base": ("I", "cut", "exp", "factor", "ifelse", "interaction", "log", "mean", "ordered", "scale", "sqrt"),
    "dplyr": ("lag",),
    "survival": ("Surv", "strata"),
}

# R's precedence, loosest first.
COMPARISON_BINDING = 5
_BINDING = {"~": 1, "|": 2, "||": 2, "&": 3, "&&": 3, "+": 6, "-": 6, "*": 7, "/": 7}
_BINDING |= dict.fromkeys(COMPARISONS, COMPARISON_BINDING) | {"%in%": 8, "%%": 8, "%/%": 8, ":": 9, "^": 11}
_PREFIX_BINDING = {"!": 4, "-": 10, "+": 10}
_UNSPACED = {"^", "/", ":", "%%", "%/%"}
_Kind = Literal["number", "string", "name", "dot", "call", "operator", "group", "parts"]


@dataclass(frozen=True)
class Node:
    """Nodes are equal when R would print them alike."""

    text: str
    kind: _Kind = field(compare=False)
    head: str = field(compare=False)
    """The literal, column name, function or operator."""
    children: tuple["Node", ...] = field(default=(), compare=False, repr=False)
    keywords: tuple[str | None, ...] = field(default=(), compare=False)
    depth: int = field(default=0, compare=False)
    lag: int = field(default=0, compare=False)
    """Of a column inside lag(), which reads the table's column `lag(head, lag)`."""

    def walk(self) -> list["Node"]:
        """This node and all below it, left to right."""
        found, pending = [], [self]
        while pending:
            found.append(pending.pop())
            pending += reversed(found[-1].children)
        return found

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(node.column for node in self.walk() if node.kind == "name"))

    @property
    def column(self) -> str:
        return f"lag({self.head}, {self.lag})" if self.lag else self.head

    @property
    def label(self) -> str:
        """How the variable is printed: a bare column loses its backticks."""
        return self.head if self.kind == "name" else self.text

    def is_call(self, *functions: str) -> bool:
        return self.kind == "call" and self.head in functions

    def is_operator(self, *operators: str) -> bool:
        return self.kind == "operator" and self.head in operators


def column_node(name: str) -> Node:
    plain = re.fullmatch(_NAME, name) and not re.match(_NUMBER, name) and name not in {".", *CONSTANTS}
    return Node(name if plain else "`" + re.sub(r"([`\\])", r"\\\1", name) + "`", "name", name)


def parse(source: str, columns: Collection[str] = SHADOWED_CONSTANTS) -> Node:
    """T, F and pi are constants unless they are among `columns`."""
    if len(source) > limits.FORMULA_CHARACTERS:
        raise InputError(
            f"it is longer than the limit of {limits.FORMULA_CHARACTERS:,} characters. "
            "A dot stands for all other columns: y ~ ."
        )
    parser = Parser(source, columns)
    tree = parser.expression(0)
    parser.expect("")
    return tree


def _branch(text: str, kind: _Kind, head: str, children: list[Node], keywords: tuple[str | None, ...] = ()) -> Node:
    depth = 1 + max((child.depth for child in children), default=0)
    return Node(text, kind, head, tuple(children), keywords, depth)


def _lagged(call: Node) -> Node:
    """lag(f(x), k) is f of x's earlier value, so the lag moves onto the columns inside."""
    periods = call.children[1].text if len(call.children) == 2 else "1"
    plain = call.keywords in ((None,), (None, None), (None, "k"))
    if not (plain and periods.isdigit() and 1 <= int(periods) <= limits.LAG):
        raise InputError(f"{call.text}: write lag(x, k), with a whole number k from 1 to the limit of {limits.LAG:,}.")

    def shifted(node: Node) -> Node:
        return replace(node, lag=node.lag + int(periods), children=tuple(map(shifted, node.children)))

    return replace(call, children=(shifted(call.children[0]),), keywords=(None,))


def _unescaped(text: str) -> str:
    return re.sub(r"\\([`\\\"'])", r"\1", text)


class Parser:
    def __init__(self, source: str, columns: Collection[str]) -> None:
        self.source = source
        self.constants = {name: name for name in CONSTANTS}
        self.constants |= {name: value for name, value in SHADOWED_CONSTANTS.items() if name not in columns}
        self.tokens = [
            (kind, match[kind].replace("**", "^") if kind == "symbol" else match[kind], match.start(kind))
            for match in _TOKEN.finditer(source.rstrip())
            if (kind := match.lastgroup)
        ] + [("symbol", "", len(source))] * 2
        self.position = 0
        self.nesting = 0

    def symbol(self, ahead: int = 0) -> str | None:
        kind, text, _ = self.tokens[self.position + ahead]
        return text if kind == "symbol" else None

    def expect(self, symbol: str) -> None:
        if self.symbol() != symbol:
            self.fail()
        self.position += 1

    def fail(self) -> NoReturn:
        _, text, start = self.tokens[self.position]
        if not text:
            raise InputError(f"{quoted(self.source)} ends too soon. Is a term or a bracket missing?")
        advice = "Put backticks around a column name that holds spaces or symbols: `body mass`."
        if text == "=":
            advice = "To compare, write ==."
        if text == "[" and "|" in self.source[:start]:
            advice = "Slopes cannot be absorbed. For a slope at each level, write the term factor(g):x."
        raise InputError(f"unexpected {quoted(text)} at character {start + 1} of {quoted(self.source)}. {advice}")

    def expression(self, tighter_than: int) -> Node:
        self.nesting += 1
        if self.nesting > limits.FORMULA_NESTING:
            raise InputError(f"it is nested deeper than the limit of {limits.FORMULA_NESTING} levels.")
        left = self.operand()
        while (operator := self.symbol()) and _BINDING.get(operator, 0) > tighter_than:
            self.position += 1
            binding = _BINDING[operator]
            right = self.expression(binding - 1 if operator == "^" else binding)  # ^ groups to the right
            if operator in COMPARISONS and left.is_operator(*COMPARISONS):
                raise InputError(
                    "comparisons cannot be chained. Join them with &: "
                    f"{left.text} & {left.children[1].text} {operator} {right.text}."
                )
            gap = "" if operator in _UNSPACED else " "
            left = _branch(gap.join([left.text, operator, right.text]), "operator", operator, [left, right])
        self.nesting -= 1
        return left

    def operand(self) -> Node:
        kind, text, _ = self.tokens[self.position]
        if kind == "other" or (kind == "symbol" and text not in ("(", *_PREFIX_BINDING)):
            self.fail()
        self.position += 1
        if kind == "number":
            return Node(text, "number", text)
        if kind == "name" and text in self.constants:
            return Node(text, "number", self.constants[text])
        if kind == "string":
            return Node(f'"{text[1:-1]}"', "string", _unescaped(text[1:-1]))
        if kind == "backticked":
            return column_node(_unescaped(text))
        if kind == "name" and self.symbol() == "(":
            return self.call(text)
        if kind == "name":
            return Node(".", "dot", ".") if text == "." else column_node(text)
        if text == "(":
            inner = self.expression(1)
            self.expect(")")
            return _branch(f"({inner.text})", "group", "(", [inner])
        inner = self.expression(_PREFIX_BINDING[text])
        return _branch(text + inner.text, "operator", text, [inner])

    def call(self, function: str) -> Node:
        self.expect("(")
        arguments: list[Node] = []
        keywords: list[str | None] = []
        while self.symbol() != ")":
            if arguments:
                self.expect(",")
            kind, text, _ = self.tokens[self.position]
            named = kind == "name" and self.symbol(ahead=1) == "="
            if named:
                self.position += 2  # past the name and its =
            keywords.append(text if named else None)
            arguments.append(self.expression(1))
        self.expect(")")
        shown = (f"{key} = {node.text}" if key else node.text for key, node in zip(keywords, arguments, strict=True))
        text = f"{function}({', '.join(shown)})"
        package, _, bare = function.partition("::")
        if bare in _PACKAGES.get(package, ()):
            function = bare
        if function == "C" and len(arguments) > 1 and arguments[1].kind == "name":
            arguments[1] = replace(arguments[1], kind="string")  # contr.sum names a coding, not a column
        call = _branch(text, "call", function, arguments, tuple(keywords))
        if call.depth > limits.EXPRESSION_DEPTH:
            raise InputError(f"{function}() chains more than the limit of {limits.EXPRESSION_DEPTH} operations.")
        return _lagged(call) if function == "lag" else call
