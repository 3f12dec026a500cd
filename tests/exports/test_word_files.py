"""report.docx, read back by python-docx, by LibreOffice and by `verify`."""

import io
import shutil
import subprocess
import time
from zipfile import ZipFile

import docx
import pypdfium2
import pytest
from PIL import Image

from bothways.audit.pages import page_differences
from bothways.report.exports import word
from bothways.report.exports.names import with_names
from bothways.report.exports.word.pictures import pictures
from bothways.report.view import Cell, Document, Equations, Figure, Heading, Panel, Paragraph, Section, Table, line

TEXT = "</w:t> &amp; \x00 größe"
SHOWN = TEXT.replace("\x00", "\ufffd")
TABLE = Table(
    line("Slopes"),
    ((Cell(), Cell("ols", "center", columns=2)),),
    (((Cell(TEXT, rows=2), Cell("3.932", "right"), Cell("0.416", "right")), (Cell("1", "right"), Cell("2", "right"))),),
    notes=(line("A note"),),
)
PANEL = Panel(line("Red"), '<svg viewBox="0 0 100 20"><rect width="100" height="20" fill="#ff0000"/></svg>', "")
FIGURE = Figure(line(TEXT), (PANEL,) * 5, 1, name="red")


def report():
    blocks = (Heading(TEXT), Paragraph(line(TEXT)), Equations(("y_i = beta^2 / (a + b)",)), TABLE, FIGURE)
    appendix = Section("Details", (FIGURE,), role="appendix", name="a")
    document = Document(TEXT * 30, "", (), tuple(with_names([Section("Cars", blocks, name="a"), appendix])))
    return word.report(document, pictures(document))


@pytest.fixture(scope="module")
def content():
    return report()


def test_it_has_real_headings_tables_and_pictures(content):
    document = docx.Document(io.BytesIO(content))
    styled = [(own.style.name, own.text) for own in document.paragraphs]
    assert {("Heading 1", "1\u2002Cars"), ("Heading 2", f"1.1\u2002{SHOWN}"), ("Body Text", SHOWN)} < set(styled)
    assert ("Equation", "yi = β2/(a + b)\u2009") in styled
    assert styled[-1][1].endswith("It is in figures/a--red-2.svg.")
    cells = [[cell.text for cell in row.cells] for row in document.tables[0].rows]
    assert cells == [["", "ols", "ols"], [SHOWN, "3.932", "0.416"], ["", "1", "2"]]
    assert len(document.inline_shapes) == 2


def test_its_bytes_do_not_depend_on_the_time(content, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 2e9)
    assert report() == content


def edited(content, change):
    result = io.BytesIO()
    with ZipFile(io.BytesIO(content)) as source, ZipFile(result, "w") as target:
        for name in source.namelist():
            target.writestr(name, change(name, source.read(name)))
    return result.getvalue()


def repainted(box):
    def change(name, part):
        if not name.endswith(".png"):
            return part
        picture, result = Image.open(io.BytesIO(part)), io.BytesIO()
        picture.paste("blue", box)
        picture.save(result, "PNG", compress_level=1)
        return result.getvalue()

    return change


def test_verify_sees_every_edit_but_not_compression(content):
    def differences(published):
        return " ".join(page_differences("report.docx", published, content))

    assert not differences(edited(content, repainted((0, 0, 0, 0))))
    assert "draws picture 1 differently" in differences(edited(content, repainted((50, 50, 52, 52))))
    assert "'3.933' for '3.932'" in differences(edited(content, lambda _, part: part.replace(b">3.932<", b">3.933<")))
    assert "vanish" in differences(edited(content, lambda _, part: part.replace(b"<w:b/>", b"<w:vanish/>")))
    assert "not a readable" in differences(content[:-100])


@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
def test_libreoffice_shows_it(content, tmp_path):
    (tmp_path / "report.docx").write_bytes(content)
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", "pdf", "report.docx"]
    subprocess.run(command, cwd=tmp_path, capture_output=True, check=True, timeout=120)
    pages = pypdfium2.PdfDocument(tmp_path / "report.pdf")
    assert "3.932 0.416" in "".join(page.get_textpage().get_text_range() for page in pages)
    pixels = [page.render(rev_byteorder=True).to_numpy()[..., :3].astype(int) for page in pages]
    red = sum((abs(own - (255, 0, 0)).max(axis=-1) < 20).sum() for own in pixels)
    assert red == pytest.approx(5 * 475.2**2 / 5, rel=0.05)
