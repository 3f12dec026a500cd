"""Fitting in this process, through the Python API."""

import warnings

import bothways


def fit(formula, data, checks=False, **keys):
    """bothways.fit without its warnings. The same notes are in `result.fits[label].notes`."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        return bothways.fit(formula, data, checks=checks, **keys)


def rows(result, label, role="coefficient"):
    """One fit's estimates, indexed by term."""
    return result[(result["fit"] == label) & (result["role"] == role)].set_index("term")


def ols(formula, data, **keys):
    return rows(fit(formula, data, fits={"ols": None}, **keys), "ols")


def notes(result, label):
    return " ".join(result.fits[label].notes)


def statistic(result, label, name):
    return result.fits[label].statistics[name]
