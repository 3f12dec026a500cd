"""report.html in Chromium."""

import re
from collections import Counter

import pypdfium2
import pytest

from support.awkward import HOSTILE

PHONE, DESK = 360, 1280
UNFOLD = "document.querySelectorAll('details').forEach(details => details.open = true)"
# The same text for each cell of the grid, with a spanning cell's in its first column.
GRID = """table => [...table.rows].map(row => [...row.cells].flatMap(
    cell => [cell.textContent.trim(), ...Array(cell.colSpan - 1).fill('')]))"""


@pytest.fixture(scope="module")
def opened(browser):
    """Each report is loaded once, and put back as it was for the next test."""
    pages = {}

    def page_of(reports, width=DESK, unfolded=True, scheme="light"):
        if reports not in pages:
            page, problems = browser.new_page(), []
            page.on("console", lambda message: problems.append(message.text))
            page.on("request", lambda sent: sent.url.startswith(("file:", "data:")) or problems.append(sent.url))
            page.goto((reports / "report.html").as_uri())
            page.evaluate("document.fonts.ready")
            assert not problems
            pages[reports] = page
        page = pages[reports]
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(media="null", color_scheme=scheme)
        page.evaluate(UNFOLD.replace("true", str(unfolded).lower()))
        return page

    return page_of


def test_the_first_key_leads_to_the_results(opened, demo):
    page = opened(demo / "reports", unfolded=False)
    skip = page.get_by_text("Skip to the results")
    assert skip.bounding_box()["y"] < 0
    page.keyboard.press("Tab")
    assert skip.bounding_box()["y"] > 0
    page.keyboard.press("Enter")
    assert page.evaluate("document.activeElement.tagName") == "MAIN"


@pytest.mark.parametrize("width", [PHONE, DESK])
def test_nothing_spills_out_of_the_page_or_a_figure(opened, reports, width):
    page = opened(reports, width)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    labels = page.evaluate(
        """[...document.querySelectorAll('svg text')].map(text => {
            const own = text.getBoundingClientRect(), box = text.ownerSVGElement.getBoundingClientRect();
            const gaps = [box.left - own.left, own.right - box.right, box.top - own.top, own.bottom - box.bottom];
            return {text: text.textContent, out: Math.max(...gaps)};
        })"""
    )
    assert labels and not [label for label in labels if label["out"] > 2]


def test_links_lead_somewhere_and_ids_are_unique(opened, reports):
    page = opened(reports)
    ids = page.evaluate("[...document.querySelectorAll('[id]')].map(element => element.id)")
    links = page.evaluate("[...document.querySelectorAll('a, use')].map(a => a.getAttribute('href') ?? a.href.baseVal)")
    inner = {link.removeprefix("#") for link in links if link.startswith("#")}
    files = {link for link in links if not link.startswith("#")}
    assert len(set(ids)) == len(ids) and inner and inner <= set(ids)
    assert all((reports / name).is_file() for name in files)
    shown = [*reports.glob("report.[pd]*"), *reports.glob("tables/*"), *reports.glob("figures/*")]
    assert {path.relative_to(reports).as_posix() for path in shown} <= files


def test_the_appendix_is_folded_until_a_link_leads_into_it(opened, demo):
    assert not re.search("<details[^>]", (demo / "reports" / "report.html").read_text())
    page = opened(demo / "reports", unfolded=False)
    formula = page.locator("details math").first
    assert not formula.is_visible()
    page.locator("nav a", has_text="Appendix").first.click()
    assert formula.bounding_box()["height"] > 10 and page.locator("details[open]").count() == 1
    assert 0 <= page.locator("summary").first.bounding_box()["y"] < 100
    page.locator("nav a", has_text="Provenance").click()
    assert 0 <= round(page.locator("h3", has_text="Provenance").bounding_box()["y"]) < 800


def test_a_phone_has_a_way_back_to_the_contents(opened, demo):
    page = opened(demo / "reports", PHONE)
    page.evaluate("scrollTo(0, document.body.scrollHeight)")
    back = page.get_by_role("link", name="Contents")
    assert 0 < back.bounding_box()["y"] < 800
    back.click()
    assert abs(page.locator("#contents").bounding_box()["y"]) < 5


def test_row_names_stay_in_view_and_hidden_columns_are_announced(opened, reports):
    tables = opened(reports, PHONE).evaluate(
        """async () => {
            await new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)));
            const boxes = [...document.querySelectorAll('.table .scroll')];
            boxes.forEach(box => box.scrollLeft = 1e4);
            return boxes.map(box => {
                const name = box.querySelector('tbody tr > :first-child:not([colspan])').getBoundingClientRect();
                const hint = getComputedStyle(box.parentElement.querySelector('figcaption'), '::after');
                const {left, right} = name;
                return {scrolls: box.scrollLeft > 0, hint: hint.visibility == 'visible', left, right};
            });
        }"""
    )
    assert {table["scrolls"] for table in tables} == {True, False}
    assert all(table["hint"] == table["scrolls"] for table in tables)
    assert all(table["left"] >= 15 and table["right"] < 0.6 * PHONE for table in tables if table["scrolls"])


def test_a_copied_table_keeps_its_grid(opened, demo):
    page = opened(demo / "reports")
    # As a reader drags: from the first text to the last.
    copies = page.evaluate(
        """[...document.querySelectorAll('table')].map(table => {
            const texts = [], walker = document.createTreeWalker(table, NodeFilter.SHOW_TEXT);
            for (let node; node = walker.nextNode(); ) if (node.parentElement.closest('th, td')) texts.push(node);
            getSelection().setBaseAndExtent(texts[0], 0, texts.at(-1), texts.at(-1).length);
            return [getSelection().toString(), (GRID)(table)];
        })""".replace("GRID", GRID)
    )
    assert page.locator("th[colspan]").count() and len(copies) > 20
    for text, grid in copies:
        pasted = [[cell.strip() for cell in row.split("\t")] for row in text.strip("\n").split("\n")]
        assert len({len(row) for row in grid}) == 1
        assert [row + [""] * (len(grid[0]) - len(row)) for row in pasted] == grid


@pytest.mark.parametrize("millimetres", [150, 190])
def test_no_table_is_wider_than_the_paper(opened, reports, millimetres):
    width = round(millimetres / 25.4 * 96)
    page = opened(reports, width)
    page.emulate_media(media="print")
    ends = page.evaluate("[...document.querySelectorAll('table, svg, math')].map(e => e.getBoundingClientRect().right)")
    assert 0.9 * width < max(ends) <= width + 1


def test_printing_unfolds_the_appendix_and_loses_no_number(opened, demo):
    page = opened(demo / "reports", unfolded=False)
    printed = pypdfium2.PdfDocument(page.pdf(format="A4", margin={"left": "20mm", "right": "20mm"}))
    text = " ".join(sheet.get_textpage().get_text_bounded() for sheet in printed)
    cells = " ".join(page.locator("td").all_text_contents())
    numbers = Counter(re.findall(r"\d+\.\d+", cells))
    assert len(numbers) > 200 and not numbers - Counter(re.findall(r"\d+\.\d+", text))


def luminance(colour):
    channels = [int(value) / 255 for value in re.findall(r"\d+", colour)[:3]]
    linear = [value / 12.92 if value <= 0.04045 else ((value + 0.055) / 1.055) ** 2.4 for value in channels]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


def test_everything_stands_out_on_a_dark_screen(opened, reports):
    page = opened(reports, scheme="dark")
    paper = luminance(page.evaluate("getComputedStyle(document.body).backgroundColor"))

    def contrasts(selector, name, part=None):
        colours = page.evaluate(
            """([selector, name, part]) => [...new Set(
                [...document.querySelectorAll(selector)].map(element => getComputedStyle(element, part)[name]))]""",
            [selector, name, part],
        )
        return [(luminance(colour) + 0.05) / (paper + 0.05) for colour in colours if colour != "none"]

    assert paper < 0.02
    assert min(contrasts("p, a, td, th, math, .number", "color")) >= 4.5
    assert min(contrasts(".fit", "backgroundColor", "::before")) >= 4.5
    assert min(contrasts("svg text", "fill")) >= 4.5
    assert min(contrasts("svg path", "stroke")) >= 3
    assert max(contrasts(".warning", "backgroundColor") + contrasts("svg rect[style]", "fill")) < 1.5


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_each_method_has_one_colour(opened, demo, scheme):
    pairs = opened(demo / "reports", scheme=scheme).evaluate(
        """[...document.querySelectorAll('.fit')].map(
            name => [name.textContent, getComputedStyle(name, '::before').backgroundColor])"""
    )
    pairs = set(map(tuple, pairs))
    assert len(pairs) == len(dict(pairs)) and len(set(dict(pairs).values())) == 7


def test_the_demos_tables_fit_and_their_decimal_points_line_up(opened, demo):
    page = opened(demo / "reports")
    assert page.evaluate("[...document.querySelectorAll('.scroll')].every(box => box.scrollWidth <= box.clientWidth)")
    columns = page.evaluate(
        """[...document.querySelectorAll('table')].flatMap(table => {
            const columns = {};
            for (const cell of table.querySelectorAll('td.right')) {
                const point = cell.textContent.indexOf('.'), range = new Range();
                if (point < 0 || cell.textContent.includes(' to ')) continue;  // an estimate with its interval
                range.setStart(cell.firstChild, point);
                range.setEnd(cell.firstChild, point + 1);
                (columns[cell.offsetLeft] ??= []).push(range.getBoundingClientRect().left);
            }
            return Object.values(columns).map(places => Math.max(...places) - Math.min(...places));
        })"""
    )
    assert len(columns) > 30 and max(columns) < 1.5


def test_text_stays_text(opened, awkward):
    page = opened(awkward / "reports")
    assert page.title() == page.locator("h1").inner_text() == HOSTILE and not page.locator("script").count()
    cells = set(page.locator("td, th").all_text_contents())
    assert HOSTILE in cells and all(any(level in cell for cell in cells) for level in ("=1+1", "größe"))
    assert any(text.startswith("</svg><scr") for text in page.locator("svg text").all_text_contents())
