"""Publishing keeps its promises when the set of files changes from one report to the next."""

import json
from pathlib import Path

import pytest

from bothways.errors import InputError
from bothways.pipeline import publish
from bothways.pipeline.files import PUBLISHED, REPORTS, RESULTS
from bothways.pipeline.publish import stage
from bothways.serial import digest, write_bytes
from support.projects import contents

OLD = {"figures/1-1-old.svg": b"old", "tables/1-1-both.md": b"before"}
NEW = {"tables/1-1-both.md": b"after", "tables/1-2-new.tex": b"new", "tables/Main.docx": b"new"}


def staged(job, further):
    outputs = dict.fromkeys(PUBLISHED[:-1], job.encode()) | further
    manifest = {"generator": "bothways", "analyses": {}, "outputs": {n: digest(c) for n, c in outputs.items()}}
    report = outputs | {"manifest.json": json.dumps(manifest).encode()}
    stage(job, report)
    return report


@pytest.fixture
def old(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    report = staged("old", OLD)
    publish.publish("old")
    return report


def test_stale_files_go_and_the_users_stay(old):
    mine = {"figures/1-9-mine.svg": b"mine", "tables/copy.md": b"before", "notes.1.part": b"mine"}
    for name, content in mine.items():
        write_bytes(REPORTS / name, content)
    new = staged("new", NEW)
    assert publish.is_published("old") and not publish.is_published("new")
    assert publish.publish("new") == []
    assert contents(REPORTS) == new | mine and publish.is_published("new")


def test_a_missing_figure_is_restored(old):
    (REPORTS / "figures/1-1-old.svg").unlink()
    assert not publish.is_published("old")
    publish.publish("old")
    assert contents(REPORTS) == old


def test_an_edit_to_a_stale_file_is_kept(old):
    (REPORTS / "figures/1-1-old.svg").write_bytes(b"my edit")
    new = staged("new", NEW)
    (message,) = publish.publish("new")
    assert "had been edited" in message and list(contents(RESULTS / "edited").values()) == [b"my edit"]
    assert contents(REPORTS) == new and not (REPORTS / "figures").exists()


@pytest.mark.parametrize("name", ["tables/1-2-new.tex", "tables/1-2-new.tex/inside"])
def test_something_of_the_users_in_the_way_stops_it_all(old, name):
    write_bytes(REPORTS / name, b"mine")
    staged("new", NEW)
    with pytest.raises(InputError, match=r"did not write reports/tables/1-2-new\.tex"):
        publish.publish("new")
    assert contents(REPORTS) == old | {name: b"mine"}


def test_a_file_where_a_folder_goes_stops_it_all(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_bytes(REPORTS / "tables", b"mine")
    staged("new", NEW)
    with pytest.raises(InputError, match="did not write reports/tables,"):
        publish.publish("new")
    assert contents(REPORTS) == {"tables": b"mine"}


def test_a_manifest_cannot_claim_other_files(old):
    manifest = json.loads(old["manifest.json"])
    for name in ("README.md", "../data.csv"):
        (REPORTS / name).write_bytes(b"mine")
        manifest["outputs"][name] = digest(b"mine")
    (REPORTS / "manifest.json").write_text(json.dumps(manifest))
    staged("new", NEW)
    publish.publish("new")
    assert Path("data.csv").exists() and (REPORTS / "README.md").exists()


def test_a_full_disk_leaves_the_old_report_whole(old, monkeypatch):
    staged("new", NEW)
    write = Path.write_bytes

    def failing(path, content):
        if path.name.startswith("manifest.json"):
            raise OSError("No space left on device")
        return write(path, content)

    monkeypatch.setattr(Path, "write_bytes", failing)
    with pytest.raises(OSError, match="No space"):
        publish.publish("new")
    assert contents(REPORTS) == old


def test_what_a_killed_publication_left_is_cleared_by_the_next(old):
    staged("new", NEW)
    publish.publish("new")
    (REPORTS / "manifest.json").write_bytes(old["manifest.json"])  # as if killed before the last rename
    (REPORTS / "tables/1-2-new.tex.77.part").write_bytes(b"ne")
    assert publish.publish("old") == []
    assert contents(REPORTS) == old
