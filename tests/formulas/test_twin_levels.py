import warnings

import numpy as np
import pytest

import bothways


def fit(labels):
    data = {"arm": labels * 4, "y": np.random.default_rng(1).normal(size=4 * len(labels))}
    return bothways.fit("y ~ arm", data, fits={"ols": {}}, checks=False)


@pytest.mark.parametrize("twin", ["Low dose", "low  dose", "low dose.", "\uff4c\uff4f\uff57 dose"])
def test_labels_that_look_alike_are_named(twin):
    with pytest.warns(UserWarning, match="fitted as different levels"):
        fit(["none", "low dose", twin])


def test_labels_that_differ_in_a_sign_or_a_point_are_not():
    with warnings.catch_warnings(action="error"):
        fit(["A+", "A-", "A", "v1.5", "v15"])
