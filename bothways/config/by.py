"""`by`: one analysis as written becomes one for each level, NAME[LEVEL]. All later stages see only those."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from bothways.config.loading import validate_config
from bothways.config.schema import Analysis, Config
from bothways.errors import InputError, quoted
from bothways.formula.syntax import column_node


def as_written(config: Config) -> dict[str, Analysis]:
    """The analyses, with the levels of each joined again. So a manifest's config does not get to choose its levels."""
    analyses: dict[str, Analysis] = {}
    for name, analysis in config.analyses.items():
        analyses.setdefault(analysis.written_name(name), analysis.model_copy(update={"by_level": None}))
    return analyses


def levels_in(config: Config) -> dict[str, list[str]]:
    """The levels that each analysis has been repeated for."""
    levels: dict[str, list[str]] = {}
    for name, analysis in config.analyses.items():
        if analysis.by_level is not None:
            levels.setdefault(analysis.written_name(name), []).append(analysis.by_level)
    return levels


def expanded(config: Config, levels: Mapping[str, Sequence[str]]) -> Config:
    """`levels` are by the analyses' names as written. In `tables`, such a name stands for all of its levels."""
    if not levels:
        return config
    analyses: dict[str, Any] = {}
    members = {}
    for written, analysis in as_written(config).items():
        keys = analysis.model_dump(mode="json", exclude_none=True)
        own = {written: keys}
        if analysis.by is not None and written in levels:
            own = {f"{written}[{level}]": keys | {"by_level": level} for level in levels[written]}
        if taken := own.keys() & analyses.keys():
            raise InputError(f"with `by`, two analyses would be called {quoted(min(taken))}. Rename one.")
        analyses |= own
        members[written] = list(own)
    tables = {
        table: [name for member in given for name in members.get(member, [member])]
        for table, given in config.tables.items()
    }
    return validate_config(config.model_dump(mode="json", exclude_none=True) | {"analyses": analyses, "tables": tables})


def with_level_advice(message: str, analysis: Analysis) -> str:
    """For an error in an analysis that may be one level of `by`."""
    if analysis.by is None or analysis.by_level is None:
        return message
    literal = analysis.by_level.replace("\\", "\\\\").replace('"', '\\"')
    subset = f'{column_node(analysis.by).text} != "{literal}"'
    if analysis.subset:
        subset = f"({analysis.subset}) & {subset}"
    return (
        f"{message} These are the rows where {quoted(analysis.by)} is {quoted(analysis.by_level)}. If they cannot "
        f"support the model, leave them out with the `subset` {subset}."
    )


@contextmanager
def advising_on_level(analysis: Analysis) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        error.args = (with_level_advice(str(error), analysis),)
        raise
