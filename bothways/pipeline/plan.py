"""The jobs of a run. The Snakefile makes a Plan each time it is read, so this imports nothing numerical."""

import fcntl
import gc
import json
import logging
import os
import re
import shlex
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, NoReturn

from bothways.audit.paths import EXTRACT, extract_folder, places, renamed
from bothways.config.by import with_level_advice
from bothways.config.loading import load_config
from bothways.config.schema import WORDING, Analysis, Config
from bothways.errors import EXIT_BAD_INPUT, InputError, quoted, storage_problem, suggestion
from bothways.pipeline import files, fingerprints, previews, publish, resources, stopping, workers
from bothways.serial import digest, file_digest, file_stamp, remove, write_bytes

# `bothways run` names the config here, since Snakemake would parse a --configfile by its own rules.
CONFIG_VARIABLE = "BOTHWAYS_CONFIG"
# `bothways verify` names an unpacked bundle here, if its extracts stand in for the data files.
EXTRACTS_VARIABLE = "BOTHWAYS_EXTRACTS"
_STARTED = files.RESULTS / "bothways-plan.json"
_BATCH = 50  # simulated data sets in one job
# pip would leave out of a new conda environment whatever it finds on the host.
_WITHOUT_HOST_PACKAGES = {"PYTHONPATH": "", "PYTHONNOUSERSITE": "1"}


def plan_or_exit(config_files: Sequence[Path], overrides: Mapping[str, Any], in_conda: bool) -> "Plan":
    """The Snakefile has no `configfile:` directive, as Snakemake would merge the demo into the user's config."""
    with _plain_errors():
        if len(config_files) > 1:
            raise InputError("give one config file. To change single values, use --config.")
        name = os.path.relpath(config_files[0]) if config_files else os.environ.get(CONFIG_VARIABLE, "config.yaml")
        plan = Plan(Path(name), overrides, in_conda)
        files.require_room(Path())
    plan.take_over()
    return plan


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        stop(str(error), EXIT_BAD_INPUT)
    except OSError as error:
        if problem := storage_problem(error):
            stop(problem, EXIT_BAD_INPUT)
        raise


def stop(message: str, status: int) -> NoReturn:
    """Snakemake catches SystemExit to print a traceback, and turns every status into 1."""
    print(f"Error: {message}", file=sys.stderr, flush=True)
    sys.stdout.flush()
    os._exit(status)


class Plan:
    def __init__(self, config_file: Path, overrides: Mapping[str, Any], in_conda: bool = False) -> None:
        self.in_conda = in_conda
        self.stopped_by: int | None = None
        self.hidden: dict[str, str] = {}
        """The host's own values of the variables that are changed while conda builds its environment."""
        self.config: Config = load_config(config_file, overrides)
        self.folder = config_file.parent
        self.previewer = previews.Previewer(self.folder, data_digests)
        if not os.environ.get(EXTRACTS_VARIABLE):  # a bundle has an extract for each level already
            self.config = previews.settled(self.config, self.previewer)
        self.jobs: dict[str, dict[str, Any]] = {}
        """Each job's name, and all that it needs to know."""
        self.stages: dict[str, str] = {}
        self.data: dict[str, str] = {}
        config = self.config.model_dump(mode="json", exclude_none=True)
        self.places = places(config)
        self.shown = renamed(config, self.places)
        """The config as it is published. Only `prepare` knows where the files really are."""
        sections = [self._add_analysis(name, analysis) for name, analysis in self.config.analyses.items()]
        self.provenance = {
            "data": self.data,
            "code": fingerprints.code_digest(),
            "versions": fingerprints.all_versions(in_conda),
        }
        self.report = self._add(
            "render", "report", {"config": self.shown, "provenance": self.provenance, "after": sections}
        )
        self.is_published = publish.is_published(self.report)

    def _add_analysis(self, name: str, analysis: Analysis) -> str:
        dumped = analysis.model_dump(mode="json", exclude_none=True)
        # Of the fits, the design depends only on the columns they cluster by.
        clustered = {label: fit for label, fit in dumped["fits"].items() if isinstance(fit.get("se"), dict)}
        model = {key: value for key, value in dumped.items() if key not in (*WORDING, "published", "simulate")}
        model["fits"] = clustered
        if analysis.impute:  # no job knows the total, so more imputations keep the earlier ones
            model["impute"] = {key: value for key, value in model["impute"].items() if key != "datasets"}
        design = self._add("prepare", name, {"model": model, **self._add_inputs(name, analysis)})
        imputed = self._add_imputations(name, analysis.impute.datasets, design) if analysis.impute else []
        settings = {"level": self.config.level, "seed": self.config.seed}
        published = {"published": analysis.published_errors} if analysis.published_errors else {}
        fits = self._add("fit", name, {"fits": dumped["fits"], **published, **settings, "after": [design, *imputed]})
        after = [design, fits]
        if analysis.simulate:
            after = [*after, self._add_simulation(name, analysis.simulate, self.jobs[fits] | {"after": after})]
        return self._add("section", name, {"analysis": self.shown["analyses"][name], **settings, "after": after})

    def _add_inputs(self, name: str, analysis: Analysis) -> dict[str, Any]:
        """Records the hashes of an analysis's files, and returns what `prepare` is to read."""
        if bundle := os.environ.get(EXTRACTS_VARIABLE):
            extract = Path(bundle, extract_folder(self.shown, name))
            self.data |= json.loads((extract / EXTRACT).read_bytes())["files"]
            return {"data": {}, "extract": str(extract)}
        data = data_digests(self.folder, name, analysis)
        self.data |= {self.places[given]: found for given, found in data.items()}
        return {"data": data}

    def _add_imputations(self, name: str, datasets: int, design: str) -> list[str]:
        spec = self.jobs[design] | {"seed": self.config.seed, "after": [design]}
        return [self._add("impute", name, spec | {"imputation": number + 1}) for number in range(datasets)]

    def _add_simulation(self, name: str, datasets: int, spec: dict[str, Any]) -> str:
        """A batch does not know the total, so a larger simulation keeps the full batches of a smaller one."""
        batches = [
            self._add("simulate", name, spec | {"start": start, "stop": min(start + _BATCH, datasets)})
            for start in range(0, datasets, _BATCH)
        ]
        return self._add("tally", name, {"datasets": datasets, "after": [*spec["after"], *batches]})

    def _add(self, stage: str, name: str, spec: dict[str, Any]) -> str:
        spec = {"name": name, **spec}
        script = "prepare" if stage == "impute" else stage
        tools = [stage, fingerprints.stage_code(script), fingerprints.stage_versions(script, self.in_conda)]
        job = f"{re.sub(r'[^A-Za-z0-9]+', '_', name)[:40] or '_'}-{digest([spec, tools])[:16]}"
        self.jobs[job], self.stages[job] = spec, stage
        return job

    def after(self, job: str) -> list[str]:
        """The files that a job reads: those of the jobs it follows, and of theirs."""
        paths = []
        for earlier in self.jobs[job].get("after", []):
            own = files.OUTPUTS[self.stages[earlier]]
            paths += [*self.after(earlier), *(str(files.result(earlier, kind)) for kind in own)]
        return list(dict.fromkeys(paths))

    def resource(self, name: str, rule: str) -> Callable[..., int]:
        """A field of Needs, as the function that Snakemake calls for each job of a rule. A retry gets twice as much."""

        def of(wildcards: Any, attempt: int = 1) -> int:
            amount = getattr(self._needs(rule, self.jobs[wildcards.get("job", self.report)]), name)
            return amount if name == "threads" else amount << (attempt - 1)

        return of

    def _needs(self, rule: str, spec: dict[str, Any]) -> resources.Needs:
        if rule == "prepare":
            return resources.to_prepare(resources.text_mb(self.folder / spec.get("extract", spec["model"]["data"])))
        if rule == "render":
            return resources.to_render([_shape(self.jobs[section]) for section in spec["after"]])
        needs = resources.to_analyse(rule, _shape(spec))
        return resources.to_pool(needs, len(spec["after"]) - 1) if rule == "fit" else needs

    def command(self, script: str) -> str:
        """-P keeps the project's own folder off the import path, and -I also all that the host has installed."""
        variables = " ".join(f"{name}={shlex.quote(value)}" for name, value in workers.ENVIRONMENT.items())
        handover, isolated, own = (
            str(fingerprints.SCRIPTS / f"{name}.py") for name in ("handover", "isolated", script)
        )
        if self.in_conda:  # an active venv can come before the environment on PATH
            return f'{variables} "$CONDA_PREFIX/bin/python" -I {shlex.join([isolated, str(fingerprints.PACKAGE), own])}'
        return f"{variables} {shlex.join([sys.executable, '-P', '-S', handover, own])}"

    def take_over(self) -> None:
        """Settles how the Snakemake process behaves until the jobs start."""
        logging.raiseExceptions = False  # on a full disk, each line of Snakemake's log would print a traceback
        self.announces = stopping.PARENT_VARIABLE not in os.environ
        stopping.on_signal(self._end_run)
        stopping.end_with_parent()
        if self.in_conda:
            self.hidden = {name: os.environ.get(name, "") for name in _WITHOUT_HOST_PACKAGES}
            os.environ.update(_WITHOUT_HOST_PACKAGES)

    def _end_run(self, number: int) -> NoReturn:
        stopping.end_run(number, self.announces)

    def _cancel_cluster_jobs(self, number: int) -> NoReturn:
        """Snakemake does so on this exception, and then calls `fail`."""
        self.stopped_by = number
        raise KeyboardInterrupt

    @_plain_errors()
    def start(self, local: bool) -> None:
        """Take the folder for this run, and leave each job its instructions."""
        stopping.on_signal(self._end_run if local else self._cancel_cluster_jobs)  # Snakemake has set its own by now
        os.environ.update(self.hidden)
        if self.in_conda or not local:
            os.environ.pop(workers.FOLDER_VARIABLE, None)
        elif not os.environ.get(workers.FOLDER_VARIABLE):  # `bothways run` starts them sooner
            os.environ[workers.FOLDER_VARIABLE] = workers.start()
        files.RESULTS.mkdir(exist_ok=True)
        # The system drops this lock when the process dies, unlike Snakemake's, which outlives a kill.
        lock = os.open(files.RESULTS, os.O_RDONLY)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            stop("another run is working in this folder. Wait for it to end.", 1)
        publish.refuse_foreign_files(self.report)
        self.previewer.remember()
        for path, match in files.own_files():
            if match["part"] or path.name.endswith(".problem.json"):
                remove(path)
        for job, spec in self.jobs.items():
            extra: dict[str, Any] = {"folder": str(self.folder), "jobs": list(self.jobs) if job == self.report else []}
            extra["stamps"] = {name: _stamp_and_digest(self.folder / name)[0] for name in spec.get("data", ())}
            write_bytes(files.result(job, "job.json"), json.dumps(spec | extra).encode())
        write_bytes(_STARTED, json.dumps([self.jobs, self.stages, self.report, str(self.folder)]).encode())

    def finish(self) -> None:
        """Spares the wait for Snakemake's idle timers, and for Python to take its modules apart."""
        for thread in threading.enumerate():
            if isinstance(thread, threading.Timer):
                thread.cancel()
        gc.freeze()

    @_plain_errors()
    def fail(self) -> None:
        """End with the jobs' own messages and status, below whatever Snakemake printed."""
        if self.stopped_by is not None:
            self._end_run(self.stopped_by)
        problems = [self._problem(job) for job in self.jobs if files.result(job, "problem.json").exists()]
        if problems:
            messages = dict.fromkeys(problem["message"] for problem in problems)  # batches fail alike
            stop("\nError: ".join(messages), min(problem["status"] for problem in problems))
        files.require_room(Path())

    def _problem(self, job: str) -> dict[str, Any]:
        problem = json.loads(files.result(job, "problem.json").read_bytes())
        if self.stages[job] in ("prepare", "impute", "fit") and problem["status"] == EXIT_BAD_INPUT:
            problem["message"] = with_level_advice(problem["message"], self.config.analyses[self.jobs[job]["name"]])
        return problem


class StartedPlan(Plan):
    """The plan as a cluster job sees it. Planning again would hash all data, and miss if anything had been edited."""

    def __init__(self, in_conda: bool) -> None:
        self.in_conda = in_conda
        self.jobs, self.stages, self.report, folder = json.loads(_STARTED.read_bytes())
        self.folder, self.is_published = Path(folder), False


def _shape(spec: dict[str, Any]) -> resources.Shape:
    return resources.Shape.read(files.result(spec["after"][0], "design.json"))


def data_digests(folder: Path, name: str, analysis: Analysis) -> dict[str, str]:
    """The SHA-256 of each file that an analysis reads."""
    digests = {}
    for key, given in (("data", analysis.data), ("predict", analysis.predict)):
        if isinstance(given, str):
            path = folder / given
            if not path.is_file() or not os.access(path, os.R_OK):
                nearby = [str(Path(given).parent / other.name) for other in sorted(path.parent.glob("[!.]*.*"))]
                raise InputError(
                    f"analyses.{name}.{key}: there is no readable file {quoted(given)}. "
                    f"Paths start from the config's folder. {suggestion(given, nearby) if nearby else ''}"
                )
            digests[given] = _stamp_and_digest(path)[1]
    return digests


@cache  # analyses often share a file
def _stamp_and_digest(path: Path) -> tuple[list[int] | None, str]:
    return file_stamp(path), file_digest(path)
