"""Regression with autoregressive errors, for many values of their parameters at once: likelihood and forecasts."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bothways.arrays import Floats
from bothways.design.design import NewRows
from bothways.model.autoregression import coefficients, error_growth, log_variances, predictors, recurse
from bothways.model.integrated import Coordinates
from bothways.numerics.gaussian_block import GaussianBlock


@dataclass(frozen=True)
class Filtered:
    block: GaussianBlock
    log_determinant: Floats


class SeriesSystem:
    def __init__(self, coordinates: Coordinates) -> None:
        """One pass collects the cross-products of the columns at every pair of lags."""
        design, width = coordinates.model.design, coordinates.size + 1
        self.order = order = design.ar
        products = np.zeros((width * (order + 1),) * 2)
        self.first = self.last = np.zeros((0, width))
        self.recent = np.zeros((0, len(design.names) + 1))
        """The working columns and the response, less the offset, of the last P rows."""
        for block in design.blocks():
            rows = np.r_[self.last, coordinates.columns(block)]
            count = max(len(rows) - order, 0)
            lagged = np.hstack([rows[order - lag :][:count] for lag in range(order + 1)])
            products += lagged.T @ lagged
            self.first, self.last = self.first if len(self.first) == order else rows[:order], rows[-order:]
            self.recent = np.r_[self.recent, np.c_[block.x, block.y - block.offset]][-order:]
        self.products = products.reshape(order + 1, width, order + 1, width).transpose(0, 2, 1, 3).reshape(-1, width**2)
        self.cells = 4 * width**2 + (order + 1) ** 2

    def given(self, points: Floats, prior_gram: Floats | float = 0.0) -> Filtered:
        points, width = points[:, : self.order], self.first.shape[1]
        *early, final = predictors(points)
        taps, spreads = np.c_[np.ones(len(points)), -final], log_variances(points)
        gram = ((taps[:, :, None] * taps[:, None]).reshape(len(points), -1) @ self.products).reshape(-1, width, width)
        innovations = np.stack(
            [self.first[t] - weights @ self.first[:t][::-1] for t, weights in enumerate(early)], axis=1
        )
        innovations *= np.exp(-spreads / 2)[:, :, None]
        return Filtered(GaussianBlock(gram + innovations.mT @ innovations + prior_gram), spreads.sum(axis=1))

    def paths(self, rows: NewRows) -> Callable[[Floats], tuple[Floats, Floats]]:
        """A row with horizon 0 is not tied to the end of the series, and gets the stationary variance."""

        def of(values: Floats) -> tuple[Floats, Floats]:
            gamma, points = values[: -self.order], values[-self.order :].T
            weights, periods = coefficients(points).T, max(int(rows.horizon.max()), 1)
            errors = (self.recent[:, -1:] - self.recent[:, :-1] @ gamma)[::-1]
            # What the last observed errors contribute to each of the next P.
            inputs = np.zeros((periods, values.shape[1]))
            for ahead in range(min(periods, self.order)):
                inputs[ahead] = np.sum(weights[ahead:] * errors[: self.order - ahead], axis=0)
            carried = np.r_[np.zeros_like(inputs[:1]), recurse(inputs, weights)]
            spread = np.r_[np.exp(log_variances(points)[:, :1].T / 2), error_growth(periods, weights)]
            return rows.x @ gamma + rows.offset[:, None] + carried[rows.horizon], spread[rows.horizon]

        return of
