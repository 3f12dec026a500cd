"""Fit a regression the frequentist way and the Bayesian way: `bothways.fit("dist ~ speed", data)`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bothways.errors import InputError
from bothways.version import VERSION

if TYPE_CHECKING:
    from bothways.api import Comparison, fit
    from bothways.pipeline.fingerprints import SNAKEFILE

__all__ = ["SNAKEFILE", "Comparison", "InputError", "fit"]
__version__ = VERSION


def __getattr__(name: str) -> Any:
    # Every Snakemake job imports this package, and most need none of the API's libraries.
    if name in ("Comparison", "fit"):
        return getattr(import_module("bothways.api"), name)
    if name == "SNAKEFILE":  # for Snakemake's `module` or `include`
        return import_module("bothways.pipeline.fingerprints").SNAKEFILE
    raise AttributeError(f"module 'bothways' has no attribute {name!r}")
