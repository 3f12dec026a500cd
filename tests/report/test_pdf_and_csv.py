import csv
import html
import re

import numpy as np
import pypdfium2

from support.awkward import HOSTILE


def squeezed(text):
    return re.sub(r"[\s\u2060\ufffe\x02-]", "", text)


def pdf_text(reports):
    return squeezed(
        "".join(page.get_textpage().get_text_range() for page in pypdfium2.PdfDocument(reports / "report.pdf"))
    )


def test_no_ink_reaches_the_margins(reports):
    for page in pypdfium2.PdfDocument(reports / "report.pdf"):
        ink = page.render(scale=1, grayscale=True).to_numpy().squeeze() < 250
        columns, rows = np.flatnonzero(ink.any(axis=0)), np.flatnonzero(ink.any(axis=1))
        assert columns[0] >= 53 and columns[-1] <= ink.shape[1] - 53  # 20 mm is 57 points
        assert rows[0] >= 55 and rows[-1] <= ink.shape[0] - 35


def test_the_pdf_has_every_cell_and_heading_of_the_page(reports):
    page, text = (reports / "report.html").read_text(), pdf_text(reports)
    cells = {html.unescape(cell) for cell in re.findall(r">([^<]+)</(?:td|th|h3|figcaption)>", page)}
    words = {word for cell in cells for word in cell.split()}  # the lines of neighbouring cells may interleave
    assert len(words) > 200 and not [word for word in words if squeezed(word) not in text]


def test_text_stays_text_in_the_pdf(awkward):
    text = pdf_text(awkward / "reports")
    assert text.startswith(squeezed(HOSTILE)) and "速度[größe]" in text
    assert b"NotoSansCJK" in (awkward / "reports" / "report.pdf").read_bytes()


def test_no_csv_cell_is_a_spreadsheet_formula(awkward):
    cells = {cell for path in (awkward / "reports").glob("*.csv") for row in csv.reader(path.open()) for cell in row}
    assert {"'-ols", "'@SUM(A1)", HOSTILE} <= cells
    for cell in (cell for cell in cells if cell.startswith(("=", "+", "-", "@"))):
        assert np.isfinite(float(cell))


def test_page_one_has_the_first_answer_and_the_appendix_starts_by_page_seven(demo):
    pages = [page.get_textpage().get_text_range() for page in pypdfium2.PdfDocument(demo / "reports" / "report.pdf")]
    assert "Figure 1.1" in pages[0] and "Table 1.1" in pages[0]
    assert any(page.startswith("Contents") and "Appendix" in page for page in pages[1:7])
