"""The works that the methods cite."""

from collections.abc import Sequence
from dataclasses import dataclass

from bothways.report.view import Block, Paragraph


@dataclass(frozen=True)
class Reference:
    authors: str
    """As in BibTeX, with semicolons for `and`. A long list ends in `others`."""
    year: int
    title: str
    journal: str
    volume: str
    pages: str

    @property
    def citation(self) -> str:
        first, *rest = (author.partition(",")[0] for author in self.authors.split("; "))
        others = " et al." if len(rest) > 1 or "others" in rest else "".join(f" and {name}" for name in rest)
        return f"{first}{others}, {self.year}"

    @property
    def in_full(self) -> str:
        authors = self.authors.replace("; others", " et al.").replace(";", ",")
        place = ", ".join(filter(None, (self.journal, self.volume, self.pages)))
        return f"{authors} ({self.year}). {self.title}. {place}."


REFERENCES = {
    "arviz": Reference(
        "Kumar, R.; Carroll, C.; Hartikainen, A.; Martin, O.",
        2019,
        "ArviZ a unified library for exploratory analysis of Bayesian models in Python",
        "Journal of Open Source Software",
        "4",
        "1143",
    ),
    "bayes_lasso": Reference(
        "Park, T.; Casella, G.",
        2008,
        "The Bayesian lasso",
        "Journal of the American Statistical Association",
        "103",
        "681–686",
    ),
    "firth": Reference(
        "Firth, D.", 1993, "Bias reduction of maximum likelihood estimates", "Biometrika", "80", "27–38"
    ),
    "hc3": Reference(
        "MacKinnon, J. G.; White, H.",
        1985,
        "Some heteroskedasticity-consistent covariance matrix estimators with improved finite sample properties",
        "Journal of Econometrics",
        "29",
        "305–325",
    ),
    "lasso": Reference(
        "Tibshirani, R.",
        1996,
        "Regression shrinkage and selection via the lasso",
        "Journal of the Royal Statistical Society, Series B",
        "58",
        "267–288",
    ),
    "loo": Reference(
        "Vehtari, A.; Gelman, A.; Gabry, J.",
        2017,
        "Practical Bayesian model evaluation using leave-one-out cross-validation and WAIC",
        "Statistics and Computing",
        "27",
        "1413–1432",
    ),
    "matplotlib": Reference(
        "Hunter, J. D.",
        2007,
        "Matplotlib: a 2D graphics environment",
        "Computing in Science and Engineering",
        "9",
        "90–95",
    ),
    "numpy": Reference(
        "Harris, C. R.; Millman, K. J.; van der Walt, S. J.; others",
        2020,
        "Array programming with NumPy",
        "Nature",
        "585",
        "357–362",
    ),
    "rhat": Reference(
        "Vehtari, A.; Gelman, A.; Simpson, D.; Carpenter, B.; Bürkner, P.-C.",
        2021,
        "Rank-normalization, folding, and localization: an improved R-hat for assessing convergence of MCMC",
        "Bayesian Analysis",
        "16",
        "667–718",
    ),
    "ridge": Reference(
        "Hoerl, A. E.; Kennard, R. W.",
        1970,
        "Ridge regression: biased estimation for nonorthogonal problems",
        "Technometrics",
        "12",
        "55–67",
    ),
    "satterthwaite": Reference(
        "Satterthwaite, F. E.",
        1946,
        "An approximate distribution of estimates of variance components",
        "Biometrics Bulletin",
        "2",
        "110–114",
    ),
    "scikit-learn": Reference(
        "Pedregosa, F.; Varoquaux, G.; Gramfort, A.; others",
        2011,
        "Scikit-learn: machine learning in Python",
        "Journal of Machine Learning Research",
        "12",
        "2825–2830",
    ),
    "scipy": Reference(
        "Virtanen, P.; Gommers, R.; Oliphant, T. E.; others",
        2020,
        "SciPy 1.0: fundamental algorithms for scientific computing in Python",
        "Nature Methods",
        "17",
        "261–272",
    ),
    "simulation": Reference(
        "Morris, T. P.; White, I. R.; Crowther, M. J.",
        2019,
        "Using simulation studies to evaluate statistical methods",
        "Statistics in Medicine",
        "38",
        "2074–2102",
    ),
    "snakemake": Reference(
        "Mölder, F.; Jablonski, K. P.; Letcher, B.; others",
        2021,
        "Sustainable data analysis with Snakemake",
        "F1000Research",
        "10",
        "33",
    ),
    "statsmodels": Reference(
        "Seabold, S.; Perktold, J.",
        2010,
        "Statsmodels: econometric and statistical modeling with Python",
        "Proceedings of the 9th Python in Science Conference",
        "",
        "92–96",
    ),
}


def cite(key: str) -> str:
    return f"({REFERENCES[key].citation})"


def with_citations(text: str) -> str:
    """Each {key} becomes its citation."""
    return text.format_map({key: cite(key) for key in REFERENCES})


def cited_in(blocks: Sequence[Block]) -> dict[str, Reference]:
    """In the order of a list of references."""
    text = " ".join(span.text for block in blocks if isinstance(block, Paragraph) for span in block.spans)
    found = (item for item in REFERENCES.items() if cite(item[0]) in text)
    return dict(sorted(found, key=lambda item: item[1].citation))


def bibtex(blocks: Sequence[Block]) -> str:
    return "\n".join(_entry(key, reference) for key, reference in cited_in(blocks).items())


def _entry(key: str, reference: Reference) -> str:
    kind, within = ("article", "journal") if reference.volume else ("inproceedings", "booktitle")
    fields = {
        "author": reference.authors.replace(";", " and").replace("ö", r"{\"o}").replace("ü", r"{\"u}"),
        "title": f"{{{reference.title}}}",
        within: reference.journal,
        "year": reference.year,
        "volume": reference.volume,
        "pages": reference.pages.replace("–", "--"),
    }
    body = "".join(f"  {name} = {{{value}}},\n" for name, value in fields.items() if value)
    return f"@{kind}{{{key}{reference.year},\n{body}}}\n"
