"""Puts the pages of a long report's parts on those of its frame. See pdf.py."""

import io
from collections.abc import Iterator, Sequence
from typing import Any

from pypdf import PdfReader, PdfWriter
from pypdf.generic import ArrayObject, DictionaryObject, NameObject, StreamObject

_HEADROOM = 10  # Typst's bookmarks lead to so many points above their headings


class Part:
    def __init__(self, content: bytes) -> None:
        self._reader = PdfReader(io.BytesIO(content))
        self.pages = list(self._reader.pages)

    def heading_places(self) -> Iterator[tuple[int, float]]:
        """The page of each heading, and how many points it is below the top."""
        for bookmark in _flattened(self._reader.outline):
            page = self._reader.get_destination_page_number(bookmark)
            assert page is not None
            yield page, float(self.pages[page].mediabox.top - bookmark.top) + _HEADROOM


def _flattened(outline: Sequence[Any]) -> Iterator[Any]:
    for entry in outline:
        yield from _flattened(entry) if isinstance(entry, list) else [entry]


def joined(frame: bytes, main: Sequence[Part], appendix: Sequence[Part]) -> bytes:
    """The frame's pages between those of the main part and of the appendix have the contents."""
    first, last = ([page for part in parts for page in part.pages] for parts in (main, appendix))
    writer, file = PdfWriter(io.BytesIO(frame), full=True), io.BytesIO()
    pages: list[Any] = list(writer.pages)
    draw = StreamObject()
    draw.set_data(b"/Part Do\n")
    drawn = writer._add_object(draw)
    for page, own in (*zip(pages, first, strict=False), *zip(pages[len(pages) - len(last) :], last, strict=True)):
        # As a form, the page keeps its own names for fonts, and its stream need not be unpacked.
        form: Any = own["/Contents"].clone(writer)
        form[NameObject("/Type")], form[NameObject("/Subtype")] = NameObject("/XObject"), NameObject("/Form")
        form[NameObject("/BBox")] = own.mediabox
        form[NameObject("/Resources")] = own.raw_get("/Resources").clone(writer)
        forms = DictionaryObject({NameObject("/Part"): form.indirect_reference})
        page[NameObject("/Resources")] = DictionaryObject({**page["/Resources"], NameObject("/XObject"): forms})
        page[NameObject("/Contents")] = ArrayObject([drawn, page.raw_get("/Contents")])
    writer.write(file)
    return file.getvalue()
