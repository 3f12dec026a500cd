"""The text files that commands write."""

import re
from collections.abc import Mapping
from typing import Any

import yaml
from jinja2 import Environment, PackageLoader, StrictUndefined

from bothways.audit.markdown import markdown_text
from bothways.pipeline.fingerprints import WORKFLOW

_PIN = re.compile(r"[A-Za-z0-9][\w.-]*==[\w.!+]+")


def filled(template: str, **values: Any) -> str:
    environment = Environment(
        loader=PackageLoader("bothways.commands", ""),
        undefined=StrictUndefined,
        keep_trailing_newline=True,
        trim_blocks=True,
    )
    environment.filters["yaml"] = lambda text: yaml.safe_dump([text], allow_unicode=True, width=10**9)[2:-1]
    environment.filters["markdown"] = markdown_text
    return environment.get_template(template).render(**values)


def requirements(versions: Mapping[str, str]) -> str:
    """The packages that made a report, and this release's pins for all others.

    bothways is left out: on a package index, that name could be anyone's.
    """
    used = {name: f"{name}=={version}" for name, version in versions.items() if name not in ("bothways", "python")}
    pins = (WORKFLOW / "envs" / "requirements.txt").read_text(encoding="utf-8").splitlines()
    own = [pin for pin in used.values() if _PIN.fullmatch(pin)]  # a manifest must not pass options to pip
    lines = sorted([*own, *(pin for pin in pins if pin.partition("==")[0] not in used)])
    return "\n".join(lines) + "\n"
