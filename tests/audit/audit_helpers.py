"""What a careful forger would do to a folder of reports."""

import csv
import json
import shutil
from contextlib import chdir, contextmanager

from typer.testing import CliRunner

from bothways.cli import app
from bothways.pipeline.render import report_files
from bothways.serial import file_digest

ANALYSES = {
    "cars": {
        "data": "cars.csv",
        "formula": "dist ~ speed",
        "predict": [{"speed": 20}],
        "fits": {"ols": None, "gibbs": {"ess": 400}},
    }
}
OLS_SLOPE = "3.932"  # as the pages print it


def cli(*arguments):
    """In this process, which saves the imports."""
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    return result.exit_code, result.output


def copied(project, folder):
    return shutil.copytree(project, folder, ignore=shutil.ignore_patterns(".snakemake"))


@contextmanager
def editing_manifest(reports):
    manifest = json.loads((reports / "manifest.json").read_bytes())
    yield manifest
    (reports / "manifest.json").write_bytes((json.dumps(manifest, indent=2, ensure_ascii=False) + "\n").encode())


def rehash(reports):
    with editing_manifest(reports) as manifest:
        manifest["outputs"] = {name: file_digest(reports / name) for name in manifest["outputs"]}


@contextmanager
def editing_rows(reports, table="estimates.csv"):
    with (reports / table).open(newline="", encoding="utf-8") as file:
        reader = csv.DictReader(file)
        rows = list(reader)
    yield rows
    with (reports / table).open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, reader.fieldnames, lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
    rehash(reports)


def slope(rows, fit):
    return next(row for row in rows if (row["fit"], row["role"], row["term"]) == (fit, "coefficient", "speed"))


def add(row, amount, *columns):
    row |= {column: repr(float(row[column]) + amount) for column in columns}


def retypeset(project, name, old, new):
    """Changes one number in one page, and leaves no other trace."""
    (section,) = (project / "results").glob("*.section.json")
    text = section.read_text(encoding="utf-8")
    assert f'"text":"{old}"' in text
    section.write_text(text.replace(f'"text":"{old}"', f'"text":"{new}"', 1), encoding="utf-8")
    (job,) = (project / "results").glob("report-*.job.json")
    with chdir(project):
        (project / "reports" / name).write_bytes(report_files(json.loads(job.read_bytes()))[name])
    rehash(project / "reports")
