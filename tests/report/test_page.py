"""report.html in Chromium."""

import pytest

from support.awkward import HOSTILE


def opened(browser, reports, width=1280):
    page, problems = browser.new_page(viewport={"width": width, "height": 800}), []
    page.on("console", lambda message: problems.append(message.text))
    page.on("request", lambda request: request.url.startswith(("file:", "data:")) or problems.append(request.url))
    page.goto((reports / "report.html").as_uri())
    page.evaluate("document.fonts.ready")
    assert not problems
    return page


@pytest.mark.parametrize("width", [360, 1280])
def test_nothing_spills_out_of_the_page_or_a_figure(browser, reports, width):
    page = opened(browser, reports, width)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    labels = page.evaluate(
        """[...document.querySelectorAll('svg text')].map(text => {
            const own = text.getBoundingClientRect(), box = text.ownerSVGElement.getBoundingClientRect();
            const gaps = [box.left - own.left, own.right - box.right, box.top - own.top, own.bottom - box.bottom];
            return {text: text.textContent, out: Math.max(...gaps)};
        })"""
    )
    assert labels and not [label for label in labels if label["out"] > 2]


def test_links_lead_somewhere_and_ids_are_unique(browser, reports):
    page = opened(browser, reports)
    ids = page.evaluate("[...document.querySelectorAll('[id]')].map(element => element.id)")
    links = page.evaluate("[...document.querySelectorAll('a, use')].map(a => a.getAttribute('href') ?? a.href.baseVal)")
    assert len(set(ids)) == len(ids) and links and {link.removeprefix("#") for link in links} <= set(ids)
    page.locator("nav a", has_text="Estimates").first.click()
    assert abs(page.locator("h3", has_text="Estimates").first.bounding_box()["y"]) < 5


def test_the_demo_has_every_part(browser, demo):
    page = opened(browser, demo / "reports")
    assert "overdispersed" in page.locator("#findings").inner_text()
    first = page.locator("main > section").first
    headings = [text.split(" ", 1)[1] for text in first.locator("h3").all_inner_texts()]
    parts = ["Data", "Model and priors", "Estimates", "Fitted curve", "Posterior densities", "Predictions"]
    assert {*parts, "Analysis of variance", "Sampler diagnostics"} <= set(headings)
    assert first.locator("math").first.bounding_box()["height"] > 10
    assert page.evaluate("[...document.querySelectorAll('.scroll')].every(box => box.scrollWidth <= box.clientWidth)")


def test_each_method_has_one_colour(browser, demo):
    pairs = opened(browser, demo / "reports").evaluate(
        "[...document.querySelectorAll('.fit')].map(e => [e.textContent, e.style.getPropertyValue('--colour')])"
    )
    pairs = set(map(tuple, pairs))
    assert len(pairs) == len(dict(pairs)) == len(set(dict(pairs).values())) == 7


def test_decimal_points_line_up(browser, demo):
    columns = opened(browser, demo / "reports").evaluate(
        """[...document.querySelectorAll('table')].flatMap(table => {
            const columns = {};
            for (const cell of table.querySelectorAll('td.right')) {
                const point = cell.textContent.indexOf('.'), range = new Range();
                if (point < 0) continue;
                range.setStart(cell.firstChild, point);
                range.setEnd(cell.firstChild, point + 1);
                (columns[cell.offsetLeft] ??= []).push(range.getBoundingClientRect().left);
            }
            return Object.values(columns).map(places => Math.max(...places) - Math.min(...places));
        })"""
    )
    assert len(columns) > 30 and max(columns) < 1.5


def test_text_stays_text(browser, awkward):
    page = opened(browser, awkward / "reports")
    assert page.title() == page.locator("h1").inner_text() == HOSTILE and not page.locator("script").count()
    assert {HOSTILE, "速度[=1+1]", "速度[größe]"} <= set(page.locator("td").all_inner_texts())
    assert any(text.startswith("</svg><scr") for text in page.locator("svg text").all_text_contents())
