"""The config's `tables`. The frozen numbers are from R's glm, confint.default and AIC."""

import csv
import io
from dataclasses import replace

import docx
import numpy as np
import pandas as pd
import pytest

from bothways.config.schema import Config
from bothways.report.exports import exported_files, latex
from bothways.report.manuscript.journal import journal_table, tables_sections
from bothways.report.view import Document
from support import ROOT, cars
from support.fitting import fit

BIRTHS = pd.read_csv(ROOT / "examples/cohort/births.csv")
LABELS = {"smoke": "Smoking", "race": "Race", "lwt": "Weight"}


def births(name, formula, fits=None, data=BIRTHS, **keys):
    keys = {"family": "binomial", "labels": LABELS, "units": {"lwt": "lb"}} | keys
    keys["labels"] = {column: label for column, label in keys["labels"].items() if column in formula}
    keys["units"] = keys["units"] if "lwt" in formula else {}
    return replace(fit(formula, data, checks=True, fits=fits or {"mle": None}, **keys)._subject, name=name)


def texts(rows):
    return [[cell.text for cell in row] for row in rows]


def body(table):
    return texts(row for group in table.groups for row in group)


def notes(table):
    return " ".join(span.text for note in table.notes for span in note)


@pytest.fixture(scope="module")
def crude():
    return births("crude", "low ~ smoke", {"mle": None, "bayes": {"ess": 400}}, focus="smoke")


@pytest.fixture(scope="module")
def adjusted():
    return births("adjusted", "low ~ smoke + age + lwt + race + ht", reference={"race": "White"}, focus="smoke")


def test_ratios_reference_rows_and_counts_match_r(crude, adjusted):
    table = journal_table("main", [crude, adjusted])
    assert texts(table.header)[1:] == [
        ["", "Frequentist", "Bayesian", "Frequentist"],
        ["", "Odds ratio (95% CI)", "Odds ratio (95% CrI)", "Odds ratio (95% CI)"],
    ]
    assert [[row[0], row[1], row[3]] for row in body(table)][:15] == [
        ["Smoking", "", ""],
        ["No", "Reference", "Reference"],
        ["Yes", "2.02 (1.08 to 3.78)", "2.90 (1.35 to 6.22)"],
        ["age", "", "0.98 (0.91 to 1.05)"],
        ["Weight (per lb)", "", "0.983 (0.970 to 0.996)"],
        ["Race", "", ""],
        ["White", "", "Reference"],
        ["Black", "", "3.45 (1.23 to 9.68)"],
        ["Other", "", "2.51 (1.09 to 5.79)"],
        ["ht", "", ""],
        ["No", "", "Reference"],
        ["Yes", "", "5.7 (1.5 to 21.8)"],
        ["N", "189", "189"],
        ["Events", "59", "59"],
        ["Log-likelihood", "−114.90", "−103.94"],
    ]
    assert ["AIC", "233.80", "", "221.88"] in body(table) and "†" not in notes(table)


def test_each_analysis_keeps_its_own_reference_and_an_interaction_is_marked(adjusted):
    crossed = births("crossed", "low ~ race * smoke", reference={"race": "White"}, focus="smoke")
    other = births("other", "low ~ race", reference={"race": "Other"})
    table = journal_table("t", [adjusted, crossed, other])
    rows = body(table)
    assert ["Yes", "2.90 (1.35 to 6.22)", "5.8 (1.8 to 18.6)†", ""] in rows
    assert ["Black × Yes", "", "0.573 (0.076 to 4.334)", ""] in rows
    assert ["Yes against No, for White", "", "5.8 (1.8 to 18.6)", ""] in rows
    assert [row[0] for row in rows if row[3] == "Reference"] == ["Other"]
    assert "for Smoking where Race is White" in notes(table)


def test_nuisance_terms_fold_only_beside_a_focus():
    data = BIRTHS.assign(clinic=np.resize(list("abcdefgh"), len(BIRTHS)))
    formula = "low ~ smoke + clinic + poly(age, 2)"
    plain = births("plain", "low ~ smoke")
    focused = body(journal_table("t", [plain, births("a", formula, data=data, focus="smoke")]))
    assert focused[3:5] == [["Adjusted for clinic", "No", "Yes"], ["Adjusted for poly(age, 2)", "No", "Yes"]]
    whole = body(journal_table("t", [births("a", formula, data=data)]))
    assert ["a", "Reference"] in whole and sum(row[1].endswith("‡") for row in whole) == 2


def test_failures_show_as_such_and_many_columns_go_below_one_another(crude):
    separated = births("separated", "low ~ smoke", data=BIRTHS.assign(smoke=BIRTHS.low))
    stuck = replace(crude, name="stuck", fits=[crude.fits[0], replace(crude.fits[1], status="not_converged")])
    rows = body(journal_table("t", [crude, stuck, separated]))
    frequentist, bayesian = (row for row in rows if row[0] == "Yes")
    assert frequentist[1:] == ["2.02 (1.08 to 3.78)", "2.02 (1.08 to 3.78)", "Not estimable"]
    assert bayesian[2:] == ["Not converged", ""]
    assert ["Bayesian", "Odds ratio (95% CrI)", "Odds ratio (95% CrI)", "Not fitted"] in rows


def test_an_overdispersed_model_gets_the_interval_of_quasipoisson():
    subject = fit("dist ~ speed", cars(), checks=True, family="poisson", fits={"mle": None})._subject
    table = journal_table("t", [subject])
    assert body(table)[:3] == [
        ["Effect of speed, allowing for overdispersion", ""],
        ["Per unit", "1.101 (1.079 to 1.125)"],
        ["speed", "1.101 (1.092 to 1.111)"],
    ]
    assert "checks find overdispersion" in notes(table)


def test_a_long_and_wide_table_stays_on_the_page(adjusted, typeset):
    table = journal_table("t", [replace(adjusted, name=name) for name in "abcdefg"])
    _, log = typeset(r"\setlength{\textwidth}{6.3in}", latex.table(replace(table, groups=table.groups * 3), "t"))
    assert "Output written" in log and "Overfull" not in log, log


def test_users_text_stays_text_in_every_format(typeset):
    label = "=1+1 \\input{x} 5% & *b* <c> | \x07"
    subject = births("@a_b #1", "low ~ smoke", labels={"smoke": label})
    files = exported_files(Document("", "", (), tuple(tables_sections({"main": ["a"]}, {"a": subject}))))
    shown = label.replace("\x07", "\ufffd")
    rows = list(csv.reader(io.StringIO(files["tables/main.csv"].decode("utf-8-sig"))))
    assert rows[0][1].startswith("'@a_b #1") and rows[1][0] == f"'{shown}" and ["Log-likelihood", "-114.90"] in rows
    (table,) = docx.Document(io.BytesIO(files["tables/main.docx"])).tables
    assert [cell.text for cell in table.columns[0].cells][3:6] == [shown, "No", "Yes"]
    assert rb"\*b\* \<c\> \|" in files["tables/main.md"]
    text, log = typeset("", files["tables/main.tex"].decode())
    assert text and "2.02 (1.08 to 3.78)" in text and "5% & *b*" in text, log


def test_names_that_would_share_a_file_are_refused():
    analyses = {"a": {"data": "a.csv", "formula": "y ~ x"}}
    with pytest.raises(ValueError, match="would share their files"):
        Config(analyses=analyses, tables={"Main": ["a"], "main": ["a"]})
