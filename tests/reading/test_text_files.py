"""CSV and TSV as people save them."""

import gzip

import pytest

CLEAN = "x,y,g\n1.5,10,é\n2.25,20,b\n-3,30,é\n"
VALUES = {"x": [1.5, 2.25, -3], "y": [10, 20, 30], "g": ["é", "b", "é"]}
SAME_CONTENT = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": 'x,y,g\n"1,5",10,é\n"2,25",20,b\n-3,30,é\n',
    "Excel's sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "CRCRLF": CLEAN.replace("\n", "\r\r\n"),
    "no final line end": CLEAN.strip(),
    "DOS end mark": CLEAN + "\x1a",
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "byte-order mark before a quote": ('"x"' + CLEAN[1:]).encode("utf-8-sig"),
    **{name: CLEAN.encode(name) for name in ("utf-16", "utf-16-le", "utf-16-be", "utf-32")},
    "cp1252": ("Résumé de l’été à Genève, déjà vérifié\n" + CLEAN).encode("cp1252"),
    "decomposed accents": CLEAN.replace("é", "e\u0301", 1),
    "title": "Trial of 2024\n\n" + CLEAN,
    "padded title": "Trial,,\n,,\n" + CLEAN,
    "title that is a column's name": "y,,\n" + CLEAN,
    "title that mentions every column": "y against x by g\n" + CLEAN,
    "title with an odd quote": '"The 5 trial\nsizes in 5"\n12" pipes\n' + CLEAN,
    "comments": "# made by a logger\n# x,y\n" + CLEAN + "# end\n",
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,\n  \n"),
    "spaces": CLEAN.replace(",", " ,\u00a0").replace("\n", " \n"),
    "spaces around quotes": '"x" , "y" , "g"\n "1.5" , 10, "é" \n2.25, "20" ,b\n-3,30, "é"\n',
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separator in the header alone": CLEAN.replace("\n", ",\n", 1),
    "trailing separators in the rows alone": CLEAN.replace("\n", ",\n").replace("g,", "g"),
    "write.csv": '"","x","y","g"\n"1",1.5,10,"é"\n"2",2.25,20,"b"\n"3",-3,30,"é"\n',
    "write.csv2": '"";"x";"y";"g"\n"1";1,5;10;"é"\n"2";2,25;20;"b"\n"3";-3;30;"é"\n',
    "write.table": '"x" "y" "g"\n"1" 1.5 10 "é"\n"2" 2.25 20 "b"\n"3" -3 30 "é"\n',
    "write.table with commas": '"x","y","g"\n"1",1.5,10,"é"\n"2",2.25,20,"b"\n"3",-3,30,"é"\n',
    "write.table with tabs": "x\ty\tg\n1\t1.5\t10\té\n2\t2.25\t20\tb\n3\t-3\t30\té\n",
    "aligned columns": "    x   y g\n  1.5  10 é\n 2.25  20 b \n   -3  30 é\n",
    "footnotes": CLEAN + "Source: the trial,,\n* provisional\n",
    "footnote after an empty row": CLEAN + "\nProvisional\n",
    "inch marks in another column": 'x,h,y,g\n1.5,5",10,é\n2.25,6",20,b\n-3,7",30,é\n',
    "an inch mark beside quoted cells": 'x,h,y,g\n1.5,5",10,"é"\n2.25,"6, or so",20,b\n-3,7,30,é\n',
    "inch marks beside quoted cells": 'x,h,y,g\n1.5,5",10,é\n2.25,6",20,"b"\n-3,7,30,é\n',
    "runs of spaces and tabs": 'x y \tg\n1.5\t10  é\n\t2.25 \t 20 b\t\n-3 30\t\t"é"\n',
    "columns lined up with tabs": "x\t\ty\tg\n1.5\t\t10\té\n2.25\t20\t\tb\n-3\t\t30\té\n",
    "tabs in the header alone": "x\ty\tg\n1.5 10 é\n2.25 20 b\n-3\t30 é\n",
    "cells of several lines": 'x,n,y,g\n1.5,"a\n""b"", c",10,é\n2.25,,20,b\n-3,"\n",30,é\n',
    "duplicates among other columns": "n,n,x,y,g\n0,0,1.5,10,é\n0,0,2.25,20,b\n0,0,-3,30,é\n",
    "other spellings of numbers": "x,y,g\n15e-1,+10,é\n２.２５,20.,b\n−3,30.0,é\n",
}


@pytest.mark.parametrize("form", SAME_CONTENT)
def test_a_file_as_people_save_it_gives_the_values_of_a_clean_one(read, form):
    assert read(SAME_CONTENT[form], "x", "y", "g") == VALUES


@pytest.mark.parametrize("form", SAME_CONTENT)
def test_values_do_not_depend_on_where_blocks_end(read, monkeypatch, form):
    monkeypatch.setattr("bothways.reading.delimited.BLOCK_CHARACTERS", 3)
    assert read(SAME_CONTENT[form], "x", "y", "g") == VALUES


@pytest.mark.parametrize("name", ["data.csv.gz", "DATA.TSV.GZ"])
def test_gzip(read, save, name):
    content = CLEAN.replace(",", "\t" if "TSV" in name else ",").encode("utf-16")
    assert read(save(gzip.compress(content), name), "x", "y", "g") == VALUES


@pytest.mark.parametrize("title", ["y", "y,,", "Values of y", "response,y", "Table 1; y"])
def test_a_title_is_not_the_header_even_if_the_formula_names_one_column(read, title):
    assert read(f"{title}\n{CLEAN}", "y") == {"y": [10, 20, 30]}


def test_a_label_equal_to_a_column_name_is_not_the_header(read):
    assert read("y\tok\nr1\t1\ty\nr2\t2\tn\n", "y") == {"y": [1, 2]}


@pytest.mark.parametrize("content", ["y\n1.5\n2.5\n", "y\n1,5\n2,5\n", "My data\ny\n1.5\n2.5\n"])
def test_a_single_column(read, content):
    assert read(content, "y") == {"y": [1.5, 2.5]}


def test_a_header_cell_of_two_lines(read):
    assert read('"body\nmass",y\n1,2\n3,4\n', "body mass", "y") == {"body mass": [1, 3], "y": [2, 4]}


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
def test_the_first_accent_may_come_after_a_megabyte(read, encoding):
    content = "x,g,n\n" + f"1,a,{'n' * 100}\n" * 11_000 + "2,Zoë’s €,n\n"
    assert read(content.encode(encoding), "g")["g"][-2:] == ["a", "Zoë’s €"]


def test_the_encoding_key_settles_other_encodings(read, refusal):
    content = "x,群\n1,東京、\n2,大阪\n".encode("shift_jis")
    assert "`encoding`" in refusal(content, "x", "群", encoding="utf-8")
    assert read(content, "群", encoding="shift_jis") == {"群": ["東京、", "大阪"]}
    assert "'klingon' is not the name" in refusal(content, encoding="klingon")


def test_an_encoding_that_changes_late_is_refused(refusal):
    content = ("x,y\n1,é\n" + f"1,{'n' * 100}\n" * 11_000).encode() + "2,é\n".encode("cp1252")
    assert "`encoding`" in refusal(content)


@pytest.mark.parametrize(
    ("row", "complaint"),
    [
        ("4,5", "line 14 has 2 cells, but the header has 3"),
        ('"4,5",6', "line 14 has 2 cells"),
        ("4", "line 14 has 1 cell,"),
        ("4,1,234,6", "line 14 has 4 cells, but the header has 3"),
        ('4,"5,6', "line 14 has a stray quotation mark"),
        ('4,"5" cm,6', "line 14 has a stray quotation mark"),
        ('4,",6\n7,",9', "line 14 has a stray quotation mark"),
    ],
)
def test_a_row_whose_cells_may_have_slipped_is_refused_by_line(refusal, small_blocks, row, complaint):
    assert complaint in refusal("Title\nx,y,z\n" + "1,2,3\n" * 11 + row + "\n1,2,3\n", "x")


def test_a_long_row_is_refused_among_rows_with_trailing_separators(refusal):
    assert "line 3 has 3 cells" in refusal("x,y\n1,2,\n1,234,5\n3,4,\n")


def test_unquoted_decimal_commas_are_not_taken_for_row_names(refusal):
    assert "line 2 has 3 cells" in refusal("x,y\n1,2,5\n2,3,5\n3,1,5\n")


def test_a_header_that_lacks_its_last_name_is_not_taken_for_row_names(refusal):
    assert "line 2 has 3 cells" in refusal("x;y\n1,5;2;7\n3;4;8\n")


def test_an_empty_last_cell_is_missing_and_not_a_short_row(read):
    assert read('x,g,y\n1,"a,b",\n2,c,3\n') == {"x": [1, 2], "y": [None, 3]}


def test_lines_are_counted_through_titles_empty_rows_and_tall_cells(refusal):
    assert "(line 7 of the file) has '?'" in refusal('Title\nx,y,n\n1,2,"a\nb"\n\n3,4,c\n?,5,d\n')


def test_a_repeated_header_is_refused(refusal):
    assert "(line 4 of the file) has 'x'" in refusal("x,y\n1,2\n3,4\nx,y\n5,6\n")


@pytest.mark.parametrize("footer", ["Total,3,7\n", "Mean:,1.5,3.5\nSD,0.7,0.7\n", "\nTOTAL,3,7\n\nSource: us\n"])
def test_a_labelled_summary_row_is_refused(refusal, footer):
    assert "to summarise other rows" in refusal("g,x,y\na,1,3\nb,2,4\n" + footer)


def test_total_may_be_a_real_label(read):
    content = "g,x,y\npartial,1,3\ntotal,2,4\n"
    assert read(content, keep_rows=[3])["x"] == [1, 2]
    assert read(content, "g", factors=["g"], keep_rows=[3]) == {"g": ["partial", "total"]}
    assert read(content + "total,5,6\n")["x"] == [1, 2, 5]


def test_a_total_without_a_label_is_refused(read, refusal):
    content = "x,y\n" + "".join(f"{n},{n / 10}\n" for n in range(1, 7))
    assert "line 8 of the file seems to summarise" in refusal(content + "21,2.1\n")
    assert read(content + "22,2.3\n")["x"][-1] == 22


@pytest.mark.parametrize(
    ("name", "content", "complaint"),
    [
        ("a.csv", b"", "empty"),
        ("a.csv", b"\xef\xbb\xbf\r\n", "empty"),
        ("a.csv", b"x,y\n", "no rows"),
        ("a.csv", b"x,y", "no rows"),
        ("a.csv", b"1,2\n3,4\n", "no column 'x'"),
        ("a.csv.gz", b"x,y\n1,2\n", "cannot be read as a .gz file"),
        ("a.csv.gz", gzip.compress(b"x,y\n1,2\n")[:-9], "cannot be read as a .gz file"),
        ("a.xlsx", b"x,y\n1,2\n", "cannot be read as a .xlsx file"),
        ("a.parquet", b"x,y\n1,2\n", "cannot be read as a .parquet file"),
        ("a.dta", b"x,y\n1,2\n", "cannot be read as a .dta file"),
        ("a.dta", b"", "cannot be read as a .dta file"),
        ("a.sav", b"", "cannot be read as a .sav file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_without_data_is_refused(refusal, save, name, content, complaint):
    assert complaint in refusal(save(content, name))
