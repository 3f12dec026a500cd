"""Figures, tables and methods as files, from a hand-made view model and from real fits."""

import copy
import re
import shutil
import subprocess
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pypdfium2
import pytest
import typst
from markdown_it import MarkdownIt

from bothways.config.schema import Config
from bothways.pipeline.publish import PUBLISHABLE
from bothways.report.abridged import MOST_PANELS, abridged
from bothways.report.document import build_document
from bothways.report.exports import exported_files, latex, markdown
from bothways.report.exports.names import files_of, with_names
from bothways.report.exports.svg import figure_svg
from bothways.report.html import render_html
from bothways.report.pdf import render_pdf
from bothways.report.section import build_section
from bothways.report.view import Cell, Document, Figure, Heading, Panel, Section, Span, Table, code, line, math
from support import cars
from support.fitting import fit

AWKWARD = r"[a](b) *c* _d_ `e` <f> | \input{g} 5% & $h$ #i ~ ^ -- www.j.org"
VERSIONS = {"bothways": "9.1", "python": "3.99", "numpy": "7.7", "statsmodels": "8.8"}
TABLE = Table(
    line("Of ", math("sigma^2"), " in ", code("y ~ `a b`")),
    ((Cell(), Cell("ols", "center", columns=2)), (Cell("Term"), Cell("Low", "right"), Cell("High", "right"))),
    (
        (
            (Cell(AWKWARD, rows=2), Cell("−1.5", "right"), Cell("2×10⁻⁹", "right")),
            (Cell("[3,", "right"), Cell("4]", "right")),
        ),
    ),
)


def document_of(formula="dist ~ speed", data=None, **keys):
    subject = fit(formula, cars() if data is None else data, checks=True, **keys)._subject
    config = Config.model_construct(analyses={"model": subject.analysis})
    provenance = {"versions": VERSIONS, "code": "", "data": {"cars.csv": ""}}
    return build_document(config, [build_section(subject)], {"model": subject.fits}, provenance)


@pytest.fixture(scope="module")
def document():
    stated = {"prior": {"mean": [0, 1], "variance": 100, "a": 1, "b": 3}, "ess": 400}
    return document_of(subset="dist < 100", fits={"ols": {"se": "hc3"}, "gibbs": stated})


def test_markdown_keeps_text_and_puts_each_cell_in_its_column():
    page = ElementTree.fromstring(f"<r>{MarkdownIt().enable('table').render(markdown.table(TABLE))}</r>")
    assert "".join(page[0].itertext()) == "Of σ^2 in y ~ `a b`"
    assert [[cell.text or "" for cell in row] for row in page.iter("tr")] == [
        ["Term", "ols, Low", "ols, High"],
        [AWKWARD, "−1.5", "2×10⁻⁹"],
        ["", "[3,", "4]"],
    ]


def test_latex_keeps_text_and_puts_each_cell_in_its_column():
    text = latex.table(TABLE, "t")
    assert r"\input" not in text and r"5\% \& \$h\$ \#i" in text and text.isascii()
    assert r" & \multicolumn{2}{c}{ols} \\" in text and "\n & {[}3, & 4{]} \\\\" in text
    assert r"$-$1.5 & 2$\times$10$^{-9}$" in text


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_latex_compiles(document, tmp_path):
    long = Table(TABLE.caption, TABLE.header, TABLE.groups * 40)
    texts = [text.decode() for name, text in exported_files(document).items() if name.endswith(".tex")]
    body = "\n\\clearpage\n".join([*texts, latex.table(TABLE, "short"), latex.table(long, "long")])
    preamble = r"\documentclass{article}\usepackage{amsmath,booktabs,graphicx,longtable}\begin{document}"
    (tmp_path / "paper.tex").write_text(f"{preamble}\n{body}\n\\end{{document}}", encoding="utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, check=False)
    assert done.returncode == 0, done.stdout[-1000:]


def test_a_figure_draws_each_panel_in_its_own_place():
    """The panels share an id, as matplotlib's do. Each must still use its own."""

    def panel(colour):
        shape = f'<defs><rect id="a" width="100" height="50" fill="{colour}"/></defs><use xlink:href="#a"/>'
        return Panel(line(AWKWARD * 2), f'<svg viewBox="0 0 100 50">{shape}</svg>', "")

    panels = tuple(map(panel, ("#ff0000", "#00ff00", "#0000ff")))
    svg = figure_svg(Figure(line("Why"), panels, 2, line(Span("ols", "fit", "#123456"))))
    words = "".join("".join(ElementTree.fromstring(svg).itertext()).split())
    assert words == "Why●ols" + AWKWARD.replace(" ", "") * 6
    source = "#set page(width: auto, height: auto, margin: 0pt)\n#image(bytes(sys.inputs.svg))"
    pixels = pypdfium2.PdfDocument(typst.compile(source.encode(), sys_inputs={"svg": svg}))[0]
    pixels = pixels.render(rev_byteorder=True).to_numpy()[..., :3]
    red, green, blue = (np.argwhere((pixels == colour).all(axis=-1)) for colour in 255 * np.eye(3))
    assert [len(red), len(green), len(blue)] == pytest.approx([237.6 * 118.8] * 3, rel=0.03)
    assert red[:, 1].max() <= green[:, 1].min() and red[:, 0].max() < blue[:, 0].min()


def names_for(analyses):
    sections = with_names([Section("", (TABLE, Heading(name), TABLE, TABLE), name=name) for name in analyses])
    return {s.name: [name for block in s.blocks for name in files_of(s, block)] for s in sections}


def test_names_are_safe_unique_and_depend_on_no_other_analysis():
    analyses = [
        "Cars",
        "cars",
        "../../x",
        "車",
        "速",
        "",
        "comparison",
        "Größe é",
        "a" * 500,
        "con",
        "1-1",
        "a--b",
        "a[1]",
    ]
    analyses.append(names_for(["Cars"])["Cars"][0].removeprefix("tables/").partition("--")[0])
    names = names_for(analyses)
    assert names == names_for(analyses[::-1]) == {name: names_for([name])[name] for name in analyses}
    files = [name for own in names.values() for name in own]
    for name in (*analyses, "cars--cars", "cars--table", "x.tex", "/x", "Main_1"):
        if name != "Cars":  # the config refuses it beside "cars"
            files += files_of(Section("", ()), replace(TABLE, name=name, requested=True))
    assert len({name.lower() for name in files}) == len(files) and max(map(len, files)) < 150
    assert all(map(PUBLISHABLE.fullmatch, files))
    assert {"tables/cars--cars.tex", "tables/Main_1.docx"} < set(files) and "tables/con.md" not in files


def test_pages_with_too_many_figures_keep_the_first_of_each_analysis_and_name_the_files_of_the_rest(document):
    assert abridged(document) is document
    figures = [block for own in document.sections if own.name for block in own.blocks if isinstance(block, Figure)]
    results = Section("Results", tuple(figures))
    panels = [len(block.panels) for block in results.blocks if isinstance(block, Figure)]
    copies = MOST_PANELS // (panels[0] + panels[1])
    whole = Document("", "", (), tuple(replace(copy.deepcopy(results), name=f"a{i}") for i in range(copies)))
    short = abridged(whole)
    page, files = render_html(short), exported_files(whole)
    assert page.count("<svg") <= MOST_PANELS < copies * sum(panels)
    assert page.count("<strong>Figure ") == copies * len(panels)
    for section in short.sections:
        assert [len(block.panels) for block in section.blocks if isinstance(block, Figure)][:2] == panels[:2]
    left_out = re.findall(r"It is in <code>(.*?)</code>", page)
    assert len(set(left_out)) == len(left_out) > 0 and set(left_out) < set(files)
    assert f"{len(left_out)} of its {copies * len(panels)} figures are only in" in page
    assert render_pdf(Document("", "", short.opening, short.sections[-1:])).startswith(b"%PDF")


def test_a_pdf_is_tagged_unless_its_tables_are_very_long(monkeypatch):
    monkeypatch.setattr("bothways.report.pdf.MOST_TAGGED_CELLS", 5)
    one, two = (render_pdf(Document("t", "", (), (Section("s", (TABLE,) * count),))) for count in (1, 2))
    assert b"/StructTreeRoot" in one and b"/StructTreeRoot" not in two


def test_every_figure_and_table_of_the_results_is_a_file(document):
    files = exported_files(document)
    kinds = [block.kind for section in document.sections if section.role != "about" for block in section.blocks]
    assert sum(name.endswith(".svg") for name in files) == kinds.count("figure") > 2
    assert sum(name.endswith(".csv") for name in files) == kinds.count("table") > 2
    for name in (name for name in files if name.endswith(".svg")):
        ids = [element.get("id") for element in ElementTree.fromstring(files[name]).iter() if element.get("id")]
        assert len(ids) == len(set(ids)) and set(re.findall(r'(?:href="|url\()#([\w-]+)', files[name].decode())) <= set(
            ids
        )


def test_the_methods_say_what_was_done_and_cite_only_that(document):
    files = {name: text.decode() for name, text in exported_files(document).items()}
    for words in (
        "to 49 observations in the subset ",
        "Of 50 rows, we left out 1 outside the subset.",
        "HC3 standard errors (MacKinnon and White, 1985)",
        "speed: mean 1, SD 10",
        "shape 0.5, rate 1.5",
        "effective sample size of 400",
        "statsmodels 8.8 (Seabold and Perktold, 2010)",
    ):
        assert words in files["methods.md"] and words in files["methods.tex"] and words in render_html(document)
    text, references = files["methods.md"].split("## References")
    cited = set(re.findall(r"\((\w+)[^()]*, (\d{4})\)", text))
    assert cited == set(re.findall(r"^(\w+),.* \((\d{4})\)\.", references, re.MULTILINE))
    assert files["methods.bib"].count("@") == len(cited) and "scikit-learn" not in text


def test_the_methods_own_up_to_a_fit_without_estimates():
    data = cars().assign(fast=cars().speed > 15)
    text = exported_files(document_of("fast ~ speed", data, family="binomial", fits={"mle": None}))["methods.md"]
    assert b"logistic regression" in text and b"(this gave no estimates)" in text
    assert b"credible" not in text and b"R-hat" not in text
