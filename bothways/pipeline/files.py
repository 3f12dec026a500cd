"""Where a run keeps its files, relative to the folder it works in."""

import re
from pathlib import Path
from tempfile import TemporaryFile

from bothways.errors import InputError, storage_problem

# `bothways run` names the config here, since Snakemake would parse a --configfile by its own rules.
CONFIG_VARIABLE = "BOTHWAYS_CONFIG"
RESULTS, LOGS, REPORTS = Path("results"), Path("logs"), Path("reports")
RECEIPT = RESULTS / "bothways-published.sha256"
"""The digest of each file in reports/. Later rules depend on it."""
DATA_READY = RESULTS / "bothways-data.ready"
WORKERS = RESULTS / "bothways-workers.txt"
PUBLICATION = "bothways-publish"
"""The one job whose name is fixed."""
PUBLISHED = (
    "report.html",
    "report.pdf",
    "report.docx",
    "estimates.csv",
    "predictions.csv",
    "statistics.csv",
    "anova.csv",
    "numbers.json",
    "numbers.tex",
    "methods.md",
    "methods.tex",
    "methods.bib",
    "manifest.json",
)
"""What every report has."""
# The other files depend on what the analyses found. Snakemake must know a rule's outputs, so they are staged as one.
FURTHER = "further.zip"
STAGED = (*PUBLISHED, FURTHER)
_LEAST_ROOM = 256 << 10  # bytes; less than any report takes

OUTPUTS = {
    "prepare": ("design.json", "design.bin"),
    "impute": ("imputed.json", "imputed.bin"),
    "fit": ("fits.json", "draws.npz"),
    "simulate": ("batch.npy",),
    "tally": ("simulation.json",),
    "section": ("section.json",),
    "render": STAGED,
    "publish": (),
}

# A job's name ends in the digest of all it depends on. A stale file has another name, so it cannot be used.
JOB = r"[A-Za-z0-9_]+-[0-9a-f]{16}"
_KINDS = ["job.json", "problem.json", "machine.json"]
_KINDS += [kind for rule, kinds in OUTPUTS.items() for kind in (*kinds, f"{rule}.log")]
OWN_FILE = re.compile(rf"(?P<job>{JOB})\.({'|'.join(map(re.escape, _KINDS))})(?P<part>\.\d+\.part)?")


def result(job: str, kind: str) -> Path:
    return RESULTS / f"{job}.{kind}"


def require_room(project: Path) -> None:
    """Tries a write in each folder of a run. Snakemake's own writes fail with a traceback, or with none."""
    for folder in (project, *(project / name for name in (".snakemake", RESULTS, LOGS, REPORTS))):
        if not folder.is_dir():
            continue
        try:
            with TemporaryFile(dir=folder) as probe:
                probe.write(bytes(_LEAST_ROOM))
        except OSError as error:
            error.filename = str(folder.resolve())
            raise InputError(storage_problem(error) or str(error)) from None


def own_files() -> list[tuple[Path, re.Match[str]]]:
    paths = (path for folder in (RESULTS, LOGS) if folder.is_dir() for path in sorted(folder.iterdir()))
    return [(path, match) for path in paths if (match := OWN_FILE.fullmatch(path.name))]
