"""What the files of tables and figures are called. A name depends on no other analysis, and suits any file system."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace

from bothways.report.view import Block, Figure, Heading, Section, Table
from bothways.serial import digest

_MOST_CHARACTERS = 40
_CAPTION_WORDS = 3
_SHARED = "comparison"  # stands for the analysis in a section that draws on several
# Two hyphens part an analysis from its table, so no plain name has them.
_PLAIN = re.compile(r"[A-Za-z0-9]+([_-][A-Za-z0-9]+)*")
_RESERVED = re.compile(r"con|prn|aux|nul|com\d|lpt\d|(.*-)?[0-9a-f]{8}", re.IGNORECASE)  # by Windows, or by `_unique`


def files_of(section: Section, block: Block) -> tuple[str, ...]:
    """Their paths in reports/. The section has been through `with_names`."""
    if not isinstance(block, Figure | Table) or not block.name:
        return ()
    if isinstance(block, Figure):
        return (f"figures/{_prefix(section)}--{block.name}.svg",)
    if block.requested:
        return tuple(f"tables/{table_stem(block.name)}.{suffix}" for suffix in ("csv", "tex", "md", "docx"))
    return tuple(f"tables/{_prefix(section)}--{block.name}.{suffix}" for suffix in ("csv", "tex", "md"))


def table_stem(name: str) -> str:
    """For one of the config's `tables`. The config refuses two names that differ only in case."""
    return name if _is_plain(name) else _unique(name)


def with_names(sections: Sequence[Section]) -> list[Section]:
    """Each table and figure gets a name that no other of its analysis has."""
    taken: dict[str, set[tuple[str, str]]] = {}
    named = []
    for section in sections:
        own = taken.setdefault(section.name, set())
        blocks = tuple(_named(section.blocks, own))
        named.append(replace(section, blocks=blocks, appendix=tuple(_named(section.appendix, own))))
    return named


def _named(blocks: Sequence[Block], taken: set[tuple[str, str]]) -> Iterator[Block]:
    heading = ""
    for block in blocks:
        if isinstance(block, Heading):
            heading = block.text
        if not isinstance(block, Figure | Table) or (isinstance(block, Table) and block.requested):
            yield block
            continue
        name = next(name for name in _candidates(block, heading) if (block.kind, name) not in taken)
        taken.add((block.kind, name))
        yield replace(block, name=name)


def _candidates(block: Figure | Table, heading: str) -> Iterator[str]:
    name = _slug(block.name or heading) or block.kind
    yield name
    if not block.name:
        words = re.findall("[A-Za-z]+", "".join(span.text for span in block.caption if span.style == "plain"))
        name = "-".join([name, *words[:_CAPTION_WORDS]]).lower()[: 2 * _MOST_CHARACTERS].rstrip("-")
        yield name
    repeat = 2
    while True:
        yield f"{name}-{repeat}"
        repeat += 1


def _prefix(section: Section) -> str:
    """Some file systems ignore case, so a name with capitals is not plain."""
    name = section.name
    if not name:
        return _SHARED
    if _is_plain(name) and name == name.lower() and name != _SHARED:
        return name
    return _unique(name)


def _is_plain(name: str) -> bool:
    return len(name) <= _MOST_CHARACTERS and bool(_PLAIN.fullmatch(name)) and not _RESERVED.fullmatch(name)


def _unique(name: str) -> str:
    return f"{_slug(name)}-{digest(name)[:8]}".lstrip("-")


def _slug(text: str) -> str:
    """Lower-case ASCII, which every file system and LaTeX's \\input take as it is."""
    unaccented = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    return "-".join(re.findall("[a-z0-9]+", unaccented.lower()))[:_MOST_CHARACTERS].rstrip("-")
