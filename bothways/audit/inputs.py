"""Which of data, config, code and environment differ between two manifests."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from bothways.config.loading import validate_config
from bothways.errors import InputError, quoted

Manifest = Mapping[str, Any]


def differing_inputs(old: Manifest, new: Manifest) -> dict[str, list[str]]:
    return {
        "data": list(differences(old["data"], new["data"])),
        "config": list(differences(resolved(old["config"]), resolved(new["config"]))),
        "code": list(differences(old["code"], new["code"], "digest")),
        "environment": list(differences(_environment(old), _environment(new))),
    }


def resolved(config: Mapping[str, Any]) -> dict[str, Any]:
    """With today's defaults written out, so that a key that a later release added is no difference."""
    with suppress(InputError):
        return validate_config(config).model_dump(mode="json", exclude_none=True)
    return dict(config)


def differences(old: Any, new: Any, place: str = "") -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from differences(old.get(key), new.get(key), f"{place}.{key}" if place else key)
    elif old != new:
        change = "added" if old is None else "removed" if new is None else f"{_shown(old)} to {_shown(new)}"
        yield f"{place}: {change}"


def _environment(manifest: Manifest) -> dict[str, str]:
    return manifest["versions"] | manifest.get("machine", {})


def _shown(value: Any) -> str:
    if isinstance(value, str) and re.fullmatch("[0-9a-f]{64}", value):
        return value[:12]
    return str(value) if isinstance(value, int | float) else quoted(value)
