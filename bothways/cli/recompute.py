"""A run of the real pipeline in a scratch folder, which shares nothing with the audited one but its data."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from bothways import serial
from bothways.audit import paths
from bothways.audit.markdown import visible
from bothways.audit.published import Published, open_reports
from bothways.audit.restate import restated, restated_simulation
from bothways.cli.project import Project
from bothways.cli.run import snakemake_command
from bothways.errors import EXIT_NOT_CONVERGED, InputError
from bothways.pipeline import files
from bothways.pipeline.fingerprints import PACKAGE, WORKFLOW
from bothways.pipeline.job import Spec, read_spec
from bothways.pipeline.plan import CONFIG_VARIABLE, EXTRACTS_VARIABLE
from bothways.pipeline.render import fit_job, report_files, tally_job
from bothways.pipeline.stopping import PARENT_VARIABLE
from bothways.results import Fit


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
        self._call(snakemake_command(self.cores, [], quiet=True), self.work, project.extracts)
        return open_reports(self.work)

    def implied_by(
        self, published: Published, provenance: Mapping[str, Any], by_chance: Collection[str], reseed: int = 0
    ) -> dict[str, bytes]:
        """The report that the published tables imply.

        `by_chance` are the analyses whose draws may differ from ours; `reseed` gives those other draws again.
        """
        folder = Path(mkdtemp(dir=self.scratch))
        shutil.copytree(self.work / files.RESULTS, folder / files.RESULTS, copy_function=_share)
        with chdir(folder):
            spec = _render_spec()
            sections = dict(zip(spec["config"]["analyses"], spec["after"], strict=True))
            redrawn = [name for name in sections if reseed and name in by_chance]
            seeds = {name: _redraw(fit_job(sections[name]), reseed) for name in redrawn}
            self._jobs("fit", [fit_job(sections[name]) for name in redrawn], folder)
            stale = [
                job
                for name, job in sections.items()
                if _restate(fit_job(job), name, published, name not in by_chance, seeds.get(name))
                | _restate_simulation(tally_job(job), name, published)
            ]
            self._jobs("section", stale, folder)
            outputs = report_files(spec | {"provenance": spec["provenance"] | dict(provenance)})
        shutil.rmtree(folder)
        return outputs

    def _jobs(self, script: str, jobs: list[str], folder: Path) -> None:
        command = [sys.executable, "-P", str(WORKFLOW / "scripts" / f"{script}.py")]
        with ThreadPoolExecutor(self.cores) as pool:
            list(pool.map(lambda job: self._call([*command, job, f"{job}.log"], folder), jobs))

    def _call(self, command: list[str], folder: Path, extracts: Path | None = None) -> None:
        own = dict.fromkeys(("TMPDIR", "XDG_CACHE_HOME", "MPLCONFIGDIR"), str(self.scratch))
        own |= {CONFIG_VARIABLE: f"../given/{paths.CONFIG}", "PYTHONPATH": str(PACKAGE.parent)}
        own[EXTRACTS_VARIABLE] = str(extracts or "")
        own[PARENT_VARIABLE] = str(os.getpid())
        environment = {name: value for name, value in os.environ.items() if not name.startswith("SNAKEMAKE_")} | own
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=False)
        if done.returncode not in (0, EXIT_NOT_CONVERGED):
            account = done.stderr.decode(errors="replace").rpartition("Error: ")[2].strip().splitlines()[-10:]
            raise InputError("the report cannot be recomputed: " + "\n".join(map(visible, account)))


def _share(source: str, target: str) -> None:
    """Jobs replace files and never write into them, so a link is as good as a copy."""
    Path(target).symlink_to(source)


def _render_spec() -> Spec:
    specs = (json.loads(path.read_bytes()) for path in files.RESULTS.glob("*.job.json"))
    return next(spec for spec in specs if "provenance" in spec)


def _rewrite(path: Path, change: Callable[[Any], Any]) -> bool:
    """Returns whether anything changed."""
    before = json.loads(path.read_bytes())
    after = change(json.loads(path.read_bytes()))
    serial.write_bytes(path, json.dumps(after).encode())
    return bool(after != before)


def _redraw(job: str, reseed: int) -> list[int]:
    """Gives a fit job another seed. Returns its fits' own seeds, which the pages must go on showing."""
    seed = read_spec(job)["seed"] + reseed
    _rewrite(files.result(job, "job.json"), lambda spec: spec | {"seed": seed})
    return [fit.seed for fit in serial.load(files.result(job, "fits.json"), Fit)]


def _restate(job: str, analysis: str, published: Published, same_draws: bool, seeds: list[int] | None) -> bool:
    """Returns whether the analysis's section has to be made again."""
    path = files.result(job, "fits.json")
    fits = serial.load(path, Fit)
    if seeds:
        _rewrite(path, lambda stored: [fit | {"seed": seed} for fit, seed in zip(stored, seeds, strict=True)])
    return _rewrite(path, lambda stored: restated(analysis, fits, stored, published, same_draws)) or bool(seeds)


def _restate_simulation(job: str | None, analysis: str, published: Published) -> bool:
    return job is not None and _rewrite(
        files.result(job, "simulation.json"), lambda stored: restated_simulation(analysis, stored, published)
    )
