"""The text files that commands write."""

import json
import platform
import re
from collections.abc import Mapping
from typing import Any

import yaml
from jinja2 import Environment, PackageLoader, StrictUndefined

from bothways.audit.markdown import markdown_text
from bothways.pipeline.fingerprints import WORKFLOW, declared_requirements, pinned_versions

_PYTHON = re.compile(r"\d+\.\d+\.\d+", re.ASCII)
_VERSION = re.compile(r"\d[\w.!]*", re.ASCII)


def filled(template: str, **values: Any) -> str:
    environment = Environment(
        loader=PackageLoader("bothways.cli", ""),
        undefined=StrictUndefined,
        keep_trailing_newline=True,
        trim_blocks=True,
    )
    environment.filters["yaml"] = lambda text: yaml.safe_dump([text], allow_unicode=True, width=10**9)[2:-1]
    environment.filters["python"] = lambda text: json.dumps(text, ensure_ascii=False)
    environment.filters["typst"] = _typst_string
    environment.filters["markdown"] = markdown_text
    return environment.get_template(template).render(**values)


def _typst_string(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def requirements(versions: Mapping[str, str]) -> str:
    """What to install for the packages that made a report.

    This release's pins hold only as a whole: another pydantic needs another pydantic-core. So if any version differs
    from them, pip chooses all that the report does not record.
    bothways is left out: on a package index, that name could be anyone's.
    """
    declared = declared_requirements(WORKFLOW)
    # Only a version's own characters are taken, as a manifest must not pass options to pip.
    used = {name: found[0] for name in declared if (found := _VERSION.match(versions.get(name, "")))}
    stated = _PYTHON.match(versions.get("python", ""))
    python = stated[0] if stated else platform.python_version()
    pins = (WORKFLOW / "envs" / "requirements.txt").read_text(encoding="utf-8")
    if used.items() <= pinned_versions(pins.splitlines(), python).items():
        return pins
    series = python.rpartition(".")[0]
    lines = [f"# The report's own versions, for Python {series}. Another Python may lack them, and gets what it has."]
    for name, needed in declared.items():
        if name in used:
            lines.append(f"{name}=={used[name]} ; python_version == '{series}'")
            lines.append(f"{needed} ; python_version != '{series}'")
        else:
            lines.append(str(needed))
    return "\n".join(lines) + "\n"
