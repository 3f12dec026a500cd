"""The parts of a formula that | and a second ~ set apart, as in fixest: `y ~ w | firm + year | x ~ z`."""

from typing import NamedTuple

from bothways.errors import InputError
from bothways.formula.syntax import Node

_FORMS = "Write y ~ x | firm + year for fixed effects, y ~ w | x ~ z for instruments, or y ~ w | firm | x ~ z for both."


class Parts(NamedTuple):
    terms: Node
    absorbed: Node | None = None
    endogenous: Node | None = None
    instruments: Node | None = None


def parts_of(right: Node) -> Parts:
    """`right` is the right side of a parsed formula."""
    if right.kind != "parts":
        return Parts(right)
    return Parts(**dict(zip(map(str, right.keywords), right.children, strict=True)))


def with_parts(tree: Node) -> Node:
    """R's precedence reads `y ~ w | x ~ z` as `(y ~ w | x) ~ z`. This puts all the parts on the right of one ~."""
    model, instruments = tree.children if tree.children[0].is_operator("~") else (tree, None)
    response, right = model.children
    if response.is_operator("~"):
        raise InputError(f"it has too many ~. {_FORMS}")
    runs = _between_bars(right)
    if instruments is None and len(runs) == 1:
        return tree
    text = right.text
    found = {"terms": runs.pop(0)}
    if instruments is not None:
        if not runs or instruments.is_operator("|", "||"):
            raise InputError(f"it needs one ~, unless its last part gives instruments. {_FORMS}")
        found |= {"endogenous": runs.pop(), "instruments": instruments}
        text += f" ~ {instruments.text}"
    if len(runs) > 1:
        raise InputError(f"it has too many parts between |. {_FORMS} Clusters are given in `se`.")
    if runs and runs[0].text != "0":  # which stands for none, as in lfe
        found["absorbed"] = runs[0]
    names = tuple(name for name in Parts._fields if name in found)
    parts = Node(text, "parts", "|", tuple(found[name] for name in names), names)
    return Node(tree.text, "operator", "~", (response, parts))


def _between_bars(right: Node) -> list[Node]:
    runs: list[Node] = []
    while right.is_operator("|", "||"):
        before, after = right.children
        if right.head == "||" or (before.is_operator("+") and before.children[-1].text == "1"):
            raise InputError("put brackets around each group term: y ~ x + (1 | g).")
        runs.insert(0, after)
        right = before
    return [right, *runs]


def absorbed_sets(part: Node | None) -> tuple[tuple[Node, ...], ...]:
    """The variables whose combinations have effects: `firm + region^year` gives (firm,) and (region, year)."""
    found: dict[frozenset[Node], tuple[Node, ...]] = {}
    for term in [] if part is None else _joined(part, "+"):
        variables = tuple(dict.fromkeys(_joined(term, "^", ":")))
        for node in variables:
            if node.kind not in ("name", "call") or not node.columns or node.is_call("offset"):
                raise InputError(
                    f"{node.text} cannot be absorbed. After |, join columns with +, or with ^ for an effect of each "
                    "combination: y ~ x | firm + region^year."
                )
        found.setdefault(frozenset(variables), variables)
    return tuple(found.values())


def set_name(variables: tuple[Node, ...]) -> str:
    return "^".join(node.label for node in variables)


def _joined(node: Node, *operators: str) -> list[Node]:
    found, pending = [], [node]
    while pending:
        node = pending.pop()
        if node.kind == "group" or node.is_operator(*operators):
            pending += reversed(node.children)
        else:
            found.append(node)
    return found
