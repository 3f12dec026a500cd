"""Where a run keeps its files, relative to the folder it works in."""

import re
from pathlib import Path

RESULTS, LOGS, REPORTS = Path("results"), Path("logs"), Path("reports")
PUBLISHED = (
    "report.html",
    "report.pdf",
    "estimates.csv",
    "predictions.csv",
    "statistics.csv",
    "anova.csv",
    "manifest.json",
)

# A job's name ends in the digest of all it depends on. A stale file has another name, so it cannot be used.
JOB = r"[A-Za-z0-9_]+-[0-9a-f]{16}"
_KINDS = ("job.json", "problem.json", "design.json", "design.bin", "fits.json", "draws.npz", "section.json", *PUBLISHED)
_LOG_KINDS = tuple(f"{rule}.log" for rule in ("prepare", "fit", "section", "render", "publish"))
OWN_FILE = re.compile(rf"(?P<job>{JOB})\.({'|'.join(map(re.escape, _KINDS + _LOG_KINDS))})(?P<part>\.\d+\.part)?")


def result(job: str, kind: str) -> Path:
    return RESULTS / f"{job}.{kind}"


def own_files() -> list[tuple[Path, re.Match[str]]]:
    paths = (path for folder in (RESULTS, LOGS) if folder.is_dir() for path in sorted(folder.iterdir()))
    return [(path, match) for path in paths if (match := OWN_FILE.fullmatch(path.name))]
