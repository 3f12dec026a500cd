"""The jobs that make a report from a config and its data. Snakemake plans them, so this imports nothing numerical."""

import json
import os
import re
from functools import cache
from pathlib import Path
from typing import Any

from bothways.audit.paths import EXTRACT, extract_folder, places, renamed
from bothways.config.by import with_level_advice
from bothways.config.schema import WORDING, Analysis, Config
from bothways.errors import InputError, quoted, suggestion
from bothways.pipeline import files, fingerprints, previews, resources
from bothways.serial import digest, file_digest, file_stamp, remove, write_bytes

# `bothways verify` names an unpacked bundle here, if its extracts stand in for the data files.
EXTRACTS_VARIABLE = "BOTHWAYS_EXTRACTS"
_STARTED = files.RESULTS / "bothways-plan.json"
_BATCH = 50  # simulated data sets in one job


class Plan:
    def __init__(self, config: Config, folder: Path, in_conda: bool = False) -> None:
        """The config's paths start from `folder`."""
        _stamp_and_digest.cache_clear()  # a rule may have made the data anew since the last plan
        self.in_conda = in_conda
        self.config = config
        self.folder = folder
        self.previewer = previews.Previewer(self.folder, data_digests)
        if not os.environ.get(EXTRACTS_VARIABLE):  # a bundle has an extract for each level already
            self.config = previews.settled(self.config, self.previewer)
        self.jobs: dict[str, dict[str, Any]] = {}
        """Each job's name, and all that it needs to know."""
        self.stages: dict[str, str] = {}
        self.data: dict[str, str] = {}
        dumped = self.config.model_dump(mode="json", exclude_none=True)
        self.places = places(dumped)
        self.shown = renamed(dumped, self.places)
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

    def needs(self, rule: str, job: str) -> resources.Needs:
        spec = self.jobs[job]
        if rule == "prepare":
            return resources.to_prepare(resources.text_mb(self.folder / spec.get("extract", spec["model"]["data"])))
        if rule == "render":
            return resources.to_render([_shape(self.jobs[section]) for section in spec["after"]])
        needs = resources.to_analyse(rule, _shape(spec))
        return resources.to_pool(needs, len(spec["after"]) - 1) if rule == "fit" else needs

    def save(self, renders: bool) -> None:
        """Leaves each job its instructions. If the publication `renders`, it does the job `render` first."""
        self.previewer.remember()
        for path, match in files.own_files():
            if match["part"] or path.name.endswith(".problem.json"):
                remove(path)
        for job, spec in self.jobs.items():
            extra: dict[str, Any] = {"folder": str(self.folder), "jobs": list(self.jobs) if job == self.report else []}
            extra["stamps"] = {name: _stamp_and_digest(self.folder / name)[0] for name in spec.get("data", ())}
            if self.stages[job] in ("prepare", "impute", "fit"):
                extra["advice"] = with_level_advice("", self.config.analyses[spec["name"]])
            write_bytes(files.result(job, "job.json"), json.dumps(spec | extra).encode())
        publication = {"name": "report", "report": self.report, "renders": renders, "jobs": list(self.jobs)}
        write_bytes(files.result(files.PUBLICATION, "job.json"), json.dumps(publication).encode())
        write_bytes(_STARTED, json.dumps([self.jobs, self.stages, self.report, str(self.folder)]).encode())


class StartedPlan(Plan):
    """The plan as a cluster job sees it. Planning again would hash all data, and miss if anything had been edited."""

    def __init__(self) -> None:
        self.jobs, self.stages, self.report, folder = json.loads(_STARTED.read_bytes())
        self.folder = Path(folder)


def publication_rendered() -> bool:
    """What the last run was told."""
    path = files.result(files.PUBLICATION, "job.json")
    return not path.exists() or json.loads(path.read_bytes())["renders"]


def _shape(spec: dict[str, Any]) -> resources.Shape:
    path = files.result(spec["after"][0], "design.json")
    return _stored_shape(path) if path.exists() else resources.Shape()


@cache  # Snakemake asks again whenever it weighs a job, and the file's name fixes its content
def _stored_shape(path: Path) -> resources.Shape:
    return resources.Shape.read(path)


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
