"""The report, or one table, as a Word document. python-docx keeps the package; the body is written as XML text, since
its objects take a millisecond for each cell, and even its parsed XML ten times the memory.
"""

import io
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from itertools import chain
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

import docx
from docx.image.image import Image
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls, qn
from docx.shared import Pt

from bothways.report import formulas
from bothways.report.exports.names import files_of
from bothways.report.exports.word.tables import TEXT_POINTS, table_xml
from bothways.report.exports.word.text import equation, paragraph, runs
from bothways.report.text import one_line
from bothways.report.view import Document, Equations, Figure, Heading, Paragraph, Section, Span, Table, code, line

_EPOCH = datetime(1980, 1, 1)  # the earliest date of a zip file
_A4 = (595.3, 841.9)
_TALLEST_PICTURE = 660  # points, which leaves room for a caption
_LONGEST_PROPERTY = 255
_UNUSED_PARTS = (RELATIONSHIP_TYPE.THUMBNAIL, RELATIONSHIP_TYPE.CUSTOM_XML, RELATIONSHIP_TYPE.NUMBERING)
_TONES = {"plain": "BodyText", "warning": "Warning", "failure": "Failure"}


def report(document: Document, pictures: Mapping[int, Sequence[bytes]]) -> bytes:
    """`pictures` has PNG files by the id of their figure. A figure without any keeps its caption."""
    file = _File(document.title)
    blocks = (block for section in document.sections for block in section.blocks if isinstance(block, Figure))
    drawn = {id(own): [file.picture(png, own) for png in pictures[id(own)]] for own in blocks if id(own) in pictures}
    opening = [paragraph("Title", line(document.title)), paragraph("Subtitle", line(document.subtitle))]
    opening += [paragraph(_TONES[block.tone], block.spans) for block in document.opening]
    sections = (_section(section, number, drawn) for number, section in enumerate(document.sections, 1))
    return file.saved(chain(opening, *sections))


def table(block: Table) -> bytes:
    return _File(block.name).saved([paragraph("Caption", block.caption), table_xml(block)])


def _section(section: Section, number: int, pictures: Mapping[int, Sequence[str]]) -> Iterator[str]:
    """Headings, tables and figures have the numbers that the PDF gives them."""
    counts = Counter[str]()
    new_page = "<w:pageBreakBefore/>" if section.role == "appendix" else ""
    yield paragraph("Heading1", line(f"{number}\u2002{section.title}"), new_page)
    for block in section.blocks:
        counts[block.kind] += 1
        place = f"{number}.{counts[block.kind]}"
        match block:
            case Heading():
                yield paragraph("Heading2", line(f"{place}\u2002{block.text}"))
            case Paragraph():
                yield paragraph(_TONES[block.tone], block.spans)
            case Equations():
                yield from map(equation, block.formulas)
            case Table():
                yield paragraph("Caption", line(Span(f"Table {place}.", "strong"), " ", *block.caption))
                yield table_xml(block)
            case Figure():
                caption = line(Span(f"Figure {place}.", "strong"), " ", *block.caption)
                if id(block) in pictures:
                    yield paragraph("Caption", caption)
                    yield from pictures[id(block)]
                    continue
                for name in files_of(section, block) if block.panels else ():
                    caption += line(" It is in ", code(name), ".")
                yield paragraph("Caption", caption, '<w:keepNext w:val="0"/>')


class _File:
    """An A4 document with our styles, and nothing that tells when or where it was made."""

    def __init__(self, title: str) -> None:
        self._document = docx.Document()
        self._pictures = 0
        self._document.styles.element[:] = parse_xml(Path(__file__).with_name("styles.xml").read_bytes())
        for owner in (self._document.part.package, self._document.part):
            for key, relation in list(owner.rels.items()):
                if relation.reltype in _UNUSED_PARTS or relation.reltype.endswith("/stylesWithEffects"):
                    del owner.rels[key]
        for setting in self._document.settings.element.iter(qn("w:compatSetting")):
            if setting.get(qn("w:name")) == "compatibilityMode":
                setting.set(qn("w:val"), "15")  # or Word opens it as a file of 2010
        properties = self._document.core_properties
        properties.title = one_line(title)[:_LONGEST_PROPERTY]
        properties.author = properties.comments = ""
        properties.created = properties.modified = _EPOCH
        page = self._document.sections[0]
        page.page_width, page.page_height = map(Pt, _A4)
        page.left_margin = page.right_margin = page.top_margin = page.bottom_margin = Pt((_A4[0] - TEXT_POINTS) / 2)
        page_number = f'<w:fldSimple {nsdecls("w")} w:instr="PAGE">{runs(line("1"))}</w:fldSimple>'
        page.footer.paragraphs[0]._p.append(parse_xml(page_number))

    def picture(self, png: bytes, figure: Figure) -> str:
        image = Image.from_blob(png)
        width = min(TEXT_POINTS, _TALLEST_PICTURE * image.px_width / image.px_height)
        inline = self._document.part.new_pic_inline(io.BytesIO(png), Pt(width))
        self._pictures += 1
        description = "".join(map(formulas.plain, figure.caption))
        inline.docPr.attrib.update(
            {"id": str(self._pictures), "name": f"Picture {self._pictures}", "descr": description}
        )
        return f'<w:p><w:pPr><w:pStyle w:val="Figure"/></w:pPr><w:r><w:drawing>{inline.xml}</w:drawing></w:r></w:p>'

    def saved(self, blocks: Iterable[str]) -> bytes:
        """The blocks are packed as they come, so their pictures must have been added."""
        dated, undated = io.BytesIO(), io.BytesIO()
        self._document.save(dated)
        with ZipFile(dated) as source, ZipFile(undated, "w") as target:
            for name in source.namelist():
                member = ZipInfo(name)
                member.compress_type = ZIP_STORED if name.endswith(".png") else ZIP_DEFLATED
                with target.open(member, "w") as part:
                    if name != "word/document.xml":
                        part.write(source.read(name))
                        continue
                    before, opening, after = source.read(name).partition(b"<w:body>")
                    part.writelines(chain([before, opening], map(str.encode, blocks), [after]))
        return undated.getvalue()
