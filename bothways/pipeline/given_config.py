"""The config that a Snakefile was given, as it was typed. Snakemake reads Yes as true, 010 as 8 and 1.50 as 1.5."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from bothways.config.loading import load_config, read_yaml, validate_config
from bothways.config.schema import Config
from bothways.errors import InputError, located
from bothways.pipeline.files import CONFIG_VARIABLE


def own_config(config_files: Sequence[Path], overrides: Mapping[str, Any]) -> tuple[Config, Path]:
    """With the folder that its paths start from.

    The packaged Snakefile has no `configfile:` directive, as Snakemake would merge the demo into the user's config.
    """
    if len(config_files) > 1:
        raise InputError("give one config file. To change single values, use --config.")
    path = Path(os.path.relpath(config_files[0]) if config_files else os.environ.get(CONFIG_VARIABLE, "config.yaml"))
    return load_config(path, overrides), path.parent


def module_config(
    given: Mapping[str, Any], config_files: Sequence[Path], overrides: Mapping[str, Any]
) -> tuple[Config, Path]:
    """`given` came from `config_files`, or from one key of them, and the user's Snakefile may have changed it."""
    paths = [Path(os.path.relpath(path)) for path in config_files]
    named = Path(os.environ.get(CONFIG_VARIABLE, "config.yaml"))
    if not given or named not in (Path("config.yaml"), *paths):  # `bothways run other.yaml`
        return own_config([], overrides)
    source = None
    for path in reversed(paths):
        parsed = yaml.safe_load(path.read_bytes())
        key = _key_of_analyses(parsed)
        if key is None and not (isinstance(parsed, dict) and parsed.keys() & Config.model_fields):
            continue
        with located(str(path)):
            typed = read_yaml(path)
        if key is not None:
            parsed, typed = parsed[key], typed[key]
        given = _as_typed(given, parsed, typed)
        if source is None and "analyses" in parsed:
            source = path
    with located(str(source or "the module's config")):
        return validate_config(given), source.parent if source else Path()


def _key_of_analyses(parsed: Any) -> str | None:
    """As in `config: config["study"]`."""
    if not isinstance(parsed, dict) or "analyses" in parsed:
        return None
    holders = (key for key, value in parsed.items() if isinstance(value, dict) and "analyses" in value)
    return next((key for key in holders if isinstance(key, str)), None)


def _as_typed(given: Any, parsed: Any, typed: Any) -> Any:
    """`parsed` and `typed` are two readings of one file. Whatever `given` has kept of the first becomes the second."""
    if all(isinstance(value, dict) for value in (given, parsed, typed)) and len(parsed) == len(typed):
        spellings = dict(zip(parsed, typed, strict=True))
        restored = {}
        for key, value in given.items():
            if key in parsed:
                restored[spellings[key]] = _as_typed(value, parsed[key], typed[spellings[key]])
            else:
                restored[key] = value
        return restored
    return typed if given == parsed else given
