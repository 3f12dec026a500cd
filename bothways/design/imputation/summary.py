"""Describes a chain's missing and imputed values for the report."""

import numpy as np

from bothways.arrays import Integers
from bothways.design.imputation.chain import Chain
from bothways.design.missingness import Imputed, IncompleteColumn, Missingness, Pattern, Spread
from bothways.formula.values import as_labels, as_numbers

_MOST_PATTERNS = 50


def missingness_of(chain: Chain) -> Missingness:
    equations = {equation.gap.name: equation for equation in chain.equations}
    columns = []
    for name, gap in chain.gaps.columns.items():
        equation = equations.get(name)
        columns.append(
            IncompleteColumn(
                name=name,
                missing=int(gap.absent.sum()),
                method=equation.target.method if equation else chain.response_method,
                compatible=equation is not None and equation.compatible,
                per=gap.per.name if gap.per else "",
                predictors=tuple(other for other in chain.informants if other != name),
                observed=_spread(chain, name, np.flatnonzero(~gap.absent)),
            )
        )
    patterns = _patterns(chain)
    complete = len(chain.start) - sum(pattern.rows for pattern in patterns)
    return Missingness(complete, tuple(patterns[:_MOST_PATTERNS]), tuple(columns), chain.sweeps)


def imputed_by(chain: Chain, traces: dict[str, list[float]]) -> tuple[Imputed, ...]:
    return tuple(
        Imputed(name, _spread(chain, name, np.flatnonzero(gap.absent)), tuple(traces[name]))
        for name, gap in chain.gaps.columns.items()
    )


def _patterns(chain: Chain) -> list[Pattern]:
    gaps = list(chain.gaps.columns.values())
    codes = np.zeros(len(chain.start), np.int64)
    for gap in gaps:
        codes = 2 * codes + gap.absent
        codes = (np.cumsum(np.bincount(codes) > 0) - 1)[codes]
    _, examples, counts = np.unique(codes, return_index=True, return_counts=True)
    patterns = [
        Pattern(tuple(gap.name for gap in gaps if gap.absent[row]), count)
        for row, count in zip(examples.tolist(), counts.tolist(), strict=True)
    ]
    return sorted((pattern for pattern in patterns if pattern.columns), key=lambda pattern: -pattern.rows)


def _spread(chain: Chain, name: str, rows: Integers) -> Spread:
    gap, values = chain.gaps.columns[name], chain.gaps.values[name]
    if chain.is_categorical(name):
        labels = as_labels(values[gap.examples])
        counts = np.bincount(gap.ranks[chain.terms.donors[name][rows]], minlength=len(gap.examples)).astype(float)
        return Spread(levels=tuple(zip((labels.levels[code] for code in labels.codes), counts.tolist(), strict=True)))
    numbers = as_numbers(chain.terms.values(name, rows))
    sd = float(numbers.std(ddof=1)) if len(numbers) > 1 else None
    return Spread(float(numbers.mean()), sd, tuple(np.quantile(numbers, [0.25, 0.5, 0.75]).tolist()))
