"""The order of each factor's levels, from the data and the `levels` and `reference` keys."""

from collections import defaultdict
from collections.abc import Mapping
from typing import TypeVar

from bothways import limits
from bothways.config.schema import Analysis
from bothways.errors import InputError, listing, located, quoted, suggestion
from bothways.formula.syntax import Node
from bothways.formula.values import Labels, LevelIndex

T = TypeVar("T")
_FEWEST_ROWS_OF_AN_ID = 50


class Factors:
    def __init__(self, model: Analysis) -> None:
        self.model = model
        self.seen: list[str] = []
        self.warnings: list[str] = []

    def declares(self, node: Node) -> bool:
        """Whether the config gives a bare column levels, which makes even numbers a factor."""
        return node.kind == "name" and (node.head in self.model.levels or node.head in self.model.reference)

    def ordered(self, node: Node, labels: Labels) -> Labels:
        """With the baseline first, and without levels that no row has."""
        levels = labels.present()
        aggregated = self.model.weights is not None or self.model.formula.lstrip().startswith("cbind")
        _check_count(node.label, len(levels), one_for_each_row=len(levels) == len(labels) and not aggregated)
        self.seen += _names(node)
        self._warn_of_twins(node.label, levels)
        if (order := _setting(self.model.levels, node)) is not None:
            index = LevelIndex(levels)
            listed = list(dict.fromkeys(levels[code] for code in map(index.find, order) if code >= 0))
            if absent := set(levels) - set(listed):
                raise InputError(
                    f"`levels` of {quoted(node.label)} lacks {listing(map(quoted, sorted(absent)))}. "
                    "List every level, or leave rows out with `subset`."
                )
            levels = listed
        if (baseline := _setting(self.model.reference, node)) is not None:
            with located("reference"):
                levels.insert(0, levels.pop(LevelIndex(levels).require(baseline, node.label)))
        return labels.recoded(levels)

    def check_all_used(self) -> None:
        for key, setting in (("levels", self.model.levels), ("reference", self.model.reference)):
            for name in setting:
                if name not in self.seen and name.replace(" ", "") not in self.seen:
                    raise InputError(
                        f"`{key}` names {quoted(name)}, which is not a factor of the formula or a multinomial "
                        f"response. {suggestion(name, dict.fromkeys(self.seen))}"
                    )

    def _warn_of_twins(self, owner: str, levels: list[str]) -> None:
        alike = defaultdict(list)
        for level in levels:
            alike[" ".join(level.casefold().split())].append(level)
        self.warnings += [
            f"{owner} has the levels {listing(map(quoted, twins))}, which differ only in case or spacing. "
            "They are fitted as different levels."
            for twins in alike.values()
            if len(twins) > 1
        ][:3]


def _names(node: Node) -> list[str]:
    """A factor goes by its expression, or by the one column it is made from."""
    return [node.label, node.label.replace(" ", ""), *(node.columns if len(node.columns) == 1 else [])]


def _setting(settings: Mapping[str, T], node: Node) -> T | None:
    names = _names(node)
    return next((value for key, value in settings.items() if key in names or key.replace(" ", "") == names[1]), None)


def _check_count(owner: str, levels: int, one_for_each_row: bool) -> None:
    if levels < 2:
        raise InputError(f"the factor {quoted(owner)} has one level in the rows used. Remove it from the formula.")
    if levels > limits.FACTOR_LEVELS or (one_for_each_row and levels > _FEWEST_ROWS_OF_AN_ID):
        excess = f"past the limit of {limits.FACTOR_LEVELS:,}" if levels > limits.FACTOR_LEVELS else "one for each row"
        raise InputError(
            f"the factor {quoted(owner)} has {levels:,} levels, {excess}. If it is an ID, leave it out of the "
            "formula; after a dot, subtract it: y ~ . - id."
        )
