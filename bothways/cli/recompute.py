"""A run of the real pipeline in a scratch folder, which shares nothing with the audited one but its data."""

import json
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile, mkdtemp
from typing import Any

from bothways import limits
from bothways.audit import paths
from bothways.audit.corrections import waited_for_slow_chains
from bothways.audit.markdown import visible
from bothways.audit.published import Published, open_reports
from bothways.cli.project import Project
from bothways.cli.run import launch_command
from bothways.design.design import Design
from bothways.errors import EXIT_BAD_INPUT, EXIT_NOT_CONVERGED, InputError, quoted
from bothways.pipeline.files import CONFIG_VARIABLE, result
from bothways.pipeline.fingerprints import PACKAGE, SCRIPTS
from bothways.pipeline.plan import EXTRACTS_VARIABLE
from bothways.pipeline.supervision import supervise
from bothways.version import VERSION

_REFUSED_NOW = (
    "Release {release} made this report, and accepted data or a config that this release refuses, since they can give "
    "wrong numbers. Settle that and run again; `bothways diff` then shows what it changes. The refusal: "
)


@dataclass(frozen=True)
class Recomputation:
    scratch: Path
    cores: int

    @property
    def work(self) -> Path:
        """Snakemake and matplotlib read settings from where they run, so no file of the project's is put here."""
        return self.scratch / "work"

    def run(self, project: Project) -> Published:
        given = self.scratch / "given"
        given.mkdir()
        for name, path in project.data.items():
            (given / name).parent.mkdir(parents=True, exist_ok=True)
            if not (given / name).exists():
                (given / name).symlink_to(path.resolve())
        (given / paths.CONFIG).write_bytes(project.config_text())
        self.work.mkdir()
        command = launch_command(self.cores)
        environment = self._environment(project.extracts)
        environment[limits.PATIENCE_VARIABLE] = "1" if waited_for_slow_chains(project.published) else ""
        with TemporaryFile(dir=self.scratch) as output:
            ending = supervise(command, self.work, environment, output=output)
            output.seek(0)
            printed = output.read()
        if ending.status not in (0, EXIT_NOT_CONVERGED):
            release = project.published.manifest["versions"].get("bothways", VERSION)
            is_refused_now = ending.status == EXIT_BAD_INPUT and release != VERSION
            cause = _REFUSED_NOW.format(release=quoted(release)) if is_refused_now else ""
            account = _account(ending.messages[-1].encode() if ending.messages else printed)
            raise InputError(f"the report cannot be recomputed. {cause}{account}")
        return open_reports(self.work)

    def design(self, analysis: str) -> Design:
        """With its rows, as `run` prepared it."""
        for path in self.work.glob(str(result("*", "design.json"))):
            job = path.name.partition(".")[0]
            if json.loads((self.work / result(job, "job.json")).read_bytes())["name"] == analysis:
                return Design.load(path)
        raise LookupError(analysis)

    def redraw(
        self, published: Published, numbers: Sequence[str], config: Any, provenance: Mapping[str, Any]
    ) -> Published:
        """The report that these files of `published` imply."""
        folder = Path(mkdtemp(dir=self.scratch))
        command = [sys.executable, "-P", str(SCRIPTS / "redraw.py"), str(published.folder.resolve()), str(self.cores)]
        request = json.dumps({"numbers": numbers, "config": config, "provenance": provenance})
        done = subprocess.run(
            command, cwd=folder, env=self._environment(), input=request.encode(), capture_output=True, check=False
        )
        if done.returncode:
            raise InputError(f"no pages can be made from the published numbers: {_account(done.stderr)}")
        return open_reports(folder)

    def _environment(self, extracts: Path | None = None) -> dict[str, str]:
        own = dict.fromkeys(("TMPDIR", "XDG_CACHE_HOME", "MPLCONFIGDIR"), str(self.scratch))
        own |= {CONFIG_VARIABLE: f"../given/{paths.CONFIG}", "PYTHONPATH": str(PACKAGE.parent)}
        own[EXTRACTS_VARIABLE] = str(extracts or "")
        return {name: value for name, value in os.environ.items() if not name.startswith("SNAKEMAKE_")} | own


def _account(printed: bytes) -> str:
    lines = printed.decode(errors="replace").rpartition("Error: ")[2].strip().splitlines()
    return "\n".join(map(visible, lines[-10:]))
