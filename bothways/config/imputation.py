"""The key `impute`."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from bothways import limits
from bothways.config.fields import Section, Text, Whole


class Imputation(Section):
    """Multiple imputation of the missing values. A plain number stands for `datasets`."""

    datasets: Annotated[Whole, Field(ge=limits.FEWEST_IMPUTATIONS, le=limits.IMPUTATIONS)] = 20
    """How many completed data sets to fit and pool."""
    using: list[Text] = Field(default=[])
    """Further columns that help to predict the missing values, and are not in the model."""
    sweeps: Annotated[Whole, Field(ge=2, le=1000)] = 10
    """How often the chained equations pass over the incomplete columns."""


def _in_full(given: Any) -> Any:
    return given if isinstance(given, dict | Imputation) else {"datasets": given}


ImputationChoice = Annotated[Imputation, BeforeValidator(_in_full, json_schema_input_type=int | Imputation)]
