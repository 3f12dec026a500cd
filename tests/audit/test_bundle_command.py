import hashlib
import json
import os
import shutil
import stat
import tempfile
from urllib.parse import unquote
from zipfile import ZIP_BZIP2, ZIP_DEFLATED, ZipFile, ZipInfo

import pytest
from audit_helpers import ANALYSES, cli

from bothways.audit.archive import ANY_GROWTH_BELOW, unpack, write_archive
from bothways.cli.project import as_folder, open_project
from support import CARS
from support.projects import bothways, contents, succeeded, write_project


def bundled(project, path, *options):
    status, output = cli("bundle", project, "-o", path, *options)
    assert status == 0, output
    with ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(path, entries):
    with ZipFile(path, "w", ZIP_DEFLATED) as archive:
        for name, content in entries.items():
            archive.writestr(name, content)
    return path


def entry(name, **attributes):
    info = ZipInfo(name)
    for key, value in attributes.items():
        setattr(info, key, value)
    return info


def test_the_bytes_do_not_depend_on_folder_dates_or_permissions(tiny, project, tmp_path):
    os.utime(project / "cars.csv", (1e9, 1e9))
    (project / "config.yaml").chmod(0o700)
    (project / "reports" / "private.txt").write_text("not listed")
    bundled(tiny, tmp_path / "a.zip")
    bundled(project, tmp_path / "b.zip")
    assert (tmp_path / "a.zip").read_bytes() == (tmp_path / "b.zip").read_bytes()


def test_the_crate_describes_every_file(tiny, tmp_path):
    entries = bundled(tiny, tmp_path / "a.zip", "--whole-files", "--date", "2030-01-02", "--license", "CC0-1.0")
    assert {"config.yaml", "cars.csv", "README.md", "requirements.txt", "reports/report.pdf"} <= set(entries)
    graph = {entity["@id"]: entity for entity in json.loads(entries.pop("ro-crate-metadata.json"))["@graph"]}
    root = graph[graph["ro-crate-metadata.json"]["about"]["@id"]]
    assert (root["datePublished"], root["license"]) == ("2030-01-02", "CC0-1.0")
    assert graph["#bothways"]["url"].partition("#")[0] in entries
    described = {unquote(part["@id"]): graph[part["@id"]]["sha256"] for part in root["hasPart"]}
    assert described == {name: hashlib.sha256(content).hexdigest() for name, content in entries.items()}


def test_without_data_keeps_hashes_and_says_what_still_shows(tiny, tmp_path):
    entries = bundled(tiny, tmp_path / "a.zip", "--without-data")
    assert CARS.read_bytes() not in entries.values()
    assert hashlib.sha256(CARS.read_bytes()).hexdigest().encode() in entries["README.md"]
    assert b"single observations" in entries["README.md"]
    status, output = cli("verify", tmp_path / "a.zip")
    assert status == 2 and "--data" in output
    renamed = shutil.copyfile(CARS, tmp_path / "received.csv")
    folder = as_folder(tmp_path / "a.zip", tmp_path / "unpacked")
    assert open_project(folder, None, [tmp_path], sealed=True).data == {"cars.csv": renamed}


@pytest.mark.parametrize(
    "name, extra", [("cars.csv", "9,9"), ("config.yaml", "level: 0.9"), ("reports/anova.csv", "x")]
)
def test_a_stale_report_is_not_bundled(project, tmp_path, name, extra):
    with (project / name).open("a") as file:
        file.write(extra)
    status, output = cli("bundle", project, "-o", tmp_path / "a.zip")
    assert status == 2 and "out of date" in output and not (tmp_path / "a.zip").exists()


def test_a_bundle_verifies_by_itself_and_none_of_its_code_runs(tmp_path, monkeypatch):
    """Its data came from outside the project, and are gone by the time it is verified."""
    data = shutil.copyfile(CARS, tmp_path / "far away.csv")
    project = write_project(
        tmp_path / "project", {"a": {"data": str(data), "formula": "dist ~ 1", "fits": {"ols": None}}}
    )
    succeeded(bothways("run", cwd=project))
    entries = bundled(project, tmp_path / "a.zip", "--whole-files")
    data.unlink()
    trap = f"open({str(tmp_path / 'ran')!r}, 'w')"
    names = (
        "Snakefile",
        "workflow/Snakefile",
        "sitecustomize.py",
        "numpy.py",
        "bothways/__init__.py",
        "scripts/fit.py",
    )
    zipped(tmp_path / "a.zip", entries | dict.fromkeys(names, trap) | {"profiles/default/config.yaml": "touch: true"})
    for name in ("home", "temporary"):
        (tmp_path / name).mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    before = contents(tmp_path)
    status, output = cli("verify", tmp_path / "a.zip")
    assert status == 0 and "byte for byte" in output, output
    assert contents(tmp_path) == before


@pytest.mark.parametrize("key", ["data", "predict"])
@pytest.mark.parametrize("absolute", [True, False])
def test_a_bundles_config_cannot_reach_outside_it(tiny, tmp_path, monkeypatch, key, absolute):
    outside = shutil.copyfile(CARS, tmp_path / "outside.csv")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    analysis = ANALYSES["cars"] | {key: str(outside) if absolute else "../../outside.csv"}
    entries = bundled(tiny, tmp_path / "a.zip") | {"config.yaml": json.dumps({"analyses": {"cars": analysis}})}
    status, output = cli("verify", zipped(tmp_path / "a.zip", entries))
    assert status == 2 and "is not here" in output


@pytest.mark.parametrize(
    "entries, message",
    [
        ({"../../escaped": ""}, "outside the bundle"),
        ({"{folder}/escaped": ""}, "outside the bundle"),
        ({"..\\escaped": ""}, "outside the bundle"),
        ({entry("link", external_attr=stat.S_IFLNK << 16): ".."}, "a link"),
        ({entry("a", compress_type=ZIP_BZIP2): ""}, "another method"),
        ({"a": "", "./a": ""}, "twice"),
        ({"a": "", "a/b": ""}, "cannot be unpacked"),
        ({"a": ANY_GROWTH_BELOW + 1}, "would unpack to more"),
        ({"a": ""}, "no readable ro-crate"),
        ({"ro-crate-metadata.json": '{"@graph": [{"@id": "./", "version": 99}]}'}, "newer bothways"),
    ],
)
def test_a_bad_archive_is_refused(tmp_path, monkeypatch, entries, message):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    entries = {
        name.format(folder=tmp_path) if isinstance(name, str) else name: bytes(size) if isinstance(size, int) else size
        for name, size in entries.items()
    }
    status, output = cli("verify", zipped(tmp_path / "a.zip", entries))
    assert status == 2 and message in output
    assert [path.name for path in tmp_path.iterdir()] == ["a.zip"]


def test_very_repetitive_data_are_not_taken_for_a_bomb(tmp_path):
    write_archive(tmp_path / "a.zip", {"zeros.csv": bytes(ANY_GROWTH_BELOW + 1)})
    unpack(tmp_path / "a.zip", tmp_path / "out")
    assert (tmp_path / "out" / "zeros.csv").stat().st_size == ANY_GROWTH_BELOW + 1
