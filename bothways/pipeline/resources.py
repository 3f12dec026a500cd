"""What to ask of a cluster for each job: about twice the memory measured, and time for a slow node and a hard fit."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from bothways.config.catalogue import Outline

_LIBRARIES_MB = 500
_PACKED = (".gz", ".parquet", ".pq", ".xlsx", ".xlsm", ".xlsb", ".ods")
_MOST_THREADS = 4
_WIDE = 64  # coefficients, from which a fit is mostly matrix products


class Needs(NamedTuple):
    threads: int
    mem_mb: int
    runtime: int
    """In minutes."""


class Shape(NamedTuple):
    """Of a design. Before `prepare` has run it is unknown, and Snakemake asks again afterwards."""

    rows: int = 0
    coefficients: int = 0
    reduced: bool = True
    """Whether the fits need only sums of squares, and not the rows."""
    effects: int = 0
    crossed: int = 0
    """The effects of all groupings but the largest."""

    @classmethod
    def read(cls, path: Path) -> "Shape":
        if not path.exists():
            return cls()
        (design,) = json.loads(path.read_bytes())
        classes, columns = max(len(design["response"]["classes"]) - 1, 1), len(design["coding"]["columns"])
        effects = [len(grouping["levels"]) * len(grouping["effects"]) for grouping in design["groupings"]]
        reduced = Outline(**design["outline"]).has("normal errors")
        return cls(design["rows"], classes * columns, reduced, sum(effects), sum(effects[1:]))


def text_mb(path: Path) -> float:
    """Roughly what a data file would weigh as plain text."""
    return path.stat().st_size / 1e6 * (8 if path.suffix.lower() in _PACKED else 1)


def to_prepare(data_mb: float) -> Needs:
    """Memory follows the rows, of which a narrow file has the most; and then the columns, up to their limit."""
    return _needs(1 + data_mb // 20, 1000 + 8 * data_mb, 10 + data_mb / 50)


def to_render(shapes: Sequence[Shape]) -> Needs:
    """The numbers of all analyses are held. Long tables are cut, and the typesetter holds only a part at a time."""
    memory = 1200 + sum(5 + 0.2 * min(shape.coefficients, 80) + 0.15 * shape.coefficients for shape in shapes)
    return _needs(2 + len(shapes) // 10, memory, 10 + memory / 500)


def to_analyse(rule: str, shape: Shape) -> Needs:
    """Only a generalised linear model holds its rows, and passes over them for each draw."""
    k, millions = shape.coefficients, shape.rows / 1e6
    draws = k + k**2 / 1000 + 600 * bool(shape.effects) + shape.effects * (k + shape.crossed) / 20_000
    memory = _LIBRARIES_MB + draws + millions * (100 if shape.reduced else 200 + 32 * k)
    minutes = millions * (k**2 / 10_000 if shape.reduced else 2 * k) + (k / 500) ** 3 + (shape.crossed / 250) ** 3
    minutes += shape.effects / 2000
    if rule == "simulate":  # fifty data sets at each size, the largest with four times the rows
        return _needs(1, 4 * memory, 60 + 250 * minutes)
    if rule != "fit":
        return _needs(1, _LIBRARIES_MB + draws, 10)
    if k < _WIDE:
        return _needs(1, memory, 15 + minutes)
    return _needs(_MOST_THREADS, memory + 3 * min(draws, 1000), 15 + minutes)  # each thread may hold a fit's draws


def to_pool(one: Needs, imputations: int) -> Needs:
    """The fits to all completed data sets are made in turn, and kept. Each needs only a share of the draws."""
    memory = one.mem_mb + imputations * (one.mem_mb - _LIBRARIES_MB) / 4
    return _needs(one.threads, memory, one.runtime * (1 + imputations / 4))


def _needs(threads: float, memory: float, minutes: float) -> Needs:
    return Needs(min(int(threads), _MOST_THREADS), round(memory), round(minutes))
