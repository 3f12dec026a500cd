"""A page may differ from the implied one only in what nobody can see."""

import pytest

from bothways.audit.pages import page_differences


def page(slope="3.93", tick="10", path="M 5.00 1"):
    return f'<p>Slope {slope}.</p>\n<div><svg><path d="{path}"/><text>{tick}</text></svg></div>'.encode()


@pytest.mark.parametrize(
    "edit",
    [
        *({"slope": text} for text in ("3.94", "−3.93", "3.93 9", "<s>3.93")),
        *({"tick": text} for text in ("20", "10 (wrong)", "10<image/>")),
        *({"path": text} for text in ("M 6 1", "M 5.00 1 L 2 2")),
    ],
)
def test_every_visible_edit_is_found(edit):
    assert len(list(page_differences("report.html", page(**edit), page()))) == 1


def test_a_move_too_small_to_see_is_no_difference():
    assert not list(page_differences("report.html", page(path="M 5.001 1"), page()))


def test_further_text_files_are_compared_too():
    (line,) = page_differences("tables/a.tex", b"x & 1.25", b"x & 1.24")
    assert line.startswith("tables/a.tex has '1.25' for '1.24'")
