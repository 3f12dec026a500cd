"""The published files hold all that the pages need, and no more."""

import numpy as np
import pandas as pd
import pytest

from bothways.report.numbers import Results, write_numbers
from bothways.report.section import build_section, published_section
from bothways.results.sketch import sketched
from bothways.results.tables import RECORD, record_name
from support.fitting import fit

LEVELS = ["=1+1", "'=1+1", "a\rb", 'say "x", 2']


@pytest.fixture(scope="module")
def subject():
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"f": np.tile(LEVELS, 12), "g": np.repeat([f"secret{i}" for i in range(8)], 6)})
    data["y"] = rng.normal(size=48) + np.repeat(rng.normal(size=8), 6)
    keys = {
        "contrasts": {"=c": {"Intercept": 2}, "'=c": {"Intercept": 1}},
        "fits": {"reml": None, "bayes": {"ess": 200}},
    }
    return fit("y ~ f + (1 | g)", data, checks=True, **keys)._subject


def files_of(subject):
    return write_numbers({"model": Results(subject.design, [sketched(own, 0.95) for own in subject.fits])})


def test_the_files_give_the_same_section_as_the_fits_with_their_draws(subject):
    assert published_section(files_of(subject), "model", subject.analysis, 0.95) == build_section(subject)


def test_no_file_names_a_group_or_a_path(subject):
    assert not [name for name, content in files_of(subject).items() if b"secret" in content or b"design.bin" in content]


def test_analyses_never_share_a_file():
    names = [record_name(name) for name in ("a b", "A b", "a-b", "速度", "../x", "a" * 300)]
    assert len(set(names)) == 6 and all(map(RECORD.fullmatch, names))
