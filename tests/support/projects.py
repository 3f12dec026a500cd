"""Running the real commands in a scratch folder."""

import os
import shutil
import subprocess
import sys

import pypdfium2
import yaml

from support import CARS, ROOT


def environment(library=ROOT, **extra):
    return os.environ | {"PYTHONPATH": str(library)} | extra


def command(*arguments, cwd, env=None):
    return subprocess.run(
        [sys.executable, "-P", "-m", *map(str, arguments)],
        cwd=cwd,
        env=env or environment(),
        capture_output=True,
        text=True,
        timeout=400,
        check=False,
    )


def bothways(*arguments, cwd, env=None):
    return command("bothways", *arguments, cwd=cwd, env=env)


def succeeded(process):
    assert process.returncode == 0, process.stdout + process.stderr
    return process


def write_project(folder, analyses, **settings):
    """A config beside a copy of cars.csv."""
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / "cars.csv").exists():
        shutil.copyfile(CARS, folder / "cars.csv")
    text = yaml.safe_dump({**settings, "analyses": analyses}, sort_keys=False, allow_unicode=True)
    (folder / "config.yaml").write_text(text, encoding="utf-8")
    return folder


def copy_checkout(folder):
    """What a clone would hold, less the tests and docs."""
    for name in ("bothways", "scripts", "envs", "profiles", "data"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("Snakefile", "config.yaml", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copyfile(ROOT / name, folder / name)
    return folder


def commit_all(folder):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
    for step in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "Test"]):
        subprocess.run(["git", *step], cwd=folder, check=True)


def install(requirement, site):
    options = ["--no-deps", "--no-index", "--no-build-isolation", "--target", site]
    succeeded(command("pip", "install", *options, requirement, cwd=site.parent))
    return site


def snakemake(*arguments, cwd, **variables):
    """In a copy of the checkout, on that copy's own library."""
    return command("snakemake", *arguments, cwd=cwd, env=environment(cwd, **variables))


def contents(folder):
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def paper_text(project):
    with pypdfium2.PdfDocument(project / "paper.pdf") as paper:
        return " ".join(" ".join(page.get_textpage().get_text_range() for page in paper).split())
