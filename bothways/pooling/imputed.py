"""What was filled in, over all imputations."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from bothways.design.design import Design
from bothways.design.missingness import drift
from bothways.results import ImputedValues, finite


def imputed_values(completed: Sequence[Design]) -> Iterator[ImputedValues]:
    for versions in zip(*(design.profile.imputed for design in completed), strict=True):
        name, settled = versions[0].name, drift(versions).settled
        spreads = [version.values for version in versions]
        if spreads[0].levels:
            counts: Counter[str] = Counter()
            for spread in spreads:
                counts.update(dict(spread.levels))
            yield ImputedValues(name, settled, levels={level: float(count) for level, count in counts.items()})
        else:
            means = np.array([spread.mean for spread in spreads], dtype=float)
            sds = np.nan_to_num(np.array([spread.sd for spread in spreads], dtype=float))
            yield ImputedValues(name, settled, finite(means.mean()), finite(np.sqrt(np.mean(sds**2) + means.var())))
