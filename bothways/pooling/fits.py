"""One method's fits to all completed data sets -> one Fit. Nothing of a single imputation passes for the whole."""

import math
import re
from collections.abc import Sequence
from dataclasses import fields, replace
from operator import attrgetter
from typing import Any

import numpy as np

from bothways.design.design import Design
from bothways.inference import tabulate
from bothways.inference.quantities import Linear
from bothways.model.groups import intraclass_terms
from bothways.pooling.hypotheses import tests_of_terms
from bothways.pooling.rows import other_row, pooled_predictions, sampled_rows
from bothways.pooling.rules import jackknife
from bothways.pooling.solutions import Mixed, Rubin, evenly
from bothways.results import Estimate, Fit, Prediction, Sampler
from bothways.results.sketch import sketched

_DRAWS_PER_ESS = 8
_SQUARED_CORRELATIONS = ("r_squared", "adjusted_r_squared", "within_r_squared")
_NUMBER = re.compile(r"\d[\d.,]*")


def pooled_fit(members: Sequence[Fit], level: float, ess: int | None) -> Fit:
    """`ess` is what a Bayesian fit was to reach over all imputations."""
    if failed := [member for member in members if member.solution is None]:
        return _without_numbers(members, failed)
    first = members[0]
    design = first.solution.model.design
    solutions = [member.solution for member in members]
    solution = Mixed.of(solutions, _DRAWS_PER_ESS * (ess or 0)) if first.interval == "credible" else Rubin(solutions)

    def forecaster(asked: Design) -> tuple[Prediction, ...]:
        return pooled_predictions(solution, asked, "predict", [member.forecaster(asked) for member in members], level)

    fit = replace(
        _what_all_share(members),
        status="ok" if all(member.status == "ok" for member in members) else "not_converged",
        solution=solution,
        forecaster=forecaster,
        predictions=pooled_predictions(solution, design, "predict", [own.predictions for own in members], level),
        curve=pooled_predictions(solution, design, "curve", [own.curve for own in members], level),
        notes=_notes(members),
        prior=first.prior,
        bootstrap=min((own.bootstrap for own in members if own.bootstrap), key=attrgetter("least_df"), default=None),
        variance_intervals=first.variance_intervals,
        integration=max((own.integration for own in members if own.integration), key=_is_doubtful, default=None),
        software=tuple(dict.fromkeys(name for member in members for name in member.software)),
    )
    fit = _with_statistics(fit, members)
    if isinstance(solution, Rubin):
        estimates = _estimates(solution, members, _coefficients(solution, members), level)
        return replace(fit, estimates=estimates, anova=tests_of_terms(solution) if first.anova else ())
    draws = np.stack([_thinned(member.draws, solution.each) for member in members], axis=1)
    sampled = sampled_rows([member.estimates[: len(draws)] for member in members], draws, level)
    estimates = _estimates(solution, members, sampled, level)
    fit = sketched(replace(fit, estimates=estimates, draws=draws, sampler=_sampler(members, ess or 0)), level)
    chains = sketched(replace(fit, draws=first.draws, sketch=None), level).sketch
    assert fit.sketch is not None and chains is not None
    return replace(fit, sketch=replace(fit.sketch, trace=chains.trace))  # of the first imputation's real chains


def _is_doubtful(integration: Any) -> bool:
    return bool(integration.doubtful)


def _thinned(draws: Any, count: int) -> Any:
    """(parameter, chain, step) -> (parameter, draw)."""
    flat = draws.reshape(len(draws), -1)
    return flat[:, evenly(flat.shape[1], count)]


def _what_all_share(members: Sequence[Fit]) -> Fit:
    """A field that differs between the imputations is left at its default."""
    first = members[0]
    shared: dict[str, Any] = {
        field.name: getattr(first, field.name)
        for field in fields(Fit)
        if field.compare and all(getattr(member, field.name) == getattr(first, field.name) for member in members)
    }
    shared["estimates"] = ()
    return Fit(**shared)


def _without_numbers(members: Sequence[Fit], failed: Sequence[Fit]) -> Fit:
    """Pooling only the imputations that have an estimate would select on the estimate."""
    note = f"There is no pooled result, as {len(failed)} of the {len(members)} imputations have none."
    return replace(failed[0], notes=(f"{note} {' '.join(failed[0].notes)}",))


def _coefficients(solution: Rubin, members: Sequence[Fit]) -> tuple[Estimate, ...]:
    model = solution.model
    keys = model.coefficient_keys
    if not keys:
        return ()
    lacking = [any(member.estimates[index].estimate is None for member in members) for index in range(len(keys))]
    return tabulate.estimates(keys, tabulate.blanked(solution.summarise(Linear(model.to_printed)), np.array(lacking)))


def _estimates(
    solution: Rubin | Mixed, members: Sequence[Fit], leading: Sequence[Estimate], level: float
) -> tuple[Estimate, ...]:
    """In the method's own order. A derived row that is not known here is left out."""
    model, design = solution.model, solution.model.design
    pooled = {row.key: row for row in leading}
    if design.derived:
        rows = model.for_each_predictor(design.store.read("derived"))
        compared = np.tile([derived.levels for derived in design.derived], model.predictors)
        columns = solution.summarise(Linear(rows, compared=compared))
        pooled |= {row.key: row for row in tabulate.estimates(tabulate.derived_keys(design), columns)}
    df = np.inf
    if isinstance(solution, Rubin) and not callable(solution.members[0].df):
        df = solution.members[0].df
    by_key = [{row.key: row for row in member.estimates} for member in members]
    for key, row in by_key[0].items():
        if key not in pooled and (row.role != "derived" or row.term in intraclass_terms(design)):
            pooled[key] = other_row(model, [own.get(key, Estimate(*key)) for own in by_key], level, df)
    return tuple(pooled[key] for key in by_key[0] if key in pooled)


def _with_statistics(fit: Fit, members: Sequence[Fit]) -> Fit:
    """Those that all have alike, R² by Fisher's z (Harel, 2009) and mean design effects. No likelihood is pooled."""
    statistics: dict[str, float | None] = {}
    errors: dict[str, float | None] = {}
    for name, value in members[0].statistics.items():
        values = np.array([member.statistics.get(name) for member in members], dtype=float)
        if name not in members[0].statistic_errors and np.all(values == value):
            statistics[name] = value
        elif name in _SQUARED_CORRELATIONS and np.all((values >= 0) & (values < 1)):
            statistics[name], errors[name] = _by_fisher(values)
        elif name.startswith("design_effect(") and np.isfinite(values).all():
            statistics[name] = float(values.mean())
            errors[name] = float(values.std(ddof=1)) / math.sqrt(len(values))
    return replace(fit, statistics=statistics, statistic_errors=errors)


def _by_fisher(squares: Any) -> tuple[float, float]:
    scores = np.arctanh(np.sqrt(squares))
    pooled, errors = jackknife(lambda kept: {"square": np.tanh(scores[kept].mean()) ** 2}, len(scores))
    return float(pooled["square"]), float(errors["square"])


def _notes(members: Sequence[Fit]) -> tuple[str, ...]:
    """Those that differ only in their numbers count as one. Why a sampler failed comes first."""
    alike: dict[str, list[str]] = {}
    for member in sorted(members, key=lambda member: member.status == "ok"):
        for note in member.notes:
            alike.setdefault(_NUMBER.sub("", note), []).append(note)
    notes = []
    for first, *others in alike.values():
        count = f"In {1 + len(others)} of the {len(members)} imputations"
        if any(other != first for other in others):
            notes.append(f"{count}, with the numbers of the first: {first}")
        elif 1 + len(others) < len(members):
            notes.append(f"{count}: {first}")
        else:
            notes.append(first)
    return tuple(notes)


def _sampler(members: Sequence[Fit], target: int) -> Sampler | None:
    """Counts are over all imputations."""
    samplers = [member.sampler for member in members if member.sampler]
    if not samplers:
        return None
    rates = [own.acceptance for own in samplers if own.acceptance is not None]
    diverged = [own.divergences for own in samplers if own.divergences is not None]
    return Sampler(
        " or ".join(dict.fromkeys(own.name for own in samplers)),
        chains=sum(own.chains for own in samplers),
        draws=sum(own.draws for own in samplers),
        warmup=min(own.warmup for own in samplers),
        target=target,
        cap=sum(own.cap for own in samplers),
        acceptance=math.fsum(rates) / len(rates) if rates else None,
        divergences=sum(diverged) if diverged else None,
    )
