"""The figure of prior, likelihood and posterior."""

import re

import numpy as np
import pytest

from bothways.report.explanation import priors
from support import cars
from support.fitting import fit


def figure_of(fits):
    subject = fit("dist ~ speed", cars(), checks=True, fits=fits)._subject
    (figure,) = priors.densities(subject)
    return figure


def points(svg, style):
    """Of the first path with this in its style. In SVG, y runs downwards."""
    path = re.search(rf'<path d="([^"]*)"[^>]* style="[^"]*{style}', svg)[1]
    return np.array(re.findall(r"-?[\d.]+", path), float).reshape(-1, 2)


@pytest.mark.parametrize("sd", [0.2, 3, 1e4])
def test_every_curve_reaches_the_top_and_the_posterior_keeps_its_shape(sd):
    figure = figure_of({"ols": None, "gibbs": {"prior": {"sd": sd}, "ess": 200}})
    assert "likelihood (shaded)" in figure.caption[0].text
    for panel in figure.panels:
        prior, posterior = points(panel.svg, "dasharray"), points(panel.svg, "fill: none; stroke: #d55e00")
        assert prior[:, 1].min() == pytest.approx(posterior[:, 1].min(), abs=0.5)
        assert np.ptp(posterior[:, 0]) > np.ptp(prior[:, 0]) / 6 and np.ptp(posterior[:, 1]) > 40


def test_robust_errors_are_not_drawn_as_the_likelihood():
    figure = figure_of({"ols": {"se": "hc3"}, "gibbs": {"ess": 200}})
    assert "likelihood" not in figure.caption[0].text
