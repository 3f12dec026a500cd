import errno
import os
import shutil
from pathlib import Path
from zipfile import ZipFile

import pytest
from audit_helpers import cli

from support.projects import bothways, contents


def workbook(path):
    with ZipFile(path, "w") as archive:
        archive.writestr("xl/workbook.xml", "<workbook/>")


@pytest.mark.parametrize("name", ["data.xlsx", "cars.csv", "config.yaml", "reports/manifest.json", "reports"])
@pytest.mark.parametrize("option", ["-o", "--json", "--markdown"])
def test_no_other_file_is_replaced_and_no_work_is_done(project, name, option):
    workbook(project / "data.xlsx")
    before = contents(project)
    status, output = cli("bundle" if option == "-o" else "verify", project / "absent", option, project / name)
    assert status == 2 and "Choose another name" in output
    assert contents(project) == before


@pytest.mark.parametrize("option", ["-o", "--json", "--markdown"])
def test_an_empty_file_and_earlier_output_are_replaced_through_a_link(tiny, tmp_path, option):
    command = ["bundle", tiny, "--whole-files"] if option == "-o" else ["diff", tiny, tiny]
    (tmp_path / "out").touch()
    (tmp_path / "link").symlink_to("out")
    assert cli(*command, option, tmp_path / "link")[0] == 0
    first = (tmp_path / "out").read_bytes()
    assert cli(*command, option, tmp_path / "link")[0] == 0
    assert first and (tmp_path / "out").read_bytes() == first


def test_output_that_the_user_added_to_is_kept(tiny, tmp_path):
    summary, bundle = tmp_path / "a.md", tmp_path / "a.zip"
    assert cli("diff", tiny, tiny, "--markdown", summary)[0] == 0
    summary.write_text(summary.read_text() + "\nMy reply to the referee.\n")
    assert cli("diff", tiny, tiny, "--markdown", summary)[0] == 2
    assert cli("bundle", tiny, "--whole-files", "-o", bundle)[0] == 0
    with ZipFile(bundle, "a") as archive:
        archive.writestr("codebook.txt", "mine")
    assert cli("bundle", tiny, "--whole-files", "-o", bundle)[0] == 2


def test_two_summaries_cannot_share_a_file(tiny, tmp_path):
    assert cli("diff", tiny, tiny, "--markdown", tmp_path / "a", "--json", tmp_path / "a")[0] == 2


def test_githubs_summary_is_added_to(tiny, tmp_path, monkeypatch):
    (tmp_path / "step").write_text("Earlier.\n")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "step"))
    assert cli("diff", tiny, tiny, "--markdown", tmp_path / "step")[0] == 0
    assert (tmp_path / "step").read_text().startswith("Earlier.\n## bothways diff")


def test_a_summary_can_go_to_standard_output(tiny):
    done = bothways("diff", tiny, tiny, "--markdown", "/dev/stdout", cwd=tiny)
    assert done.returncode == 0 and "## bothways diff" in done.stdout


@pytest.mark.parametrize(
    "error, status, words",
    [(KeyboardInterrupt(), 130, "Stopped"), (OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)), 2, "no room")],
)
def test_an_interrupted_bundle_gets_one_line_and_leaves_the_earlier_one(
    tiny, tmp_path, monkeypatch, error, status, words
):
    def interrupted(*_):
        raise error

    command = ["bundle", tiny, "--whole-files", "-o", tmp_path / "a.zip"]
    assert cli(*command)[0] == 0
    before = contents(tmp_path)
    monkeypatch.setattr(shutil, "copyfileobj", interrupted)
    found, output = cli(*command)
    assert found == status and words in output and output.count("\n") == 1
    assert contents(tmp_path) == before


def test_a_full_disk_is_not_blamed_on_the_bundle(tiny, tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    assert cli("bundle", tiny, "--whole-files", "-o", tmp_path / "a.zip")[0] == 0
    monkeypatch.setattr(shutil, "copyfileobj", full)
    status, output = cli("verify", tmp_path / "a.zip")
    assert status == 2 and "no room" in output


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_summary_without_room_gets_one_line(tiny):
    status, output = cli("diff", tiny, tiny, "--json", "/dev/full")
    assert status == 2 and output.splitlines()[-1].startswith("Error: there is no room")
