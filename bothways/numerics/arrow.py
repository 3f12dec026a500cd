"""A mass matrix for very many coordinates: dense among a few, the head, with each of the rest regressed on those.

What a regression leaves may be skewed, with a wall on one side that would shorten every step. `Bend` straightens it.
"""

from dataclasses import dataclass

import numpy as np

from bothways.arrays import Floats, Integers

_DRAWS_PER_EFFECTIVE = 2.0
_LEAST_SD = 1e-6
_MEAN_RADIUS, _SKEWNESS_PER_BEND = 1.355, 1.7  # for a standard normal s
_GREATEST_BEND = 0.6


@dataclass(frozen=True)
class Bend:
    """s + size (r - mean r), with r = sqrt(1 + s^2): a slope of 1 - size on the left, and 1 + size on the right."""

    sizes: Floats

    @classmethod
    def fitted(cls, draws: Floats) -> "Bend":
        """To standardised draws."""
        squares = draws**2
        skewness = np.nan_to_num(np.mean(squares * draws, axis=1) / squares.mean(axis=1) ** 1.5)[:, None]
        skewness *= _trust(skewness, 6 * _DRAWS_PER_EFFECTIVE / draws.shape[1])
        return cls(np.clip(skewness / _SKEWNESS_PER_BEND, -_GREATEST_BEND, _GREATEST_BEND))

    def bent(self, standard: Floats) -> tuple[Floats, Floats, Floats]:
        """With its first and second derivatives."""
        squared = 1 + standard**2
        radius = np.sqrt(squared)
        ratio = self.sizes / radius
        return standard + self.sizes * (radius - _MEAN_RADIUS), 1 + ratio * standard, ratio / squared

    def standard(self, bent: Floats) -> Floats:
        shifted, rest = bent + self.sizes * _MEAN_RADIUS, 1 - self.sizes**2
        return (shifted - self.sizes * np.sqrt(shifted**2 + rest)) / rest


@dataclass(frozen=True)
class Arrow:
    """point = centre + scales * standard + slopes @ standard[head]. Arrays have a column for each chain."""

    centre: Floats
    scales: Floats
    """Zero in the head."""
    slopes: Floats
    head: Integers

    @classmethod
    def diagonal(cls, centre: Floats, sds: Floats, head: Integers) -> "Arrow":
        scales, slopes = sds.copy(), np.zeros((len(sds), len(head)))
        scales[head], slopes[head] = 0.0, np.diag(sds[head])
        return cls(centre[:, None], scales[:, None], slopes, head)

    @classmethod
    def fitted(cls, draws: Floats, head: Integers) -> "Arrow":
        """To draws that are near standard normal outside the head. Each estimate is shrunk as far as noise explains it.

        Noise in very many slopes would add up to a stiff direction, which would shorten every step.
        """
        count, noise = draws.shape[1], _DRAWS_PER_EFFECTIVE / draws.shape[1]
        centre = draws.mean(axis=1, keepdims=True)
        sds = np.maximum(draws.std(axis=1, keepdims=True), _LEAST_SD)
        scaled = (draws[head] - centre[head]) / sds[head]
        between = scaled @ scaled.T / count - np.eye(len(head))
        trust = min(_trust(between, noise * (1 - 1 / len(head))), 1 - noise)
        factor = np.linalg.cholesky(np.eye(len(head)) + trust * between)
        slopes = draws @ np.linalg.solve(factor, scaled).T / count
        rest = np.delete(np.arange(len(draws)), head)
        for column in slopes.T:
            column *= _trust(column[rest], noise * np.mean(sds[rest] ** 2))
        residual = np.maximum(sds[rest, 0] ** 2 - np.sum(slopes[rest] ** 2, axis=1), 0.1 * sds[rest, 0] ** 2)
        logs = np.log(residual) / 2
        scales = np.zeros(centre.shape)
        scales[rest, 0] = np.exp(logs.mean() + _trust(logs - logs.mean(), noise) * (logs - logs.mean()))
        centre[rest] *= _trust(centre[rest], noise * np.mean(sds[rest] ** 2))
        slopes[head] = sds[head] * factor
        return cls(centre, scales, slopes, head)

    def points(self, standard: Floats) -> Floats:
        points = self.slopes @ standard[self.head]
        points += self.centre
        points += self.scales * standard
        return points

    def standard(self, points: Floats) -> Floats:
        in_head = np.linalg.solve(self.slopes[self.head], points[self.head] - self.centre[self.head])
        standard = points - self.centre - self.slopes @ in_head
        standard /= np.where(self.scales > 0, self.scales, 1.0)
        standard[self.head] = in_head
        return standard

    def pull_back(self, gradient: Floats) -> Floats:
        """From the points to the standard coordinates."""
        found = self.scales * gradient
        found[self.head] = self.slopes.T @ gradient
        return found


def _trust(estimates: Floats, noise: float) -> float:
    """James and Stein's factor, for estimates that each have this error variance."""
    return float(1 - noise / max(np.mean(estimates**2), noise))
