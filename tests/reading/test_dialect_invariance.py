"""However a table is saved, it reads back as the same values."""

import csv
import gzip
import io
import os
import subprocess
import sys
from datetime import date, timedelta

import numpy as np
import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st

LABELS = ["a", "None", "crème brûlée", "b, c", "d; e", 'say "hi"', "two\nlines", "y"]
ROWS = st.lists(
    st.tuples(
        st.none() | st.floats(allow_nan=False, allow_infinity=False),
        st.integers(-(10**9), 10**9),
        st.sampled_from(LABELS),
        st.integers(-20_000, 40_000),
    ),
    max_size=8,
)
DIALECTS = st.fixed_dictionaries(
    {
        "marks": st.sampled_from([",.", ",,", ";,", ";.", "\t.", "\t,", "|."]),
        "encoding": st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]),
        "line_end": st.sampled_from(["\n", "\r\n", "\r"]),
        "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        "title": st.sampled_from(["", "Results\n\n", "y against x\n", "y\n"]),
        "padding": st.sampled_from(["", " "]),
        "missing": st.sampled_from(["", "NA"]),
        "dates": st.sampled_from(["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y"]),
        "row_names": st.booleans(),
        "empty_rows": st.booleans(),
        "gzip": st.booleans(),
    }
)
# 0.5 shows the decimal mark, and 31 January the order of day and month.
TELLING_ROW = (0.5, 1, "a", 30)


def saved(rows, dialect):
    separator, mark = dialect["marks"]
    lines = [["", "x", "y", "g", "day"]]
    for name, (x, y, g, day) in enumerate(rows, 1):
        number = dialect["missing"] if x is None else repr(x).replace(".", mark)
        lines.append([name, number, y, g, (date(1970, 1, 1) + timedelta(day)).strftime(dialect["dates"])])
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, quoting=dialect["quoting"], lineterminator="\n")
    for line in lines:
        writer.writerow(f"{dialect['padding']}{cell}{dialect['padding']}" for cell in line[not dialect["row_names"] :])
        text.write("\n" * dialect["empty_rows"])
    content = (dialect["title"] + text.getvalue()).replace("\n", dialect["line_end"]).encode(dialect["encoding"])
    return (gzip.compress(content), "data.csv.gz") if dialect["gzip"] else (content, "data.csv")


@settings(max_examples=60)
@given(rows=ROWS, dialect=DIALECTS)
def test_the_dialect_changes_no_value(read, save, rows, dialect):
    rows, names = [*rows, TELLING_ROW], ["x", "y", "g", "day"]
    expected = dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))
    assert read(save(*saved(rows, dialect)), *names) == expected


READ_AND_DIGEST = """
import hashlib, pathlib, sys
from bothways.config.schema import Reading
from bothways.reading.formats import open_source
from bothways.reading.table import read_table
path, options = pathlib.Path(sys.argv[1]), Reading(data="data")
table = read_table(open_source(path, options, ["x", "g"], path.parent), ["x", "g"], options, path.parent)
print(hashlib.sha256(table.values("x").tobytes() + table.values("g").codes.tobytes()).hexdigest())
"""


def test_the_thread_count_changes_no_value(tmp_path):
    generator = np.random.default_rng(1)
    frame = pl.DataFrame({"x": generator.normal(size=100_000), "g": generator.choice(LABELS[:4], 100_000)})
    frame.write_csv(path := tmp_path / "data.csv")
    command = [sys.executable, "-c", READ_AND_DIGEST, path]
    one, four = (subprocess.check_output(command, env=os.environ | {"POLARS_MAX_THREADS": n}) for n in "14")
    assert one == four
