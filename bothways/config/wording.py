"""Refuses a label or a unit of something that does not exist, which would otherwise be ignored in silence."""

from collections.abc import Collection, Mapping

from bothways.config.schema import Analysis, Config
from bothways.errors import InputError, quoted, suggestion

_KEYS = ("labels", "units")


def needing_columns(config: Config, analyses: Mapping[str, Analysis]) -> list[str]:
    """The analyses whose files must be opened, as their formulas do not account for every label and unit."""
    written = {name: _written(analysis) for name, analysis in analyses.items()}
    anywhere = {text for own in written.values() for text in own}
    if any(_unknown(getattr(config, key), anywhere) for key in _KEYS):
        return list(analyses)
    return [
        name
        for name, analysis in analyses.items()
        if any(_unknown(_own(config, analysis, key), written[name]) for key in _KEYS)
    ]


def check_wording(config: Config, analyses: Mapping[str, Analysis], columns: Mapping[str, Collection[str]]) -> None:
    """`columns` are those in the files of the analyses `needing_columns`."""
    known = {name: [*_written(analysis), *columns.get(name, ())] for name, analysis in analyses.items()}
    for key in _KEYS:
        _require(key, getattr(config, key), [text for own in known.values() for text in own])
        for name, analysis in analyses.items():
            _require(f"analyses.{name}.{key}", _own(config, analysis, key), known[name])


def _own(config: Config, analysis: Analysis, key: str) -> list[str]:
    return [name for name in getattr(analysis, key) if name not in getattr(config, key)]


def _written(analysis: Analysis) -> list[str]:
    """The columns and expressions that an analysis spells out. Other checks see that these exist."""
    texts = [node.label for node in analysis.nodes if node.kind in ("name", "call")]
    return [*texts, analysis.nodes[1].label, *analysis.time_columns, *filter(None, [analysis.by])]


def _unknown(given: Collection[str], known: Collection[str]) -> list[str]:
    """Spaces in an expression do not count."""
    columns = set(known)
    expressions = {text.replace(" ", "") for text in known if "(" in text}
    return [name for name in given if name not in columns and name.replace(" ", "") not in expressions]


def _require(place: str, given: Collection[str], known: Collection[str]) -> None:
    if unknown := _unknown(given, known):
        raise InputError(
            f"{place}: {quoted(unknown[0])} is neither a column of the data nor an expression in the formula. "
            + suggestion(unknown[0], dict.fromkeys(filter(None, known)))
        )
