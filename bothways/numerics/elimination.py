"""A normal distribution over nested units, as a map from standard normals, for many chains at once.

A layer has one number for each of its units. Every unit lies within one unit of each later layer, so eliminating the
layers in order fills nothing in: the precision is L D L', with L as sparse as the precision itself. The map is
u = precision^-1 linear + L'^-1 D^-1/2 z. Arrays are (units, chains).
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np
from scipy import sparse

from bothways.arrays import Floats, Integers

Entries = dict[tuple[int, int], Floats]
"""For layers a <= b, the entry between each unit of a and the unit of b that holds it."""


@dataclass(frozen=True)
class Nesting:
    layers: int
    parents: Mapping[tuple[int, int], Integers]
    """For each unit of layer a, its unit in layer b. Layers with the same units have no entry."""

    def down(self, a: int, b: int, values: Floats) -> Floats:
        """Layer b's values at each unit of layer a."""
        return values.take(self.parents[a, b], axis=0) if (a, b) in self.parents else values

    def up(self, a: int, b: int, values: Floats) -> Floats:
        """The sum of layer a's values within each unit of layer b."""
        return self._members[a, b] @ values if (a, b) in self.parents else values

    @cached_property
    def _members(self) -> dict[tuple[int, int], sparse.csr_array]:
        return {
            pair: sparse.csr_array((np.ones(len(parents)), (parents, np.arange(len(parents)))))
            for pair, parents in self.parents.items()
        }

    @cached_property
    def later_pairs(self) -> list[list[tuple[int, int]]]:
        """What eliminating each layer changes. The linear term counts as one more layer, whose value is -1."""
        return [list(combinations_with_replacement(range(a + 1, self.layers + 1), 2))[:-1] for a in range(self.layers)]


class Elimination:
    def __init__(self, nesting: Nesting, precision: Entries, linear: Sequence[Floats]) -> None:
        self.nesting, self.count = nesting, nesting.layers
        self.entries = entries = precision | {(a, self.count): own for a, own in enumerate(linear)}
        self.ratios: Entries = {}
        self.variances: list[Floats] = []
        for a in range(self.count):
            self.variances.append(1 / entries[a, a])
            for b in range(a + 1, self.count + 1):
                self.ratios[a, b] = entries[a, b] * self.variances[a]
            for b, c in nesting.later_pairs[a]:
                entries[b, c] = entries[b, c] - nesting.up(a, b, self.ratios[a, b] * entries[a, c])
        self.sds = [np.sqrt(variance) for variance in self.variances]

    def log_jacobian(self) -> Floats:
        return np.sum([np.log(sd).sum(axis=0) for sd in self.sds], axis=0)

    def values(self, standard: Sequence[Floats]) -> list[Floats]:
        found = list(standard)
        for a in reversed(range(self.count)):
            found[a] = self.sds[a] * standard[a] + self._mean(a, found)
        return found

    def standard(self, values: Sequence[Floats]) -> list[Floats]:
        return [(values[a] - self._mean(a, values)) / self.sds[a] for a in range(self.count)]

    def _mean(self, a: int, values: Sequence[Floats]) -> Floats:
        """Given the later layers."""
        mean = self.ratios[a, self.count]
        for b in range(a + 1, self.count):
            mean = mean - self.ratios[a, b] * self.nesting.down(a, b, values[b])
        return mean

    def pull_back(
        self, standard: Sequence[Floats], values: Sequence[Floats], gradient: Sequence[Floats]
    ) -> tuple[list[Floats], Entries, list[Floats]]:
        """From f's gradient in the values, that of f + `log_jacobian` in z, the precision and the linear term."""
        nesting, last = self.nesting, self.count
        in_values, in_standard = list(gradient), []
        in_ratios: Entries = {}
        for a in range(last):
            in_standard.append(in_values[a] * self.sds[a])
            in_ratios[a, last] = in_values[a]
            for b in range(a + 1, last):
                in_ratios[a, b] = -in_values[a] * nesting.down(a, b, values[b])
                in_values[b] = in_values[b] - nesting.up(a, b, self.ratios[a, b] * in_values[a])
        in_entries: Entries = {}
        for a in reversed(range(last)):
            direct = {}
            for b, c in nesting.later_pairs[a]:
                passed = nesting.down(a, b, in_entries[b, c])
                in_ratios[a, b] = in_ratios[a, b] - passed * self.entries[a, c]
                direct[b, c] = passed * self.ratios[a, b]
            in_log_pivot = -0.5 * (in_standard[a] * standard[a] + 1)
            for b in range(a + 1, last + 1):
                in_log_pivot -= in_ratios[a, b] * self.ratios[a, b]
                in_entries[a, b] = in_ratios[a, b] * self.variances[a]
            for (_, c), part in direct.items():
                in_entries[a, c] -= part
            in_entries[a, a] = in_log_pivot * self.variances[a]
        return in_standard, in_entries, [in_entries[a, last] for a in range(last)]

    def explained(self, coupling: Sequence[Floats | sparse.csr_array]) -> Floats:
        """C' precision^-1 C, for one chain. `coupling` has each layer's rows of C."""
        rows, total = list(coupling), 0.0
        for a in range(self.count):
            total = total + rows[a].T @ (rows[a] * self.variances[a])
            for b in range(a + 1, self.count):
                rows[b] = rows[b] - self.nesting.up(a, b, rows[a] * self.ratios[a, b])
        return sparse.csr_array(total).toarray()
