"""The report's figures, tables and methods as files of their own. All come from the view model alone."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence

from bothways.report.exports import latex, markdown
from bothways.report.exports.svg import figure_svg
from bothways.report.references import bibtex
from bothways.report.view import Document, Figure, Heading, Section, Table

_MOST_CHARACTERS = 30


def exported_files(document: Document) -> dict[str, bytes]:
    """By their names in reports/."""
    methods = [block for section in document.sections if section.role == "methods" for block in section.blocks]
    files = {"methods.md": markdown.prose(methods), "methods.tex": latex.prose(methods), "methods.bib": bibtex(methods)}
    for stem, block in named(document.sections):
        if isinstance(block, Figure):
            files[f"figures/{stem}.svg"] = figure_svg(block)
        else:
            files[f"tables/{stem}.tex"] = latex.table(block, stem)
            files[f"tables/{stem}.md"] = markdown.table(block)
    return {name: text.encode() for name, text in files.items()}


def named(sections: Sequence[Section]) -> Iterator[tuple[str, Figure | Table]]:
    """A name starts with the number that the report gives the figure or table, which makes it unique."""
    for number, section in enumerate(sections, 1):
        heading, counts = "", Counter[str]()
        for block in section.blocks if section.role in ("results", "appendix") else ():
            if isinstance(block, Heading):
                heading = block.text
            elif isinstance(block, Figure | Table):
                counts[block.kind] += 1
                parts = (str(number), str(counts[block.kind]), _slug(section.title), _slug(heading))
                yield "-".join(filter(None, parts)), block


def _slug(text: str) -> str:
    """Lower-case ASCII, which every file system and LaTeX's \\input take as it is."""
    unaccented = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    return "-".join(re.findall("[a-z0-9]+", unaccented.lower()))[:_MOST_CHARACTERS].rstrip("-")
