"""A sample survey's strata and clusters, and the variance of a total under that design."""

from typing import NamedTuple

import numpy as np

from bothways.arrays import Floats, Integers
from bothways.reading.store import Store


class Clusters(NamedTuple):
    """The first-stage units that have rows in use. Without a column of clusters, each row is one."""

    of_rows: Integers
    strata: Integers
    """Of each cluster."""
    sizes: Integers
    """How many clusters each stratum has in the whole design, with or without rows in use."""

    @classmethod
    def read(cls, store: Store) -> "Clusters":
        return cls._make(store.read(f"survey.{name}").astype(np.int64) for name in cls._fields)

    def write(self, store: Store) -> None:
        for name, array in self._asdict().items():
            store.write(f"survey.{name}", array)

    @property
    def df(self) -> int:
        return len(self.strata) - len(self.sizes)

    def totals(self, values: Floats) -> Floats:
        """In each cluster, of one value for each row."""
        return np.bincount(self.of_rows, values, len(self.strata))

    def deviations(self, totals: Floats) -> Floats:
        """Of totals (quantity, cluster): a matrix D for which D D' is the covariance of their sums.

        That is, over the strata, n / (n - 1) times the squares of the n totals about their mean. A cluster with no
        row in use has a total of zero.
        """
        means = np.array([np.bincount(self.strata, total) for total in totals]) / self.sizes
        scale = np.sqrt(self.sizes / (self.sizes - 1))
        empty = self.sizes - np.bincount(self.strata)
        return np.c_[(totals - means[:, self.strata]) * scale[self.strata], means * scale * np.sqrt(empty)]
