"""The functions of a formula that make factors."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

import numpy as np

from bothways import limits
from bothways.arrays import Floats
from bothways.errors import InputError, listing, quoted
from bothways.formula.values import (
    FALSE,
    TRUE,
    Context,
    Labels,
    LevelIndex,
    Value,
    as_labels,
    as_words,
    constants,
    flag,
    is_missing,
    number_label,
    one_column,
    whole,
)

Contrast = Literal["treatment", "polynomial", "sum", "Helmert"]
_CONTRASTS: dict[str, Contrast] = {"treatment": "treatment", "poly": "polynomial", "sum": "sum", "helmert": "Helmert"}


@dataclass(frozen=True)
class Contrasted(Labels):
    """A factor that says how it is to be coded."""

    contrast: Contrast = "treatment"


def contrast_of(value: Value) -> Contrast:
    return value.contrast if isinstance(value, Contrasted) else "treatment"


def _labels_of(x: Value) -> Labels:
    if isinstance(x, Labels) and x.codes.ndim:
        return x
    return as_labels(one_column(x))


def _present(labels: Labels) -> tuple[str, ...]:
    return tuple(labels[~is_missing(labels)].present())


def _under(labels: Labels, levels: tuple[str, ...], complaint: str) -> Labels:
    """Recoded, where no row may lose its level. `complaint` has {} for a level that would be lost."""
    recoded = labels.recoded(levels)
    lost = labels.codes[is_missing(recoded) & ~is_missing(labels)]
    if len(lost):
        raise InputError(complaint.format(quoted(labels.levels[lost[0]])))
    return recoded


def as_factor(_: Context, x: Value) -> Labels:
    labels = _labels_of(x)
    return replace(labels, numbers=None, ranked=labels.has_order)


def factor(
    context: Context, x: Value, levels: object = None, labels: object = None, *, ordered: object = None
) -> Labels:
    found = _labels_of(x)
    is_ordered = contrast_of(x) == "polynomial" if ordered is None else flag(ordered, "ordered")
    ranked = found.has_order or levels is not None
    if levels is not None:
        found = _under(found, tuple(dict.fromkeys(as_words(levels))), "`levels` lacks {}. Add it, or use `subset`.")
    elif labels is not None:
        found = _under(found, context.learn(lambda: _present(found)), "the fitted rows have no level {}.")
    if labels is not None:
        names = as_words(labels)
        if len(names) != len(found.levels):
            raise InputError(
                f"`labels` must hold one name for each of {listing(map(quoted, found.levels))}. "
                "Say which value each name belongs to with `levels`."
            )
        found = Labels(found.codes, names).recoded(list(dict.fromkeys(names)))  # a repeated name merges levels
    return Contrasted(found.codes, found.levels, ranked=ranked, contrast="polynomial" if is_ordered else "treatment")


def ordered(context: Context, x: Value, levels: object = None, labels: object = None) -> Labels:
    return factor(context, x, levels, labels, ordered=TRUE)


def relevel(context: Context, x: Value, ref: object) -> Labels:
    labels = _labels_of(x)
    if contrast_of(labels) == "polynomial":
        raise InputError("an ordered factor has no baseline.")

    def learn() -> str:
        levels = _present(labels)
        if isinstance(ref, str):
            return levels[LevelIndex(levels).require(ref, "it")]
        if LevelIndex(levels).find(as_words(ref)[0]) >= 0:
            raise InputError(f'R reads a bare number as a position. Name the level in quotes: "{as_words(ref)[0]}".')
        return levels[whole(ref, "ref", 1, len(levels)) - 1]

    baseline = context.learn(learn)
    return labels.recoded(list(dict.fromkeys([baseline, *labels.levels])))


def with_contrast(_: Context, x: Value, contr: object = None) -> Labels:
    labels = _labels_of(x)
    if contr is None:
        return replace(labels, numbers=None)
    name = contr.removeprefix("contr.") if isinstance(contr, str) else ""
    if name not in _CONTRASTS:
        raise InputError(f"the contrasts available are {listing(f'contr.{known}' for known in _CONTRASTS)}.")
    return Contrasted(labels.codes, labels.levels, contrast=_CONTRASTS[name])


def interaction(_: Context, x: Value, *others: Value, sep: object = ".", drop: object = None) -> Labels:
    """The first factor varies fastest. Whatever `drop` says, a combination that no row has is no level."""
    factors = [_labels_of(one) for one in (x, *others)]
    codes = np.column_stack([one.codes for one in reversed(factors)])
    complete = np.all(codes >= 0, axis=1)
    combinations, found = np.unique(codes[complete], axis=0, return_inverse=True)
    names = tuple(
        as_words(sep)[0].join(one.levels[code] for one, code in zip(factors, combination[::-1], strict=True))
        for combination in combinations
    )
    if len(set(names)) < len(names):
        raise InputError('two combinations would have the same name. Choose another separator, such as sep = "_".')
    combined = np.full(len(codes), -1, np.int32)
    combined[complete] = found.ravel()
    return Labels(combined, names)


def cut(
    context: Context,
    x: Value,
    breaks: object,
    labels: object = None,
    include_lowest: object = FALSE,
    right: object = TRUE,
) -> Labels:
    numbers, closed_right = one_column(x), flag(right, "right")
    edges = context.learn(lambda: _bin_edges(numbers, breaks))
    codes = np.searchsorted(edges, numbers, "left" if closed_right else "right") - 1
    names = _bin_names(edges, closed_right)
    if flag(include_lowest, "include.lowest"):
        end = 0 if closed_right else -1
        codes[numbers == edges[end]] = end % len(names)
        names[end] = f"[{names[end][1:-1]}]"
    if labels is not None:
        given = list(as_words(labels))
        if not len(set(given)) == len(given) == len(names):
            raise InputError(f"`labels` must hold {len(names)} different names, one for each bin.")
        names = given
    strays = numbers[((codes < 0) | (codes >= len(names))) & ~np.isnan(numbers)]
    if len(strays):
        raise InputError(
            f"the value {number_label(strays[0])} is in no bin. Widen the breaks (-Inf and Inf are allowed), "
            "add include.lowest = TRUE, or leave such rows out with `subset`."
        )
    return Labels(np.where(np.isnan(numbers), -1, codes).astype(np.int32), tuple(names), ranked=True)


def _bin_edges(numbers: Floats, breaks: object) -> Floats:
    edges = np.sort(constants(breaks, "breaks"))
    if len(edges) == 1:
        low, high = np.nanmin(numbers), np.nanmax(numbers)
        edges = np.linspace(low, high, whole(breaks, "breaks", 2, limits.FACTOR_LEVELS) + 1)
        edges[[0, -1]] += np.array([-1, 1]) * (high - low) / 1000
    if len(edges) < 2 or not np.all(edges[1:] > edges[:-1]):
        raise InputError("its breaks must all differ.")
    return edges


def _bin_names(edges: Floats, closed_right: bool) -> list[str]:
    candidates = ([f"{edge + 0.0:.{digits}g}".replace("inf", "Inf") for edge in edges] for digits in range(3, 18))
    printed = next(names for names in candidates if len(set(names)) == len(names))
    return [f"({low},{high}]" if closed_right else f"[{low},{high})" for low, high in pairwise(printed)]
