import json

import pytest
from audit_helpers import add, cli, editing_manifest, editing_rows, slope


def test_a_report_agrees_with_itself(tiny):
    status, output = cli("diff", tiny, tiny / "reports")
    assert status == 0 and "the same data, config, code and environment" in output


def test_changed_conclusions_come_first(tiny, project):
    with editing_rows(project / "reports") as rows:
        add(slope(rows, "ols"), -4, "estimate", "lower", "upper")
    status, output = cli("diff", tiny, project)
    assert status == 1
    assert output.splitlines()[1:4] == [
        "Changed conclusions:",
        "  cars, ols, speed: the sign changed, from 3.932 to -0.06759",
        "  cars, ols, speed: the interval now covers zero, from [3.097, 4.768] to [-0.903, 0.7679]",
    ]
    assert "no longer covers zero" in cli("diff", project, tiny)[1]


@pytest.mark.parametrize(
    "part, change",
    [
        ("data", {"data": {"cars.csv": "0" * 64}}),
        ("code", {"code": "0" * 64}),
        ("environment", {"machine": {}}),
        ("environment", {"versions": {}}),
        ("config", {"config": {"seed": 2, "level": 0.95, "analyses": {}}}),
    ],
)
def test_it_says_which_input_differs(tiny, project, tmp_path, part, change):
    with editing_manifest(project / "reports") as manifest:
        manifest |= change
    assert cli("diff", project, tiny, "--json", tmp_path / "d.json")[0] == 0
    inputs = json.loads((tmp_path / "d.json").read_bytes())["inputs"]
    assert [name for name, found in inputs.items() if found] == [part]


def test_a_name_stays_text(tiny, project, tmp_path):
    with editing_rows(project / "reports") as rows:
        slope(rows, "ols")["term"] = "``<b>[x](y)\x1b[2J\n# z"
    status, output = cli("diff", tiny, project, "--markdown", tmp_path / "d.md")
    assert status == 1 and "\x1b" not in output
    (line,) = (line for line in (tmp_path / "d.md").read_text(encoding="utf-8").splitlines() if "<b>" in line)
    assert line.startswith("- ``` ") and line.endswith(" ```") and "# z" in line


def test_an_incomplete_folder_is_explained(tiny, project):
    (project / "reports" / "anova.csv").unlink()
    assert cli("diff", tiny, project)[0] == cli("diff", tiny, project / "absent")[0] == 2
