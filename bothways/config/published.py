"""Numbers printed elsewhere. They stay text, since the digits shown say how they were rounded."""

from decimal import Decimal, InvalidOperation
from typing import Annotated

from pydantic import AfterValidator, Field

from bothways.config.fields import Section, Text, Whole
from bothways.errors import quoted


def _printed_number(text: str) -> str:
    text = text.replace("−", "-").strip()
    try:
        if abs(Decimal(text).adjusted()) < 300 and Decimal(text).is_finite():
            return text
    except InvalidOperation:
        pass
    raise ValueError(f"expected a number as printed, not {quoted(text)}.")


Printed = Annotated[Text, AfterValidator(_printed_number)]


class PublishedTerm(Section):
    """Type each number with the digits that were printed, trailing zeros included."""

    estimate: Printed | None = None
    sd: Printed | None = None
    lower: Printed | None = None
    upper: Printed | None = None


class PublishedTable(Section):
    source: Text = ""
    """Where the numbers were printed."""
    draws: Annotated[Whole, Field(ge=10)] | None = None
    """The effective number of draws behind them, if they were sampled."""
    terms: dict[Text, PublishedTerm] = Field(min_length=1)
