"""A report that is set in parts, read back by PDFium, which had no part in joining them."""

import re

import pypdfium2
import pypdfium2.raw as pdfium
import pytest

from bothways.report import pdf
from bothways.report.view import Cell, Document, Heading, Paragraph, Section, Table, line
from support.awkward import HOSTILE


def section(title, role):
    rows = tuple((Cell(f"row{index}"), Cell(f"{index}.5", "right")) for index in range(45))
    table = Table(line("Numbers"), ((Cell("Term"), Cell("Value", "right")),), (rows,))
    return Section(title, (table, Heading(f"Within {title}"), table), role=role)


DOCUMENT = Document(
    "Long",
    "",
    (Paragraph(line(HOSTILE, "\x00\x08 \\u0001")),),
    (*(section(f"Main{i}", "results") for i in range(3)), *(section(f"More{i}", "appendix") for i in range(3))),
)


@pytest.fixture(scope="module")
def content():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pdf, "MOST_TAGGED_CELLS", 0)
        patch.setattr(pdf, "PART_CELLS", 400)
        assert [len(run) for run in pdf._runs(DOCUMENT)] == [2, 1, 2, 1]
        first, second = pdf.render_pdf(DOCUMENT), pdf.render_pdf(DOCUMENT)
    assert first == second
    return first


def texts_of(content):
    return [page.get_textpage().get_text_range() for page in pypdfium2.PdfDocument(content)]


def test_it_has_the_words_of_the_whole_on_pages_numbered_in_turn(content):
    def words(pages):
        assert [text.split()[-1] for text in pages] == [str(number + 1) for number in range(len(pages))]
        joined = " ".join(word for text in pages for word in text.split()[:-1])
        return re.sub(r"Contents.*?(?=4 More0 Table)|Term Value ", "", joined)  # both depend on where pages break

    assert words(texts_of(content)) == words(texts_of(pdf.render_pdf(DOCUMENT)))
    assert '#panic("no")' in texts_of(content)[0] and "\ufffd\ufffd \\u0001" in texts_of(content)[0]
    assert pypdfium2.PdfDocument(content).get_metadata_value("Title") == "Long"


def test_bookmarks_contents_and_links_lead_to_the_headings(content):
    document, texts = pypdfium2.PdfDocument(content), texts_of(content)
    (contents,) = (index for index, text in enumerate(texts) if text.startswith("Contents"))
    bookmarks, page = list(document.get_toc()), document[contents]
    assert [own.level for own in bookmarks] == [0, 1] * 6
    whole = pypdfium2.PdfDocument(pdf.render_pdf(DOCUMENT))
    for own, same in zip(bookmarks[:4], whole.get_toc(), strict=False):  # in the first part
        assert own.get_dest().get_view()[1] == pytest.approx(same.get_dest().get_view()[1], abs=0.01)
    for bookmark in bookmarks:
        title, target = bookmark.get_title(), bookmark.get_dest().get_index()
        top = bookmark.get_dest().get_view()[1][1]
        assert title in document[target].get_textpage().get_text_bounded(bottom=top - 25, top=top)
        assert f"{title.partition(' ')[2]} {target + 1}" in " ".join(texts[contents].split())
    links = (
        pdfium.FPDFAnnot_GetLink(pdfium.FPDFPage_GetAnnot(page, at))
        for at in range(pdfium.FPDFPage_GetAnnotCount(page))
    )
    linked = [pdfium.FPDFDest_GetDestPageIndex(document, pdfium.FPDFLink_GetDest(document, link)) for link in links]
    # A section's title and its page's number are a link each.
    assert linked == [own.get_dest().get_index() for own in bookmarks for _ in range(2 - own.level)]
