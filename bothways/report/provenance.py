"""The appendix's account of what the report was made from, and how to make it again."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from bothways.config.schema import WORDING, Analysis, Config
from bothways.report.graph import workflow_figure
from bothways.report.tables import headings, table
from bothways.report.view import Block, Cell, Heading, Paragraph, Row, code, line, marked
from bothways.results import Fit

_MOST_ANALYSES = 40
_MOST_CHARACTERS = 300
_MOST_UNWRAPPED = 24  # longer names would leave the values no room
_FROM_A_FRAME = (
    "This report was made in Python from a data frame. The same call with the same rows makes it again, but there is "
    "no file from which `bothways verify` could recompute it."
)


def provenance_blocks(
    config: Config, fits: Mapping[str, Sequence[Fit]], provenance: Mapping[str, Any]
) -> Iterator[Block]:
    software = ", ".join(f"{name} {version}" for name, version in provenance["versions"].items())
    yield Heading("Provenance")
    yield Paragraph(
        line(
            f"The seed is {config.seed}. ",
            code("manifest.json"),
            f" holds all of the following, and the SHA-256 of every published file. Software: {software}. ",
            "The digest of bothways's code is ",
            code(provenance["code"]),
            ".",
        )
    )
    if provenance["data"]:
        yield table(
            line("The data files."),
            headings("File", "SHA-256", text_columns=2),
            [[(Cell(path), Cell(digest))] for path, digest in provenance["data"].items()],
            wrapping=(0, 1),
        )
    shown = list(config.analyses.items())[:_MOST_ANALYSES]
    cut = f" Only the first {len(shown)} analyses are shown." if len(shown) < len(config.analyses) else ""
    longest = max(len(text) for name, analysis in shown for text in (name, *analysis.fits))
    yield table(
        line(f"The configuration, and the seed that each fit derives from it. Other keys have their defaults.{cut}"),
        headings("Analysis", "Key", "Value", text_columns=3),
        [_settings(name, analysis, fits[name]) for name, analysis in shown],
        wrapping=(0, 1, 2) if longest > _MOST_UNWRAPPED else (2,),
    )
    yield Heading("Reproducing it")
    inputs = {name for own in config.analyses.values() for name in (own.data, own.predict) if isinstance(name, str)}
    if not inputs <= provenance["data"].keys():
        yield Paragraph(marked(_FROM_A_FRAME))
        return
    yield Paragraph(
        line(
            "In the folder that holds the config, ",
            code("bothways run"),
            " makes this report again. ",
            code("bothways verify"),
            " recomputes it in a scratch folder and compares every number; given a bundle, it does the same for that.",
        )
    )
    simulates = any(analysis.simulate for analysis in config.analyses.values())
    imputes = any(fit.pooling for own in fits.values() for fit in own)
    yield workflow_figure({name: len(own) for name, own in fits.items()}, simulates, imputes)


def _settings(name: str, analysis: Analysis, fits: Sequence[Fit]) -> list[Row]:
    resolved = analysis.model_dump(mode="json", exclude_none=True)
    keys = {*analysis.model_dump(exclude_defaults=True), "family"} - {*WORDING, "fits"}
    values = [(key, _written(value)) for key, value in resolved.items() if key in keys]
    values += [(f"fits.{fit.label}", f"{_written(resolved['fits'][fit.label])}; seed {fit.seed}") for fit in fits]
    first, *rest = [(Cell(key), Cell(value)) for key, value in values]
    return [(Cell(name, rows=len(values)), *first), *rest]


def _written(value: Any) -> str:
    text = _flow(value)[1:-1] if isinstance(value, dict) else _flow(value)
    return text if len(text) <= _MOST_CHARACTERS else text[:_MOST_CHARACTERS] + "…"


def _flow(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_flow(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_flow, value)) + "]"
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
