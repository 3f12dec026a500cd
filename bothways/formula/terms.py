"""R's term algebra: `a * b - a` becomes a list of terms, each a set of variables."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from bothways import limits
from bothways.errors import InputError, quoted
from bothways.formula.parts import Parts, absorbed_sets, parts_of, with_parts
from bothways.formula.syntax import SHADOWED_CONSTANTS, Node, column_node, parse

Term = frozenset[Node]
_NEGATED = {"+": "-", "-": "+", ":": ":"}


@dataclass(frozen=True)
class Formula:
    response: Node
    intercept: bool
    terms: tuple[tuple[Node, ...], ...]
    """In R's order: by degree, then as written."""
    offsets: tuple[Node, ...] = ()
    groups: tuple["GroupTerm", ...] = ()
    submodels: tuple[tuple[str, "Formula"], ...] = ()
    """The family's parameters that have formulas, in the family's order."""
    strata: tuple[Node, ...] = ()
    absorbed: tuple[tuple[Node, ...], ...] = ()
    """For each set of fixed effects, the variables whose combinations have one."""
    endogenous: tuple[tuple[Node, ...], ...] = ()
    """Those of `terms` that are instrumented."""
    first_stage: "Formula | None" = None
    """The exogenous terms and the instruments."""

    @cached_property
    def variables(self) -> list[Node]:
        return list(dict.fromkeys(variable for term in self.terms for variable in term))

    @cached_property
    def predictors(self) -> list[Node]:
        """All that a new row needs a value for."""
        effects = (node for group in self.groups for node in group.effects.variables)
        further = (node for _, formula in self.submodels for node in formula.variables)
        return [*self.variables, *self.offsets, *effects, *further, *self.strata]

    @cached_property
    def grouping(self) -> list[Node]:
        """The variables that name groups, of group terms or of absorbed effects."""
        factors = [*(group.factor for group in self.groups), *self.absorbed]
        return list(dict.fromkeys(node for factor in factors for node in factor))

    @property
    def excluded(self) -> list[tuple[Node, ...]]:
        """The terms that only the first stage has."""
        own = set(map(frozenset, self.terms))
        return [term for term in self.first_stage.terms if frozenset(term) not in own] if self.first_stage else []

    @property
    def instruments(self) -> list[Node]:
        """The variables that only the first stage has."""
        variables = self.first_stage.variables if self.first_stage else []
        return [node for node in variables if node not in self.variables]

    @cached_property
    def lags(self) -> dict[str, Node]:
        """The lagged columns, by their names in the table."""
        roots = [self.response, *self.predictors, *self.grouping, *self.instruments]
        nodes = (node for root in roots for node in root.walk())
        return {node.column: node for node in nodes if node.kind == "name" and node.lag}


@dataclass(frozen=True)
class GroupTerm:
    """(effects | factor), whose effects are correlated."""

    effects: Formula
    factor: tuple[Node, ...]
    split: bool = False
    """Whether it is one of the terms that || stands for."""


def columns_of(nodes: Iterable[Node]) -> list[str]:
    return list(dict.fromkeys(name for node in nodes for name in node.columns))


@lru_cache
def has_group_terms(source: str) -> bool:
    pending = [parse_formula(source).children[1]] if "|" in source else []
    while pending:
        node = pending.pop()
        if node.is_operator("|", "||"):
            return True
        pending += node.children if node.kind != "call" else ()
    return False


def has_lags(source: str) -> bool:
    return "lag" in source and any(node.is_call("lag") for node in parse_formula(source).walk())


def parse_formula(source: str, columns: Collection[str] = SHADOWED_CONSTANTS) -> Node:
    """`columns` are as for `parse`."""
    tree = parse(source, columns) if "~" in source and not source.lstrip().startswith("~") else None
    if tree is None or not tree.is_operator("~"):
        raise InputError(f"{quoted(source)} needs one ~, with the response on its left: y ~ x.")
    return with_parts(tree)


@lru_cache
def formula_parts(source: str) -> Parts:
    return parts_of(parse_formula(source).children[1])


def expand(tree: Node, other_columns: Sequence[str]) -> Formula:
    """`other_columns` is what a dot may stand for, less the response and the columns after a |."""
    response, right = tree.children
    parts = parts_of(right)
    taken = columns_of([response, *filter(None, parts[1:])])
    dot = [column_node(name) for name in other_columns if name not in taken]
    formula = _expanded(response, _plus(parts.terms, parts.endogenous), dot)
    if parts.endogenous is not None:
        endogenous = set(map(frozenset, _expanded(response, parts.endogenous, []).terms))
        formula = replace(
            formula,
            endogenous=tuple(term for term in formula.terms if frozenset(term) in endogenous),
            first_stage=_expanded(response, _plus(parts.terms, parts.instruments), dot),
        )
    if parts.absorbed is not None:
        formula = _absorbing(formula, absorbed_sets(parts.absorbed))
    return formula


def _plus(left: Node, right: Node | None) -> Node:
    return left if right is None else Node(f"{left.text} + {right.text}", "operator", "+", (left, right))


def _absorbing(formula: Formula, sets: tuple[tuple[Node, ...], ...]) -> Formula:
    """The effects take in the intercept, so factors are coded as they are beside one, whatever was written."""
    if not formula.terms:
        raise InputError(
            "the model has no coefficients, as absorbed effects are not printed. Add a predictor before |."
        )
    for variables in sets:
        if variables == (formula.response,):
            raise InputError(f"the response {quoted(formula.response.label)} cannot be absorbed.")
        if len(variables) == 1 and variables in formula.terms:
            raise InputError(
                f"{quoted(variables[0].label)} is both a predictor and absorbed, so it has no coefficient. Remove it "
                "from one side of |. If | stands for instruments, as in ivreg, write y ~ w | x ~ z, where z "
                "instruments x."
            )
    first_stage = formula.first_stage and replace(formula.first_stage, intercept=True)
    return replace(formula, intercept=True, absorbed=sets, first_stage=first_stage)


def parse_submodel(response: Node, source: str, columns: Collection[str]) -> Formula:
    """`source` has a right side alone."""
    if not source.lstrip().startswith("~"):
        raise InputError(f"{quoted(source)} must begin with ~, as in `~ group`.")
    right = parse_formula(f"y {source}", columns).children[1]
    if right.kind == "parts":
        raise InputError("it cannot have absorbed effects or instruments.")
    formula = _expanded(response, right, [])
    if (
        formula.groups
        or formula.offsets
        or formula.strata
        or formula.lags.keys() - set(response.columns)
        or not formula.intercept
    ):
        raise InputError("it needs an intercept, and cannot have group terms, offsets, strata or lags.")
    if set(response.columns) & set(columns_of(formula.variables)):
        raise InputError("it cannot depend on the response.")
    return formula


def _expanded(response: Node, right: Node, dot: list[Node]) -> Formula:
    algebra = _Algebra(dot)
    terms = algebra.terms(right)
    if frozenset([response]) in terms:
        raise InputError(f"the response {quoted(response.label)} is also a predictor. Remove it from the right.")
    if not terms and not algebra.intercept:
        raise InputError("the model has no coefficients. Add a predictor, or keep the intercept.")
    position = {variable: index for index, variable in enumerate(algebra.seen)}
    ordered = (tuple(sorted(term, key=position.__getitem__)) for term in sorted(terms, key=len))
    groups = (term for bar in algebra.bars for term in _group_terms(response, bar))
    return Formula(
        response, algebra.intercept, tuple(ordered), tuple(algebra.offsets), tuple(groups), strata=tuple(algebra.strata)
    )


def _group_terms(response: Node, bar: Node) -> list[GroupTerm]:
    """a/b stands for a and a:b, and || for one term for each effect."""
    effects, factors = (_expanded(response, side, []) for side in bar.children)
    if not factors.terms or any(side.groups or side.offsets for side in (effects, factors)):
        raise InputError(f"write ({bar.text}) as (terms | group), with a column to group by.")
    parts = [effects]
    if bar.head == "||":
        parts = [Formula(response, True, ())] if effects.intercept else []
        parts += [Formula(response, False, (term,)) for term in effects.terms]
    return [GroupTerm(part, factor, split=bar.head == "||") for factor in factors.terms for part in parts]


def _distinct(terms: Iterable[Term]) -> list[Term]:
    found: dict[Term, None] = {}
    for term in terms:
        found[term] = None
        if len(found) > limits.COEFFICIENTS:
            raise InputError(f"it expands to more than the limit of {limits.COEFFICIENTS:,} terms.")
    return list(found)


def _crossed(left: list[Term], right: list[Term]) -> list[Term]:
    return _distinct(one | other for one in left for other in right)


class _Algebra:
    def __init__(self, dot: list[Node]) -> None:
        self.dot = dot
        self.intercept = True
        self.seen: dict[Node, None] = {}
        self.offsets: dict[Node, None] = {}
        self.strata: dict[Node, None] = {}
        self.bars: dict[Node, None] = {}

    def terms(self, node: Node, role: str = "+") -> list[Term]:
        """`role` is + for terms being added, - for terms being removed and : inside an interaction."""
        # A long sum is a deep tree, so walk down its left side in a loop.
        steps = []
        while node.kind == "operator" and len(node.children) == 2:
            if node.is_operator("|", "||"):
                raise InputError("put brackets around each group term: y ~ x + (1 | g).")
            steps.append((node, role))
            role = role if node.head in "+-" else ":"
            node = node.children[0]
        terms = self.operand(node, role)
        for step, step_role in reversed(steps):
            terms = self.combined(terms, step, step_role)
        return terms

    def combined(self, left: list[Term], node: Node, role: str) -> list[Term]:
        operator, operand = node.head, node.children[1]
        if operator == "+":
            return _distinct([*left, *self.terms(operand, role)])
        if operator == "-":
            removed = set(self.terms(operand, _NEGATED[role]))
            return [term for term in left if term not in removed]
        if operator == "^":
            return self.power(left, node)
        if operator not in (":", "*", "/", "%in%"):
            raise InputError(f"{operator} has no meaning between terms. To compute it, write I({node.text}).")
        right = self.terms(operand, ":")
        if operator == "/":
            return _distinct([*left, *_crossed([frozenset().union(*left)], right)])
        if operator == "%in%":
            return _crossed(left, [frozenset().union(*right)])
        return _distinct([*(left + right if operator == "*" else []), *_crossed(left, right)])

    def power(self, base: list[Term], node: Node) -> list[Term]:
        exponent = node.children[1].text
        if len(base) == 1 or not exponent.isdigit() or int(exponent) < 1:
            raise InputError(
                f"in a formula, ^ crosses a sum of terms, so {node.text} is not a power. Write I({node.text})."
            )
        result = base
        for _ in range(min(int(exponent), len(base)) - 1):
            result = _crossed(base, result)
        return result

    def operand(self, node: Node, role: str) -> list[Term]:
        if node.kind == "group" and node.children[0].is_operator("|", "||"):
            if role != "+":
                raise InputError(f"the group term {node.text} can only be added to the model.")
            self.bars[node.children[0]] = None
            return []
        if node.kind == "group" or node.is_operator("+"):
            return self.terms(node.children[0], role)
        if node.is_operator("-"):
            self.terms(node.children[0], _NEGATED[role])
            return []
        if node.text in ("0", "1") and role != ":":
            self.intercept = (node.text == "1") == (role == "+")
            return []
        if node.kind in ("number", "string", "operator"):
            raise InputError(
                f"{quoted(node.text)} is not a term. Put arithmetic inside I(), as in I(2 * x), "
                "and backticks around an unusual column name."
            )
        if node.is_call("offset"):
            if role != "+":
                raise InputError(f"{node.text} can only be added to the model: y ~ x + {node.text}.")
            self.offsets[node] = None
            return []
        if node.is_call("strata"):
            if role != "+" or not node.children or any(node.keywords):
                raise InputError(
                    "strata() takes columns, and can only be added to the model: x + strata(g). For an effect in "
                    "each stratum, write x:factor(g) + strata(g)."
                )
            self.strata[node] = None
            return []
        variables = self.dot if node.kind == "dot" else [node]
        self.seen |= dict.fromkeys(variables)
        return _distinct(frozenset([variable]) for variable in variables)
