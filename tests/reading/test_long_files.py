"""Later blocks of a file are parsed straight to numbers, and long columns wait on disk. Neither may show."""

import numpy as np
import pandas as pd
import pytest

import bothways
from bothways.errors import InputError
from bothways.reading import delimited

MARKERS = "|NA| NA|NA |na|NaN|nan|-99|-99.0| |-|.|TRUE"
NUMERALS = "+1|.5|5.|1e3|1E-3|1e|1e400|inf|-Infinity| 7|7 |\t7|7\u00a0|0x10|1_000|1d3|1.5f|1.5.2|1 000|−3|007|--1"
QUOTED_OR_LONG = '"8"|" 8"|""|"NA"|"1,5"|"1,234"|0.1000000000000000055511151231257827|9007199254740993'
ODD_CELLS = f"{MARKERS}|{NUMERALS}|{QUOTED_OR_LONG}".split("|")


def outcome(read, text):
    try:
        return read(text, "x", "y", "label", missing=["NA", "-99"])
    except InputError as error:
        return str(error)


@pytest.mark.parametrize("row", [f"{cell},1,a" for cell in ODD_CELLS] + ["", ",,", "NA,NA,NA", "1,2", "1,2,a,b", "x"])
def test_an_odd_row_reads_the_same_in_a_later_block(read, monkeypatch, row):
    plain = [f"{i / 8},{i},{'abc'[i % 3]}" for i in range(40)]
    text = "\n".join(["x,y,label", *plain, row, *plain[:9], "", "Source: a note"])
    whole, typed, parse = outcome(read, text), [], delimited._parse_numbers
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 40)
    monkeypatch.setattr(delimited, "_parse_numbers", lambda *given: typed.append(parse(*given)) or typed[-1])
    assert outcome(read, text) == whole
    assert any(batch is not None for batch in typed)


def test_blocks_are_parsed_as_numbers_again_once_each_marker_has_occurred(read, monkeypatch):
    cells = [f"{i / 8}" if i % 10 else ["NA", "NaN", ".", "null"][i // 300] for i in range(1200)]
    text = "\n".join(["x,y,label", *(f"{cell},{i % 7 if i % 10 != 5 else ''},a" for i, cell in enumerate(cells))])
    whole, typed, parse = outcome(read, text), [], delimited._parse_numbers
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 200)
    monkeypatch.setattr(delimited, "_parse_numbers", lambda *given: typed.append(parse(*given)) or typed[-1])
    assert outcome(read, text) == whole
    assert sum(batch is not None for batch in typed) > len(text) / 200 * 0.7


@pytest.mark.parametrize("gap", [None, 17, 59])
def test_a_file_in_many_blocks_gives_the_same_fit(save, monkeypatch, gap):
    data = pd.DataFrame(np.random.default_rng(1).normal(size=(60, 3)), columns=[*"xzy"])
    data.loc[data.index == gap, "z"] = np.nan
    path, keys = save(data.to_csv(index=False)), {"fits": {"ols": None}, "predict": [{"x": 1, "z": 2}]}
    whole = bothways.fit("y ~ x + z + I(x^2)", path, **keys)
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 200)
    assert bothways.fit("y ~ x + z + I(x^2)", path, **keys).fits == whole.fits
    monkeypatch.setattr("bothways.reading.scan._HELD_ROWS", 10)
    assert bothways.fit("y ~ x + z + I(x^2)", path, **keys).fits == whole.fits
    monkeypatch.setattr("bothways.reading.scan._MAPPED_FROM", 0)
    assert bothways.fit("y ~ x + z + I(x^2)", path, **keys).fits == whole.fits
