"""Which differences in a page the draws can excuse."""

import pytest

from bothways.audit.pages import PageCheck


def page(slope="3.93", p="0.52", k="0.3", tick="10", x="5.00"):
    figure = f'<svg><path d="M {x} 1"/><text>{tick}</text></svg>'
    return {"report.html": f"<p>Slope {slope}.</p>\n<p>p is {p} and k is {k}.</p>\n<div>{figure}</div>".encode()}


def checked(published, *reseeded):
    check = PageCheck(published, page())
    for other in reseeded:
        check.allow_for(other)
    return check


@pytest.mark.parametrize("edit", [{"slope": "3.94"}, {"slope": "−3.93"}, {"p": "0.53"}, {"tick": "20"}])
def test_with_the_same_draws_nothing_is_excused(edit):
    assert len(checked(page(**edit)).mismatches()) == 1


@pytest.mark.parametrize("edit", [{"p": "0.55"}, {"k": "0.4"}, {"tick": "20", "x": "9"}])
def test_what_another_seed_moves_is_excused_and_disclosed(edit):
    check = checked(page(**edit), page(p="0.50", x="7"))
    assert not check.mismatches()
    assert len(list(check.unchecked())) == 1


@pytest.mark.parametrize(
    "edit",
    [{"slope": "3.94"}, {"k": "0.5"}, {"p": "0.5 9"}, {"p": "<s>"}, {"tick": "10 (wrong)"}, {"tick": "10<image/>"}],
)
def test_what_no_seed_moves_is_still_checked(edit):
    assert checked(page(**edit), page(p="0.50", x="7")).mismatches()


def test_a_moved_shape_is_disclosed_unless_it_is_too_small_to_see():
    assert not list(checked(page(x="5.001")).unchecked())
    assert "1 figure" in next(checked(page(x="6")).unchecked())


def test_further_text_files_are_compared_too():
    (line,) = PageCheck({"tables/a.tex": b"x & 1.25"}, {"tables/a.tex": b"x & 1.24"}).mismatches()
    assert line.startswith("tables/a.tex has '1.25' for '1.24'")


def test_a_zero_may_tip_over_into_a_signed_number():
    check = PageCheck(page(k="+0.1"), page(k="0.0"))
    check.allow_for(page(p="0.50", k="0.0"))
    assert not check.mismatches()
