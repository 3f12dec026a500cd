"""The order of each factor's levels, from the data and the `levels` and `reference` keys."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from bothways import limits
from bothways.config.schema import Analysis
from bothways.errors import InputError, listing, located, quoted, suggestion
from bothways.formula.categories import contrast_of
from bothways.formula.evaluate import factor_columns
from bothways.formula.syntax import Node
from bothways.formula.terms import Formula
from bothways.formula.values import Labels, LevelIndex, number_label

_FEWEST_ROWS_OF_AN_ID = 50


class Factors:
    def __init__(self, model: Analysis, formula: Formula) -> None:
        self.model = model
        expressions = [formula.response, *formula.predictors, *formula.instruments]
        self.made_factors = {name for node in expressions for name in factor_columns(node)}
        """The columns that the formula itself makes factors of, as in factor(dose)."""
        named = [*formula.grouping, *filter(self.declares, expressions)]
        self.declared = {node.head for node in named if node.kind == "name"} | self.made_factors
        """The columns that the user means as labels, whatever they hold."""
        self.declared.update(*map(factor_columns, formula.grouping), model.cluster_columns, model.time_columns)
        self.declared.update(filter(None, [model.by]), model.survey_columns)
        self.declared -= {model.time_column}
        self.seen: list[str] = []
        self.applied: set[tuple[str, str]] = set()
        """(key, name) of each setting that fitted some factor."""
        self.misfits: dict[tuple[str, str], InputError] = {}
        self.rebased: set[Node] = set()
        """The factors whose baseline `reference` chose."""
        self.warnings: list[str] = []

    def declares(self, node: Node) -> bool:
        """Whether the config can only mean a bare column as a factor, even if it holds numbers."""
        named = node.head in self.model.levels or node.head in self.model.reference
        return node.kind == "name" and named and node.head not in self.made_factors

    def ordered(self, node: Node, labels: Labels) -> Labels:
        """With the baseline first, and without levels that no row has."""
        levels = labels.present()
        has_counts = self.model.weights is not None and not self.model.is_survey
        aggregated = has_counts or self.model.formula.lstrip().startswith("cbind")
        _check_count(node.label, len(levels), one_for_each_row=len(levels) == len(labels) and not aggregated)
        self.seen += _names(node)
        self._warn_of_twins(node.label, levels)
        for name in _settings_of(node, self.model.levels):
            with self._applying("levels", name, node):
                levels = in_order(levels, self.model.levels[name], labels, node)
        for name in _settings_of(node, self.model.reference):
            with self._applying("reference", name, node), located("reference"):
                if contrast_of(labels) != "treatment":
                    raise InputError(f"{quoted(node.label)} has {contrast_of(labels)} contrasts, and so no baseline.")
                baseline = level_named(self.model.reference[name], labels)
                levels.insert(0, levels.pop(LevelIndex(levels).require(baseline, node.label)))
                self.rebased.add(node)
        return labels.recoded(levels)

    def setting(self, node: Node, key: str) -> str | None:
        """The name under which `levels` or `reference` speaks of this factor, if it does."""
        return next(reversed(_settings_of(node, getattr(self.model, key))), None)

    @contextmanager
    def _applying(self, key: str, name: str, node: Node) -> Iterator[None]:
        """A column's setting need not fit everything made from the column, such as I(arm == "high")."""
        try:
            yield
        except InputError as error:
            if node.kind == "name" or name not in node.columns:
                raise
            self.misfits.setdefault((key, name), error)
        else:
            self.applied.add((key, name))

    def check_all_used(self) -> None:
        ordered_elsewhere = {("levels", self.model.by), ("levels", self.model.time_column)}
        for key, setting in (("levels", self.model.levels), ("reference", self.model.reference)):
            for name in setting:
                if (key, name) not in self.applied and (key, name) not in ordered_elsewhere:
                    raise self.misfits.get((key, name)) or InputError(
                        f"`{key}` names {quoted(name)}, which is not a factor of the formula or a response with "
                        f"classes. {suggestion(name, dict.fromkeys(self.seen))}"
                    )

    def _warn_of_twins(self, owner: str, levels: list[str]) -> None:
        alike = defaultdict(list)
        for level in levels:
            alike[_plain(level)].append(level)
        self.warnings += [
            f"{owner} has the levels {listing(map(quoted, twins))}, which differ only in case, spacing, "
            "the form of their letters or a final stop. They are fitted as different levels."
            for twins in alike.values()
            if len(twins) > 1
        ][:3]


def _plain(level: str) -> str:
    """The same for labels that a reader would take as one. NFKC turns full-width letters into ordinary ones."""
    words = unicodedata.normalize("NFKC", level).casefold().split()
    return " ".join(words).rstrip(".,;。")


def _names(node: Node) -> list[str]:
    """A factor goes by its expression, or by the one column it is made from."""
    return [node.label, node.label.replace(" ", ""), *(node.columns if len(node.columns) == 1 else [])]


def _settings_of(node: Node, keys: Iterable[str]) -> list[str]:
    """The keys that name the factor. One that spells out its expression comes last, and so prevails."""
    names = _names(node)
    found = [key for key in keys if key in names or key.replace(" ", "") == names[1]]
    return sorted(found, key=lambda key: key not in node.columns)


def level_named(word: str, labels: Labels) -> str:
    """A file's code stands for its value label."""
    if not labels.labelled or labels.numbers is None or word in labels.levels:
        return word
    code = LevelIndex([*map(number_label, labels.numbers)]).find(word)
    return labels.levels[code] if code >= 0 else word


def in_order(levels: list[str], words: list[str], labels: Labels, node: Node) -> list[str]:
    """As the `words` of the `levels` key have them."""
    order = [level_named(word, labels) for word in words]
    index = LevelIndex(levels)
    listed = list(dict.fromkeys(levels[code] for code in map(index.find, order) if code >= 0))
    if absent := set(levels) - set(listed):
        raise InputError(
            f"`levels` of {quoted(node.label)} lacks {listing(map(quoted, sorted(absent)))}. "
            "List every level, or leave rows out with `subset`."
        )
    return listed


def _check_count(owner: str, levels: int, one_for_each_row: bool) -> None:
    if levels < 2:
        raise InputError(f"the factor {quoted(owner)} has one level in the rows used. Remove it from the formula.")
    if levels > limits.FACTOR_LEVELS or (one_for_each_row and levels > _FEWEST_ROWS_OF_AN_ID):
        excess = f"past the limit of {limits.FACTOR_LEVELS:,}" if levels > limits.FACTOR_LEVELS else "one for each row"
        raise InputError(
            f"the factor {quoted(owner)} has {levels:,} levels, {excess}. If it is an ID, leave it out of the "
            "formula; after a dot, subtract it: y ~ . - id."
        )
