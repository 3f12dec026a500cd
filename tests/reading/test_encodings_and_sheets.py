"""Code pages, tabs, and the sheet that is read."""

from datetime import time, timedelta
from pathlib import Path

import openpyxl
import pytest

LABELS = {
    "cp1250": ["Łódź", "mężczyzna", "średni"],
    "cp1251": ["контроль", "лечение", "плацебо"],
    "cp1252": ["Männer", "Größe", "Köln"],
    "cp1253": ["άνδρας", "γυναίκα", "παιδί"],
    "cp1254": ["kadın", "düşük", "İstanbul"],
    "cp932": ["東京", "大阪", "いいえ"],
    "gbk": ["对照组", "治疗组", "北京"],
}


def labelled(labels):
    return "x;y;g\n" + "".join(f"{n};{n % 4},5;{labels[n % len(labels)]}\n" for n in range(30))


@pytest.mark.parametrize("encoding", LABELS)
def test_windows_code_pages_need_no_key(read, encoding):
    assert read(labelled(LABELS[encoding]).encode(encoding), "g")["g"][:3] == LABELS[encoding]


@pytest.mark.parametrize(("labels", "encoding"), [(["м", "ж"], "cp1251"), (["µg/l", "mg/l"], "cp1252")])
def test_text_too_short_to_tell_needs_the_key_only_where_it_is_used(read, refusal, labels, encoding):
    content = labelled(labels).encode(encoding)
    assert "column 'g': row 1 (line 2 of the file) has characters whose encoding" in refusal(content, "g")
    assert read(content, "g", encoding=encoding)["g"][:2] == labels
    assert read(content)["y"][:2] == [0.5, 1.5]


def test_a_name_that_cannot_be_decoded_asks_for_the_key(refusal):
    assert "the header has characters whose encoding" in refusal("x,µ\n1,2\n".encode("cp1252"), "x", "µ")


def test_rows_in_two_encodings_do_not_become_two_labels(refusal):
    content = labelled(LABELS["cp1252"]).encode("cp1252") + "1;2;Köln\n".encode()
    assert "`encoding`" in refusal(content, "g")


def test_single_tabs_keep_empty_cells_and_spaces(read, refusal):
    assert read("g\tx\ty\nNew York\t\t1\nArm 2\t\t3\n", "g", "x", "y") == {
        "g": ["New York", "Arm 2"],
        "x": [None, None],
        "y": [1, 3],
    }
    assert "line 3 has 2 cells" in refusal("g\tx\ty\nOhio\t1\t2\nNew York\t3\n", "y")


def saved(folder, hidden=(), merged=(), **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for row in rows:
            sheet.append(row)
        for cells in merged:
            sheet.merge_cells(cells)
    book.save(folder / "book.xlsx")
    return folder / "book.xlsx"


def test_a_hidden_sheet_is_read_only_by_name(read, refusal, tmp_path):
    old = [["x", "y"], [1, 2]]
    assert read(saved(tmp_path, ["old"], old=old, new=[["x", "y"], [3, 4]])) == {"x": [3], "y": [4]}
    path = saved(tmp_path, ["old"], old=old, new=[["X", "Y"], [3, 4]])
    assert "'old' (hidden) and 'new'. Choose one with the `sheet` key" in refusal(path)
    assert read(path, sheet="old") == {"x": [1], "y": [2]}


def test_a_merged_label_holds_for_each_of_its_rows(read, tmp_path):
    rows = [["g", "y"], [], ["a", 1], [None, 5], ["b", 2], [None, 4], [None, 9]]
    path = saved(tmp_path, merged=["A1:A2", "B1:B2", "A3:A4", "A5:A6"], data=rows)
    assert read(path, "g", "y") == {"g": ["a", "a", "b", "b", None], "y": [1, 5, 2, 4, 9]}


def test_so_it_does_in_an_opendocument_sheet(read):
    """The table starts at C3, and the first sheet has a merged cell of its own."""
    found = read(Path(__file__).parent / "data" / "merged.ods", "g", "y")
    assert found == {"g": ["a", "a", "b", "b", None], "y": [1, 5, 2, 4, 9]}


def test_skip_rows_counts_as_the_sheet_does(read, tmp_path):
    rows = [[], ["Title"], ["x", "y"], ["two\nlines", "kg"], [1, 2], [3, 5]]
    assert read(saved(tmp_path, data=rows), skip_rows=[4]) == {"x": [1, 3], "y": [2, 5]}


@pytest.mark.parametrize("spans", [[timedelta(hours=30), timedelta(days=2)], [time(1, 30), time(0, 2, 3, 500_000)]])
def test_a_duration_is_no_factor_and_blocks_nothing_unless_used(read, refusal, tmp_path, spans):
    path = saved(tmp_path, data=[["x", "y", "z"], *([spans[n % 2], n, "#REF!"] for n in range(8))])
    assert "column 'x'" in refusal(path)
    assert read(path, "y") == {"y": list(range(8))}
