"""The Anderson-Rubin set covers where the Wald interval does not. docs/validation.md has the shares."""

import numpy as np
import pandas as pd
import pytest

from support.fitting import fit

ROWS, DATASETS = 300, 1000
CASES = {"classical": (1, "classical"), "robust": (3, "hc3"), "clustered": (1, {"cluster": "g"})}


def coverages(instruments, se):
    """The slope is 1, the first stage's F is 2 or less, and the errors of the two stages have correlation 0.95."""
    rng, group = np.random.default_rng(1), np.arange(ROWS) % 30
    names = [f"z{index}" for index in range(instruments)]
    covered = []
    for _ in range(DATASETS):
        draws = rng.standard_normal((ROWS, instruments + 2))
        if isinstance(se, dict):
            draws = np.sqrt(0.7) * draws + np.sqrt(0.3) * rng.standard_normal((30, instruments + 2))[group]
        z, v, other = draws[:, :-2], draws[:, -2], draws[:, -1]
        spread = np.sqrt(0.5 + z[:, 0] ** 2 / 2) if se == "hc3" else 1.0
        x = z.sum(axis=1) / np.sqrt(ROWS) + spread * v
        y = x + spread * (0.95 * v + np.sqrt(1 - 0.95**2) * other)
        data = pd.DataFrame(z, columns=names).assign(x=x, y=y, g=group)
        result = fit(f"y ~ 1 | x ~ {' + '.join(names)}", data, fits={"2sls": {"se": se}}).estimates
        holds = ~(result.lower > 1) & ~(result.upper < 1)
        covered.append([holds[result.term.str.startswith("anderson_rubin")].any(), holds[result.term == "x"].any()])
    return np.mean(covered, axis=0)


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_the_set_covers_and_the_wald_interval_does_not(case):
    of_set, of_wald = coverages(*case)
    error = np.sqrt(0.95 * 0.05 / DATASETS)
    assert abs(of_set - 0.95) < 3 * error
    assert of_wald < 0.95 - 3 * error
