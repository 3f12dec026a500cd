from tempfile import mkdtemp

import pytest

from bothways.config.schema import Reading
from bothways.errors import InputError
from bothways.formula.values import Labels
from bothways.reading.formats import from_frame, open_source
from bothways.reading.table import read_table


@pytest.fixture
def save(tmp_path):
    def write(content, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def read(tmp_path, save):
    """Columns as lists of numbers or labels, with None where missing, from text, bytes, a path or a frame.

    Without `names`, the columns are x and y.
    """

    def columns(data, *names, factors=(), **keys):
        names, options = names or ("x", "y"), Reading(data="data", **keys)
        data = save(data) if isinstance(data, str | bytes) else data
        scratch = tmp_path / mkdtemp(dir=tmp_path)
        source = open_source(data, options, names, scratch) if hasattr(data, "is_file") else from_frame(data, options)
        table = read_table(source, names, options, scratch, factors)
        table.refuse_suspects()
        return {name: _listed(table.values(name, as_typed=name in factors)) for name in names}

    return columns


@pytest.fixture
def refusal(read):
    """The message with which `read` refuses its arguments."""

    def message(*arguments, **keys):
        with pytest.raises(InputError) as caught:
            read(*arguments, **keys)
        return str(caught.value)

    return message


@pytest.fixture
def small_blocks(monkeypatch):
    """Gives a small file the many blocks of a large one."""
    monkeypatch.setattr("bothways.reading.delimited.BLOCK_CHARACTERS", 40)
    monkeypatch.setattr("bothways.reading.scan._HELD_ROWS", 10)


def _listed(value):
    if isinstance(value, Labels):
        return [None if code < 0 else value.levels[code] for code in value.codes]
    return [None if number != number else number for number in value.tolist()]
