"""Building blocks of the schema, chosen so that each mistake gets one plain message."""

import ast
import inspect
import unicodedata
from itertools import pairwise
from typing import Annotated, Any

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

from bothways.errors import quoted, suggestion


class Section(BaseModel):
    """A mapping in which an unknown key is an error and an empty value means the default."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if given is None:
            return {}
        if not isinstance(given, dict):
            raise ValueError(f"expected keys with values, such as `{next(iter(cls.model_fields))}: ...`.")
        for key in given:
            if key not in cls.model_fields:
                raise ValueError(f"unknown key {quoted(key)}. {suggestion(str(key), cls.model_fields)}")
        return {key: value for key, value in given.items() if value is not None}

    @classmethod
    def descriptions(cls) -> dict[str, str]:
        """The docstring under each key. pydantic could read them, but would do so in every process of every run."""
        found = {}
        for own in (base for base in reversed(cls.__mro__) if issubclass(base, Section)):
            (definition,) = ast.parse(inspect.getsource(own)).body
            for pair in pairwise(ast.iter_child_nodes(definition)):
                match pair:
                    case ast.AnnAssign(target=ast.Name(id=key)), ast.Expr(value=ast.Constant(value=str(text))):
                        found[key] = inspect.cleandoc(text)
        return found


def expecting(description: str) -> WrapValidator:
    """Replace the one error per alternative of a union with a single description."""

    def validate(given: Any, handler: ValidatorFunctionWrapHandler) -> Any:
        try:
            return handler(given)
        except ValidationError:
            raise ValueError(f"expected {description}, not {quoted(given)}.") from None

    return WrapValidator(validate)


def _as_text(given: Any) -> Any:
    if given is None:
        raise ValueError('the value is empty. To mean the word null, write "null" in quotes.')
    if isinstance(given, list | dict):
        return given
    return unicodedata.normalize("NFC", str(given))


def _as_whole_number(given: Any) -> Any:
    try:
        return float(given) if isinstance(given, str) and "e" in given.lower() else given
    except ValueError:
        return given


Text = Annotated[str, BeforeValidator(_as_text, json_schema_input_type=str | float | bool)]
Whole = Annotated[int, BeforeValidator(_as_whole_number)]
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
