import pytest

from bothways import InputError, limits
from bothways.config.loading import load_config

START = "analyses:\n  one:\n    data: d.csv\n    formula: y ~ x\n"


@pytest.fixture
def load(tmp_path):
    def from_text(text, encoding="utf-8"):
        (tmp_path / "config.yaml").write_text(text, encoding=encoding)
        return load_config(tmp_path / "config.yaml")

    return from_text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_defaults(load, encoding):
    config = load(START, encoding)
    fits = config.analyses["one"].fits
    assert (config.seed, config.level, list(fits)) == (1, 0.95, ["ols", "noninformative", "conjugate", "gibbs"])
    assert (fits["gibbs"].prior, fits["gibbs"].ess, fits["ols"].prior) == ("auto", 4000, None)


def test_labels_are_read_as_typed_and_numbers_as_numbers(load):
    text = "    family: binomial\n    event: Yes\n    reference: {no: 010, day: 2024-01-31, v: 1.10}\n"
    analysis = load(START + text + "    fits: {bayes: {ess: 1e4, prior: {variance: 1e6}}}").analyses["one"]
    assert (analysis.event, analysis.reference) == ("Yes", {"no": "010", "day": "2024-01-31", "v": "1.10"})
    assert (analysis.fits["bayes"].ess, analysis.fits["bayes"].prior.variance) == (10_000, 1e6)


def test_anchors_share_settings(load):
    config = load(START.replace("one:", "one: &base") + "  null:\n    <<: *base\n    formula: y ~ 1\n")
    assert (config.analyses["null"].data, config.analyses["null"].formula) == ("d.csv", "y ~ 1")


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{i + 1}: &a{i + 1} [{', '.join([f'*a{i}'] * 9)}]\n" for i in range(12))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "`analyses` is required"),
        ("analyses:\n  one: {data: d.csv}", "analyses.one: the key `formula` is required"),
        (START + "sede: 2", "unknown key 'sede'. Did you mean 'seed'"),
        (START + "level: 95", "level: input should be less than 1"),
        (START + "    family: poison", "analyses.one.family: .* Did you mean 'poisson'"),
        (START + "    fits: {gibs: }", "Did you mean 'gibbs'"),
        (START + "    fits: [ols]", "should be a mapping"),
        (START + "    fits: {ols: {prior: flat}}", "ols cannot honour `prior`"),
        (START + "    fits: {gibbs: {prior: {varaince: 1}}}", "fits.gibbs.prior: unknown key 'varaince'"),
        (START + "    family: poisson\n    fits: {bayes: {prior: {a: 1, b: 1}}}", "has no sigma"),
        (START + "    published: {gibs: {terms: {x: {estimate: 1}}}}", "not a fit. Did you mean 'gibbs'"),
        (START + "    published: {ols: {terms: {x: {estimate: big}}}}", "a number as printed"),
        (START + "    event: case", "only to `family: binomial`"),
        (START + "    formula: y ~ z", "line 5: the key 'formula' is given twice"),
        (START + "    subset: `a b` > 1", "Put quotes around"),
        (START + "title: !!python/object/apply:os.getcwd []", "not valid"),
        (BOMB, "aliases expanded"),
        ("a: &a [*a]", "aliases expanded"),
        ("a: " + "[" * 5000 + "]" * 5000, "nested deeper"),
        ("#" * (limits.CONFIG_BYTES + 1), "larger than the limit"),
    ],
    ids=lambda value: value[-30:],
)
def test_mistakes_name_the_key(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text)
