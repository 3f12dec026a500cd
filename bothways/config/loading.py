"""config.yaml -> Config, with every scalar kept as typed until the schema says what it is."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from bothways import limits
from bothways.config.schema import Config
from bothways.errors import InputError, located, quoted, suggestion

Model = TypeVar("Model", bound=BaseModel)


class _AsTypedLoader(yaml.SafeLoader):
    """YAML 1.1 reads Yes as true, 010 as 8 and 1e6 as text. This resolves only null and merge keys."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]


_AsTypedLoader.add_implicit_resolver("tag:yaml.org,2002:null", re.compile(r"^(~|null|)$"), ["~", "n", ""])
_AsTypedLoader.add_implicit_resolver("tag:yaml.org,2002:merge", re.compile(r"^<<$"), ["<"])


def load_config(path: Path, overrides: Mapping[str, Any] | None = None) -> Config:
    """`overrides` are Snakemake's --config values."""
    with located(str(path)):
        given = read_yaml(path)
        return validate_config(_merged(given, overrides) if overrides else given)


def validate_config(given: Any) -> Config:
    return validated(Config, given)


def validated(model: type[Model], given: Any) -> Model:
    try:
        return model.model_validate(given)
    except ValidationError as error:
        raise InputError("\n".join(map(_explained, error.errors()[:10]))) from None


def read_yaml(path: Path) -> Any:
    if not path.is_file():
        raise InputError("there is no such config file. `bothways init` writes one.")
    if path.stat().st_size > limits.CONFIG_BYTES:
        raise InputError(f"the config is larger than the limit of {limits.CONFIG_BYTES:,} bytes.")
    try:
        loader = _AsTypedLoader(path.read_bytes())
        root = loader.get_single_node()
        if root is None:
            return None
        _check_nodes(root)
        return loader.construct_document(root)
    except RecursionError:
        raise InputError(f"the config is nested deeper than the limit of {limits.CONFIG_DEPTH}.") from None
    except yaml.YAMLError as error:
        raise InputError(
            f"this is not valid UTF-8 YAML: {error}\nPut quotes around any value that holds ': ' or ' #', "
            "or starts with a backtick or another symbol."
        ) from None


def _check_nodes(root: yaml.Node) -> None:
    """Refuse alias bombs and repeated keys before anything is built."""
    pending, seen = [(root, 1)], 1
    while pending:
        node, depth = pending.pop()
        children = []
        if isinstance(node, yaml.MappingNode):
            _check_keys([key for key, _ in node.value])
            children = [value for _, value in node.value]
        elif isinstance(node, yaml.SequenceNode):
            children = node.value
        seen += len(children)
        if seen > limits.CONFIG_VALUES or depth > limits.CONFIG_DEPTH:
            raise InputError(
                f"with its aliases expanded, the config is past the limit of {limits.CONFIG_VALUES:,} "
                f"values or {limits.CONFIG_DEPTH} levels. Put long lists of rows in a data file."
            )
        pending += [(child, depth + 1) for child in children]


def _check_keys(keys: list[yaml.Node]) -> None:
    seen = set()
    for key in keys:
        line = key.start_mark.line + 1
        if not isinstance(key, yaml.ScalarNode):
            raise InputError(f"line {line}: a key must be plain text. Put quotes around it.")
        if key.value in seen:
            raise InputError(f"line {line}: the key {quoted(key.value)} is given twice. Rename or remove one.")
        seen.add(key.value)
        if key.tag.endswith(":null"):
            key.tag = "tag:yaml.org,2002:str"  # "null" is a natural name for an analysis


def _merged(base: Any, override: Any) -> Any:
    if isinstance(base, dict) and isinstance(override, Mapping):
        return base | {key: _merged(base.get(key), value) for key, value in override.items()}
    return override


def _explained(error: ErrorDetails) -> str:
    keys = [str(key) for key in error["loc"] if not str(key).startswith("<")]
    message = error["msg"].removeprefix("Value error, ")
    if error["type"] == "missing":
        message = f"the key `{keys.pop()}` is required."
    elif not keys and message.startswith("unknown key"):
        message += " Settings for your own Snakemake rules go under `workflow`."
    elif error["type"] == "literal_error":
        choices = re.findall(r"'(.*?)'", error.get("ctx", {})["expected"])
        message = f"{quoted(error['input'])} is not allowed here. {suggestion(str(error['input']), choices)}"
    elif error["type"] != "value_error":
        message = message.replace("a valid dictionary", "a mapping (key: value)")
        message = f"{message[0].lower()}{message[1:]} (found {quoted(error['input'])})."
    return f"{'.'.join(keys)}: {message}" if keys else message
