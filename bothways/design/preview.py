"""What must be known of an analysis's file before its jobs can be planned: its columns, and the levels of `by`."""

from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypedDict

from bothways import limits
from bothways.config.schema import Analysis
from bothways.design.analysis_formula import formula_of, parsed
from bothways.design.factors import in_order
from bothways.design.rows import within_subset
from bothways.errors import InputError, located, quoted
from bothways.formula.dates import check_dates
from bothways.formula.syntax import column_node
from bothways.reading.formats import open_source
from bothways.reading.source import Source
from bothways.reading.table import read_table


class Preview(TypedDict):
    columns: list[str]
    levels: list[str]


def previews(analyses: Mapping[str, Analysis], folder: Path) -> dict[str, Preview]:
    found = {}
    for name, analysis in analyses.items():
        with located(f"analyses.{name}"):
            found[name] = preview(analysis, folder)
    return found


def preview(analysis: Analysis, folder: Path, data: Source | None = None) -> Preview:
    """`data` stands in for the analysis's file."""
    tree, _ = parsed(analysis, columns=())
    written = list(dict.fromkeys(node.head for node in tree.walk() if node.kind == "name"))
    with TemporaryDirectory(prefix="bothways-") as scratch, located(analysis.data):
        data = data or open_source(folder / analysis.data, analysis, written, Path(scratch))
        for name in written:
            data.require(name)
        levels = [] if analysis.by is None else _levels(data, analysis, analysis.by, Path(scratch))
    return {"columns": data.names, "levels": levels}


def _levels(data: Source, analysis: Analysis, by: str, scratch: Path) -> list[str]:
    """Those that some row within the subset has, in the order that a factor's would have."""
    with located("by"):
        data.require(by)
    _, subset = formula_of(analysis, data.names)  # a mistake in it is then told once, not for each level
    conditions = [subset] if subset else []
    names = list(dict.fromkeys([by, *(subset.columns if subset else ())]))
    table = read_table(data, names, analysis, scratch, {by, *analysis.levels, *analysis.reference})
    with located("subset"):
        check_dates(conditions, {name: column.kind for name, column in table.columns.items()})
    table, _ = within_subset(table, subset)
    labels = table.labels(by)
    levels = labels[labels.codes >= 0].present()
    if not levels:
        raise InputError(f"by: {quoted(by)} is missing in every row.")
    if len(levels) > limits.BY_LEVELS:
        raise InputError(
            f"by: {quoted(by)} has {len(levels):,} levels, past the limit of {limits.BY_LEVELS}. "
            "Merge levels in the data, or choose some with `subset`."
        )
    return in_order(levels, analysis.levels[by], labels, column_node(by)) if by in analysis.levels else levels
