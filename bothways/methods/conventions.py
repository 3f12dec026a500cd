"""A fit's standard errors under each of the usual conventions, for checking a printed table."""

import json
import re
from collections.abc import Iterator
from itertools import combinations, islice

import numpy as np

from bothways.arrays import Floats, Integers, one_thread, row_norms
from bothways.config.options import FitOptions
from bothways.design.design import Design
from bothways.errors import listing
from bothways.inference.sandwich import Sandwich
from bothways.inference.solution import Wald
from bothways.methods import run_fit
from bothways.results import finite
from bothways.results.conventions import Convention

_FEWEST_LEVELS = 5  # of a predictor, for anyone to cluster by it
_MOST_COLUMNS = 6
_MOST_PAIRED = 3


def conventions(design: Design, options: FitOptions) -> tuple[Convention, ...]:
    """There are none for a method without `se`, or for a survey, whose design leaves no choice."""
    if options.se in (None, "survey"):
        return ()
    robust = _refit(design, options, "hc1")
    if robust is None or robust.robust is None or robust.robust.source is None:
        return ()
    source = robust.robust.source
    with one_thread():
        return (*_classical(design, options), *_by_row(source), *_clustered(source))


def _refit(design: Design, options: FitOptions, se: str) -> Wald | None:
    solution = run_fit(design, "", options.method, options.model_copy(update={"se": se}), 0.95, 0, frugal=True).solution
    return solution if isinstance(solution, Wald) else None


def _convention(name: str, errors: Floats, df: float, se: str = "", is_clustered: bool = False) -> Convention:
    return Convention(name, tuple(map(finite, errors)), finite(df), se, is_clustered)


def _errors(source: Sandwich, factor: Floats) -> Floats:
    return row_norms(source.model.to_printed @ source.to_working @ factor)


def _classical(design: Design, options: FitOptions) -> Iterator[Convention]:
    wald = None if design.response.fractional else _refit(design, options, "classical")
    if wald is None or callable(wald.df):
        return
    errors = wald.sd(wald.model.to_printed)
    yield _convention("classical", errors, wald.df, "classical")
    if wald.model.normal_errors:
        name = "classical, with the residual variance divided by n"
        yield _convention(name, errors * np.sqrt(wald.df / design.n), np.inf)


def _by_row(source: Sandwich) -> Iterator[Convention]:
    outline, n = source.model.outline, source.model.design.n
    plain = _errors(source, source.by_row("hc0").factor)
    if not outline.has("censored"):
        has_leverage = not (outline.absorbed or outline.has("classes"))
        for kind in ("hc1", "hc2", "hc3") if has_leverage else ("hc1",):
            yield _convention(kind.upper(), _errors(source, source.by_row(kind).factor), source.df, kind)
    yield _convention("HC0", plain, source.df)
    if not source.model.normal_errors:
        yield _convention(
            "HC0 times n/(n − 1), as in Stata's likelihood commands", plain * np.sqrt(n / (n - 1)), np.inf
        )


def _clustered(source: Sandwich) -> Iterator[Convention]:
    columns = dict(islice(_columns_in_use(source.model.design).items(), _MOST_COLUMNS))
    for names in (*combinations(columns, 1), *combinations(list(columns)[:_MOST_PAIRED], 2)):
        ways = [columns[name] for name in names]
        found = source.clustered(ways, adjusted=False)
        errors = _errors(source, found.factor)
        clustered = f"clustered by {listing(names)}"
        yield _convention(clustered, errors, found.df, _as_yaml(names), is_clustered=True)
        if len(ways) == 1:
            own = source.scale(ways, round(found.df) + 1)
            for how, scale in _other_scales(source, ways[0]).items():
                if not np.isclose(scale, own, rtol=1e-12):
                    yield _convention(f"{clustered}, {how}", errors * np.sqrt(scale / own), found.df, is_clustered=True)


def _other_scales(source: Sandwich, codes: Integers) -> dict[str, float]:
    """The small-sample factors of the variance. They differ most in which coefficients they count."""
    design, count = source.model.design, int(codes.max()) + 1
    n, clusters = design.n, count / (count - 1)
    scales = {"with no small-sample factor, as in plm": 1.0, "with the factor G/(G − 1) alone": clusters}
    if source.df <= 0:
        return scales
    scales["counting every fixed effect, as in Stata's areg"] = clusters * (n - 1) / source.df
    slopes = source.model.reduction.rank - int(design.outline.absorbed)
    if not design.outline.absorbed and any(np.array_equal(codes, own) for own in _factors(design).values()):
        slopes = max(slopes - count, 0)
        scales["not counting the clusters' own effects, as in Stata's xtreg"] = clusters * (n - 1) / (n - slopes - 1)
    scales["with plm's HC1 factor"] = n / (n - slopes)
    scales["with plm's sss factor"] = clusters * (n - 1) / (n - slopes)
    return scales


def _columns_in_use(design: Design) -> dict[str, Integers]:
    columns = {name: design.store.read(f"cluster{index}") for index, name in enumerate(design.clusters)}
    if design.absorbed:
        sets = zip(design.absorbed.sets, design.absorbed_codes(), strict=True)
        columns |= {own.name: codes for own, codes in sets}
    return columns | {name: codes for name, codes in _factors(design).items() if codes.max() >= _FEWEST_LEVELS - 1}


def _factors(design: Design) -> dict[str, Integers]:
    """The predictors whose levels are the values of one column."""
    found: dict[str, Integers] = {}
    for index, variable in enumerate(design.coding.variables):
        if variable.levels and len(variable.sources) == 1:
            (name,) = variable.sources
            if variable.text.replace("`", "") in (name, f"factor({name})"):
                found[name] = np.unique(design.store.read(f"variable{index}"), return_inverse=True)[1]
    return found


def _as_yaml(names: tuple[str, ...]) -> str:
    shown = [name if re.fullmatch(r"[^\W\d][\w.]*", name) else json.dumps(name, ensure_ascii=False) for name in names]
    return shown[0] if len(shown) == 1 else f"[{', '.join(shown)}]"
