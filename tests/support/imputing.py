"""Completed designs in process, pooled here by Rubin's rules, and data whose values are missing at random."""

from pathlib import Path
from tempfile import mkdtemp

import numpy as np
from scipy import stats

from bothways.config.schema import Analysis
from bothways.design.analysis_formula import formula_of
from bothways.design.build import build_design
from bothways.design.extract import load_extract, save_extract
from bothways.design.imputation.chain import Chain
from bothways.reading.formats import from_frame


class Imputer:
    def __init__(self, folder, formula, frame, **keys):
        self.folder = folder
        self.analysis = Analysis(data="data", formula=formula, **{"impute": 5} | keys)
        self.published = self.build(self.analysis, data=from_frame(frame, self.analysis), keep=self._keep)
        self.formula, _ = formula_of(self.analysis, list(frame))

    def _keep(self, extract):
        save_extract(folder := Path(mkdtemp(dir=self.folder)) / "extract", extract, self.analysis, {})
        self.extract = load_extract(folder, self.analysis)

    def build(self, analysis, **given):
        return build_design(analysis, Path(), Path(mkdtemp(dir=self.folder)) / "design.bin", **given)

    def completed(self, seed, effects=False):
        return self.build(self.analysis, extract=self.extract, imputation=seed, effects=effects)

    def table(self, seed):
        """The completed columns, as arrays."""
        chain = Chain(self.extract.selection, self.analysis, self.formula)
        chain.run(seed)
        table = chain.terms.completed()
        values = {name: table.values(name) for name in table.columns}
        return {name: np.array(own.levels)[own.codes] if hasattr(own, "codes") else own for name, own in values.items()}


def rubin(estimates, variances, complete_df):
    """(data set, term) -> estimates, standard errors and the 95% intervals' half widths (Barnard and Rubin, 1999)."""
    count = len(estimates)
    between = (1 + 1 / count) * np.var(estimates, axis=0, ddof=1)
    total = np.mean(variances, axis=0) + between
    share = between / total
    observed = (complete_df + 1) / (complete_df + 3) * complete_df * (1 - share)
    df = 1 / (share**2 / (count - 1) + 1 / observed)
    return np.mean(estimates, axis=0), np.sqrt(total), stats.t.ppf(0.975, df) * np.sqrt(total)


def least_squares(x, y):
    inverse = np.linalg.inv(x.T @ x)
    estimates = inverse @ x.T @ y
    return estimates, np.diag(inverse) * np.sum((y - x @ estimates) ** 2) / (len(y) - len(inverse))


def with_gaps(frame, rng, *names, by="y"):
    """A third of each column, mostly where `by` is high, so that the complete rows are a biased sample."""
    chance = 0.05 + 0.6 * frame[by].rank(pct=True).to_numpy()
    return frame.assign(**{name: frame[name].mask(rng.random(len(frame)) < chance) for name in names})
