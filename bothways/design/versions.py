"""The versions of an analysis's Design that `impute` needs beside the published one."""

from collections.abc import Callable

from bothways.config.schema import Analysis
from bothways.design.design import Design
from bothways.errors import InputError
from bothways.serial import digest


def imputation_seed(seed: int, analysis: str, number: int) -> int:
    """From names, so that asking for more imputations leaves the earlier ones as they are."""
    return int(digest([seed, analysis, "imputation", number])[:12], 16)


def complete_cases(analysis: Analysis, build: Callable[[Analysis], Design]) -> Design | str:
    """The design without imputation, or else why there is none. Imputation may be what makes the model estimable."""
    plain = analysis.model_copy(update={"impute": None, "predict": None, "contrasts": {}, "hypotheses": {}})
    try:
        return build(plain)
    except InputError as error:
        return str(error).removeprefix(f"{analysis.data}: ")
