import json

import pytest

from support import ROOT
from support.projects import bothways, succeeded

TESTED_ELSEWHERE = {
    "counts",
    "repeated_binary",
    "ordinal",
    "simulation",
    "trial",
    "cohort",
    "factorial",
    "panel",
    "missing",
    "workflow",
}
EXAMPLES = sorted({path.parent.name for path in (ROOT / "examples").glob("*/config.yaml")} - TESTED_ELSEWHERE)
IN_EVERY_RUN = {"glm", "mixed", "survival"}
SECTIONS = {
    "anova": ["Group means and contrasts", "Tukey", "Type II F tests", "either therapy against none"],
    "glm": ["Analysis of deviance", "probit", "profile intervals", "no maximum in NV"],
    "instruments": ["exclusion restriction", "The instrument is weak", "Anderson-Rubin set", "Hansen"],
    "mixed": ["Group effects", "Satterthwaite", "cor(Intercept,Days|Subject)", "The fit is singular"],
    "penalised": ["Choice of penalty", "validation", "The lasso fit keeps", "Piironen"],
    "repeated": ["the last visit", "Covariance over time", "missing at random", "left out as a whole"],
    "robust": ["HC3", "clustered by Chick"],
    "survey": ["31 clusters in 15 strata", "weighted %", "Design effects", "design-based Wald", "Binder"],
    "survival": ["Kaplan–Meier", "hazard ratio", "time ratio", "164 events", "cox.zph", "Predicted survival"],
    "time_series": ["The series", "Autocorrelation", "ar2"],
}


@pytest.mark.parametrize(
    "name", [name if name in IN_EVERY_RUN else pytest.param(name, marks=pytest.mark.slow) for name in EXAMPLES]
)
def test_the_example_runs(name, tmp_path):
    for source in (path for path in (ROOT / "examples" / name).iterdir() if path.is_file()):
        (tmp_path / source.name).write_bytes(source.read_bytes())
    succeeded(bothways("run", "--cores", 2, cwd=tmp_path))
    manifest, page = (tmp_path / "reports" / file for file in ("manifest.json", "report.html"))
    analyses = json.loads(manifest.read_text())["analyses"].values()
    assert {fit["status"] for analysis in analyses for fit in analysis["fits"].values()} == {"ok"}
    assert not [words for words in SECTIONS[name] if words not in page.read_text()]
    assert not [log for log in (tmp_path / "logs").iterdir() if "Warning:" in log.read_text()]
