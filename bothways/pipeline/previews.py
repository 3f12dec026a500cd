"""Settles the parts of a config that depend on the data: the levels of `by`, and whether labels name columns.

The files are read by another process, as planning imports nothing numerical, and only when they have changed.
"""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from bothways.config.by import as_written, expanded
from bothways.config.schema import Analysis, Config, Reading
from bothways.config.wording import check_wording, needing_columns
from bothways.errors import InputError
from bothways.pipeline import files, fingerprints
from bothways.serial import digest, write_bytes

_REMEMBERED = files.RESULTS / "bothways-previews.json"
_DECISIVE = {*Reading.model_fields, "formula", "subset", "by", "levels", "reference"}

Previews = Mapping[str, Mapping[str, Any]]
"""By analysis, as design/preview.py makes them."""


def settled(config: Config, preview: Callable[[dict[str, Analysis]], Previews]) -> Config:
    """With an analysis for each level of `by`. `preview` is handed the analyses whose files must be looked at."""
    analyses = as_written(config)
    unsure = needing_columns(config, analyses)
    found = preview({name: own for name, own in analyses.items() if own.by is not None or name in unsure})
    check_wording(config, analyses, {name: own["columns"] for name, own in found.items()})
    return expanded(config, {name: own["levels"] for name, own in found.items() if own["levels"]})


class Previewer:
    """Previews for a run, which takes what it can from the last one."""

    def __init__(self, folder: Path, data_digests: Callable[[Path, str, Analysis], dict[str, str]]) -> None:
        self.folder = folder
        self.data_digests = data_digests
        self.known: dict[str, Any] = {}
        """By the digest of all that each depends on."""

    def __call__(self, analyses: dict[str, Analysis]) -> Previews:
        if not analyses:
            return {}
        keys = {name: self._key(name, analysis) for name, analysis in analyses.items()}
        with suppress(OSError, ValueError):
            self.known = json.loads(_REMEMBERED.read_bytes())
        new = {key: name for name, key in reversed(keys.items()) if key not in self.known}
        if new:
            found = self._read({name: analysis for name, analysis in analyses.items() if name in new.values()})
            self.known |= {key: found[name] for key, name in new.items()}
        self.known = {key: self.known[key] for key in keys.values()}
        return {name: self.known[key] for name, key in keys.items()}

    def remember(self) -> None:
        """Not done in a dry run, which writes nothing."""
        if self.known:
            write_bytes(_REMEMBERED, json.dumps(self.known).encode())

    def _key(self, name: str, analysis: Analysis) -> str:
        data = self.data_digests(self.folder, name, analysis)[analysis.data]
        tools = [fingerprints.stage_code("prepare"), fingerprints.stage_versions("prepare")]
        return digest([data, analysis.model_dump(mode="json", include=_DECISIVE), tools])

    def _read(self, analyses: dict[str, Analysis]) -> Previews:
        request = {name: analysis.model_dump(mode="json", exclude_none=True) for name, analysis in analyses.items()}
        done = subprocess.run(
            [sys.executable, "-P", str(fingerprints.SCRIPTS / "preview.py"), str(self.folder)],
            input=json.dumps(request).encode(),
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": str(fingerprints.PACKAGE.parent)},
            check=True,
        )
        answer = json.loads(done.stdout)
        if "problem" in answer:
            raise InputError(answer["problem"])
        return answer["previews"]
