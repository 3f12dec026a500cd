"""Keeps the pages of a report with very many figures small enough to open and to send."""

from dataclasses import replace

from bothways.report.exports.names import files_of
from bothways.report.view import Document, Figure, Paragraph, code, line

# About 6 MB. A count, unlike bytes, does not depend on the draws, so an audit elsewhere finds the same pages.
MOST_PANELS = 500


def abridged(document: Document) -> Document:
    """Every section's first figure has first claim, then its second, and so on. The rest keep only their captions."""
    files = {
        id(b): name for s in document.sections for b in s.blocks if isinstance(b, Figure) for name in files_of(s, b)
    }
    claims = [
        (rank, figure)
        for section in document.sections
        for rank, figure in enumerate(b for b in section.blocks if isinstance(b, Figure) and id(b) in files)
    ]
    room, captions = MOST_PANELS, {}
    for _, figure in sorted(claims, key=lambda claim: claim[0]):
        if (room := room - len(figure.panels)) < 0:
            caption = figure.caption + line(" It is in ", code(files[id(figure)]), ".")
            captions[id(figure)] = replace(figure, caption=caption, panels=(), legend=())
    if not captions:
        return document
    note = (
        f"To keep this report small, {len(captions):,} of its {len(claims):,} figures are only in the folder figures/ "
        "beside it. Their captions name the files."
    )
    sections = (replace(s, blocks=tuple(captions.get(id(b), b) for b in s.blocks)) for s in document.sections)
    return replace(document, opening=(*document.opening, Paragraph(line(note))), sections=tuple(sections))
