"""The config's JSON Schema."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from bothways.config.catalogue import METHODS
from bothways.config.schema import Config


def json_schema() -> dict[str, Any]:
    schema = Config.model_json_schema()
    options = schema["$defs"]["FitOptions"]
    options["type"] = ["object", "null"]  # as in `ols:`
    options["properties"]["method"] = {
        "enum": list(dict.fromkeys(method.name for method in METHODS)),
        "description": "Defaults to the fit's label.",
    }
    return {"$schema": GenerateJsonSchema.schema_dialect, **schema}
