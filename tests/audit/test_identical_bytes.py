import json

from audit_helpers import ANALYSES

from bothways.audit.pages import read_output
from bothways.report.graph import workflow_figure
from support.projects import bothways, contents, environment, succeeded, write_project


def test_folder_cores_locale_time_zone_and_hash_seed_change_no_byte(tiny, tmp_path):
    project = write_project(tmp_path / "étude {1} $x", ANALYSES)
    other = environment(LC_ALL="C", LANG="tr_TR", PYTHONUTF8="0", TZ="XXX-14", PYTHONHASHSEED="12345")
    succeeded(bothways("run", project, "--cores", 1, cwd=tmp_path, env=other))
    assert contents(project / "reports") == contents(tiny / "reports")


def test_both_appendices_show_what_the_manifest_holds(tiny):
    manifest = json.loads((tiny / "reports" / "manifest.json").read_bytes())
    seeds = [fit["seed"] for fit in manifest["analyses"]["cars"]["fits"].values()]
    facts = [manifest["code"], *manifest["data"].values(), *manifest["versions"].values(), *seeds]
    for name in ("report.html", "report.pdf"):
        blocks = read_output(name, (tiny / "reports" / name).read_bytes()).blocks
        text = "".join(map("".join, blocks)).replace(" ", "")
        for fact in (*facts, "ess:400", "bothwaysverify", "prepare", "2fits"):
            assert str(fact) in text, (name, fact)


def test_the_workflow_graph_keeps_names_as_text_and_stays_small():
    (panel,) = workflow_figure({"<b>&": 1} | {str(index): 2 for index in range(99)}).panels
    assert "&lt;b&gt;&amp;" in panel.svg and ">93 more<" in panel.svg and ">186 fits<" in panel.svg
