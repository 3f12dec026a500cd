"""The report's figures, tables and methods as files of their own. All come from the view model alone."""

from pathlib import PurePosixPath

from bothways.report.exports import latex, markdown, spreadsheet, word
from bothways.report.exports.names import files_of
from bothways.report.exports.svg import figure_svg
from bothways.report.references import bibtex
from bothways.report.view import Document, Figure, Table


def exported_files(document: Document) -> dict[str, bytes]:
    """By their names in reports/."""
    methods = [block for section in document.sections if section.role == "methods" for block in section.blocks]
    texts = {"methods.md": markdown.prose(methods), "methods.tex": latex.prose(methods), "methods.bib": bibtex(methods)}
    files = {name: text.encode() for name, text in texts.items()}
    for section in document.sections:
        for block in section.blocks:
            for name in files_of(section, block):
                if isinstance(block, Figure):
                    files[name] = figure_svg(block).encode()
                elif isinstance(block, Table):
                    files[name] = _table_file(block, PurePosixPath(name))
    return files


def _table_file(table: Table, path: PurePosixPath) -> bytes:
    if path.suffix == ".docx":
        return word.table(table)
    if path.suffix == ".tex":
        return latex.table(table, path.stem).encode()
    return {".md": markdown.table, ".csv": spreadsheet.table}[path.suffix](table).encode()
