"""Fit a regression the frequentist way and the Bayesian way: `bothways.fit("dist ~ speed", data)`."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bothways.errors import InputError
from bothways.version import VERSION

if TYPE_CHECKING:
    from bothways.api import Comparison, fit

__all__ = ["SNAKEFILE", "Comparison", "InputError", "fit"]
__version__ = VERSION

_PACKAGE = Path(__file__).resolve().parent
# A wheel carries the Snakefile and its companions inside the package; a checkout has them beside it.
SNAKEFILE = str((_PACKAGE / "workflow" if (_PACKAGE / "workflow").is_dir() else _PACKAGE.parent) / "Snakefile")
"""For Snakemake's `module` or `include`."""


def __getattr__(name: str) -> Any:
    # Every Snakemake job imports this package, and most need none of the API's libraries.
    if name in ("Comparison", "fit"):
        return getattr(import_module("bothways.api"), name)
    raise AttributeError(f"module 'bothways' has no attribute {name!r}")
