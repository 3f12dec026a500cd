import numpy as np
import pandas as pd
import pytest

from bothways import InputError
from support import cars
from support.fitting import fit, ols
from support.oracles import REFERENCE, frozen

DATA = pd.read_csv(REFERENCE / "data" / "mixed_types.csv")


def bare(name):
    """R writes wool[B] as woolB and (Intercept) in brackets."""
    return "".join(character for character in name if character not in "[]()")


def numbered(name):
    """R numbers sum and Helmert contrasts, where bothways names the level."""
    for level, number in {"S.p": 1, "S.q": 2, "S.no": 1, "H.10": 1, "H.30": 2}.items():
        name = name.replace(f"[{level}]", str(number))
    return name


@pytest.mark.parametrize("case", frozen("formulas").values(), ids=lambda case: case["formula"])
def test_columns_and_coefficients_match_r(case):
    found = ols(case["formula"], DATA)
    assert [bare(numbered(name)) for name in found.index] == [*map(bare, case["names"])]
    np.testing.assert_allclose(found.estimate, np.array(case["estimate"], float), rtol=1e-7)


def test_terms_are_named_as_documented():
    found = ols("y ~ I(x ** 2) + factor(k) + a:t + `z`", DATA).index
    assert list(found[:5]) == ["Intercept", "I(x^2)", "factor(k)[10]", "factor(k)[30]", "z"]
    assert found[5] == "a[p]:t[FALSE]"


@pytest.mark.parametrize(
    "name", ["body mass", "a.b", "größe", "速度", "गति", "class", "C", "sigma", "log", "2x", "a`b", "y~x"]
)
def test_any_header_works_and_prints_as_typed(name):
    escaped = name.replace("`", "\\`")
    found = ols(f"dist ~ `{escaped}`", cars().rename(columns={"speed": name}))
    assert found.loc[name, "estimate"] == pytest.approx(3.932409)


def test_a_column_named_intercept_stays_apart():
    assert list(ols("dist ~ Intercept", cars().rename(columns={"speed": "Intercept"})).index) == [
        "Intercept",
        "`Intercept`",
    ]


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x^2", r"Write I\(x\^2\)"),
        ("y ~ z + x**2", r"Write I\(x\^2\)"),
        ("y ~ log(x)^2", r"Write I\(log\(x\)\^2\)"),
        ("y ~ 2 * x", r"inside I\(\)"),
        ("y ~ x > 2", r"write I\(x > 2\)"),
        ("y x", "needs one ~"),
        ("~ x", "needs one ~"),
        ("y ~ x ~ z", "needs one ~"),
        ("y ~ x +", "ends too soon"),
        ("y ~ body mass", "backticks"),
        ("y ~ xx", "no column 'xx'. Did you mean 'x'"),
        ("y ~ . - kk", "no column 'kk'. Did you mean 'k'"),
        ("y ~ lgo(x)", "Did you mean 'log'"),
        ("y ~ y + x", "also a predictor"),
        ("y ~ 0", "no coefficients"),
        ("y ~ log(a)", "a number is needed here, not 'p'"),
        ("y ~ mean(x)", "is a constant"),
        ("y ~ poly(k, 3)", "below the number of distinct values"),
        ("y ~ poly(x, 2, degre = 1)", r"poly\(\) takes"),
        ("y ~ cut(x, c(2, 5, 9))", "is in no bin"),
        ("y ~ x * offset(z)", "can only be added"),
        ("y ~ I(a > 1)", "only with ==, != and %in%"),
        ("poly(y, 2) ~ x", "one column of numbers"),
        ("y ~ cbind(x, z)", "cannot be used here"),
    ],
)
def test_mistakes_get_a_message(formula, message):
    with pytest.raises(InputError, match=message):
        ols(formula, DATA)


@pytest.mark.parametrize(
    "code",
    [
        "open('{path}', 'w')",
        "I(__import__('pathlib').Path('{path}').touch())",
        "I(x.tofile('{path}'))",
        "{{open('{path}', 'w')}}",
    ],
)
@pytest.mark.parametrize("key", ["formula", "subset"])
def test_a_formula_cannot_run_code(key, code, tmp_path):
    text = code.format(path=tmp_path / "ran")
    with pytest.raises(InputError):
        ols(f"y ~ {text}", DATA) if key == "formula" else ols("y ~ x", DATA, subset=text)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "right",
    [
        "scale(x) * a",
        "poly(x, 3)",
        "bs(z, df = 6)",
        "cut(x, 3) + factor(k)",
        "I(x - mean(x)):t + offset(log(z))",
        "ns(x, 4) + relevel(factor(a), 'r')",
        "ordered(k) * x + C(a, contr.sum)",
        "interaction(a, k) + I(x > median(x))",
        "factor(k, labels = c('n', 'l', 'h')) + ifelse(x > 5, 'high', b) + pmax(z, quantile(z, 0.3))",
    ],
)
@pytest.mark.parametrize("chosen", [[7], [3, 99, 4]])
def test_any_training_rows_predict_their_fitted_values(right, chosen):
    everything, some = (
        fit(f"y ~ {right}", DATA, predict=rows, fits={"ols": None}) for rows in (DATA, DATA.iloc[chosen])
    )
    fitted = everything.predictions.query("kind == 'mean'").estimate.to_numpy()
    assert np.sum((DATA.y - fitted) ** 2) == pytest.approx(everything.fits["ols"].statistics["deviance"])
    np.testing.assert_allclose(some.predictions.query("kind == 'mean'").estimate, fitted[chosen], rtol=1e-10)


def test_rows_to_predict_may_be_a_file(tmp_path):
    (tmp_path / "new.csv").write_text("note;speed\nfirst;20,0\nsecond;10,5\n")
    found = fit("dist ~ speed", cars(), predict=tmp_path / "new.csv", fits={"ols": None}).predictions
    np.testing.assert_allclose(found.estimate[::2], -17.579095 + 3.932409 * np.array([20, 10.5]), rtol=1e-6)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"x": 1, "a": "s", "k": 2}, "predict: row 2 has the level 's' of 'a'"),
        ({"x": 1, "a": "p", "k": 3}, r"row 2 has the level '3' of 'factor\(k\)'"),
        ({"x": 1, "a": "p"}, "row 2 has no value for the column 'k'"),
        ({"x": "fast", "a": "p", "k": 2}, "'fast'"),
        ({"x": 0, "a": "p", "k": 2}, r"'log\(x\)' is infinite in row 2"),
        ({"xx": 1, "a": "p", "k": 2}, "no column 'xx'. Did you mean 'x'"),
    ],
)
def test_bad_rows_to_predict(row, message):
    with pytest.raises(InputError, match=message):
        ols("y ~ log(x) + a + factor(k)", DATA, predict=[{"x": 2, "a": "q", "k": "10.0"}, row])


def test_levels_sort_by_value_and_ignoring_case():
    data = cars().assign(word=["b", "A", "C", "a2", "B2"] * 10, code=[10, 9, 100, -1] * 12 + [9, 9])
    terms = ["word[a2]", "word[b]", "word[B2]", "word[C]", "factor(code)[9]", "factor(code)[10]", "factor(code)[100]"]
    assert list(ols("dist ~ word + factor(code)", data).index[1:]) == terms
    assert "factor(code)[-1]" in ols("dist ~ factor(code)", data, reference={"code": 9}).index
    assert list(ols("dist ~ code", data, levels={"code": [100, 10, 9, -1]}).index[1:]) == [
        "code[10]",
        "code[9]",
        "code[-1]",
    ]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"reference": {"a": "P"}}, "no level 'P' in the rows used. Did you mean 'p'"),
        ({"reference": {"aa": "p"}}, "not a factor of the formula"),
        ({"levels": {"a": ["p", "q"]}}, "lacks 'r'"),
        ({"subset": "a == 'p'"}, "has one level in the rows used"),
    ],
)
def test_bad_levels(keys, message):
    with pytest.raises(InputError, match=message):
        ols("y ~ a", DATA, **keys)
