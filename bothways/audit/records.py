"""An analysis's published JSON file against the recomputed one.

Text must be equal, and a number equal to rounding. Only where a fit's draws differ does chance excuse more, and
then only in the fields named in `_by_chance`, by errors that come from the recomputed fit.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bothways.audit.compare import Compared, Verdict
from bothways.audit.tolerance import ROUNDING
from bothways.errors import quoted
from bothways.results import Fit
from bothways.results.criticism import GREATEST_COOK, SIGNIFICANCE
from bothways.results.sketch import density_curve, slowness
from bothways.results.tables import SIMULATION

_ERRORS = 8.0  # Monte Carlo errors of one run, which is 5.7 of a difference
_FLOAT_NOISE = 1e-12
_CURVE_DRAWS = 2000  # at most so many effective draws are behind a curve
_REFIT_ERROR, _REFIT_WIDTH_ERROR = 0.05, 0.2  # in posterior sd
_HEIGHT_ROUNDING = 1e-3  # a normal density peaks at 0.4
_DRIFT = 3e-4  # of an axis, where the summaries of the draws still agree to rounding
_ANY = math.inf
_CHANCE_IN_NOTE = re.compile(
    r"(?<=^The sampler did not converge in )[\d,]+ draws: (R-hat is|not below|the (bulk|tail) effective sample size is"
    r"|short of|transitions diverged|longer chains did not help|and|inf|[\d., ])+"
)
# The field that tells the rows of each list apart, where chance can decide which rows there are.
_ROW_NAMES = {("explanation", "tipping"): "index", ("diagnosis", "points"): "row"}

Path = tuple[str | int, ...]


@dataclass(frozen=True)
class _Place:
    """Where a value is in the recomputed file."""

    path: Path
    holders: tuple[Any, ...]
    """The objects and lists around it, the outermost first."""

    def below(self, key: str | int, holder: Any) -> "_Place":
        return _Place((*self.path, key), (*self.holders, holder))

    @property
    def fields(self) -> list[str]:
        return [key for key in self.path if isinstance(key, str)]

    @property
    def row(self) -> dict[str, Any]:
        return next(holder for holder in reversed(self.holders) if isinstance(holder, dict))

    def find(self, field: str) -> Any:
        """In the nearest object that has it."""
        return next((own[field] for own in reversed(self.holders) if isinstance(own, dict) and field in own), None)


def record_differences(theirs: Any, ours: Any, fits: Sequence[Fit], numbers: Sequence[Compared]) -> Iterator[str]:
    """`fits` are the recomputed ones, and `numbers` the verdicts on this analysis's tables."""
    return _Comparison(fits, numbers).differences(theirs, ours, _Place((), ()))


def other_draws(fit: Fit, numbers: Sequence[Compared]) -> bool:
    """False where two numbers show that both runs drew the same values, as chance could not repeat both.

    That need not hold for every coefficient. Where Gibbs's axes tie, as in a balanced design, rounding picks them:
    sigma's draws then repeat, and those of the coefficients along these axes do not.
    """
    if fit.sketch is None:
        return False
    sampled = _sampled(fit, numbers)
    repeated = {(found.key[2:], found.column) for found in sampled if _repeats(found)}
    if fit.sampler is None and fit.bootstrap is None:
        return not {((("statistic", name),), "value") for name in ("elpd_loo", "elpd_loo_se")} <= repeated
    coefficients = {found.key[2:] for found in sampled if ("role", "coefficient") in found.key}
    if any(repeated.isdisjoint({(key, "estimate"), (key, "sd")}) for key in coefficients):
        return True
    return not any((key, "sd") in repeated for key, column in repeated if column == "estimate")


def _sampled(fit: Fit, numbers: Sequence[Compared]) -> list[Compared]:
    return [found for found in numbers if found.fit == fit.label and found.sampled and found.table != SIMULATION]


def _repeats(found: Compared) -> bool:
    return found.verdict in (Verdict.IDENTICAL, Verdict.ROUNDING)


def _drifts(fit: Fit) -> bool:
    """Hamiltonian chains use single-precision gradients, so on another machine their draws slowly drift apart."""
    return fit.sampler is not None and fit.sampler.divergences is not None


def sketch_differences(theirs: Fit, ours: Fit) -> Iterator[str]:
    """For other draws, whose densities lie on other grids and whose trace is of other values."""
    if theirs.sketch is None or ours.sketch is None:
        return
    for estimate, their, our in zip(ours.estimates, theirs.sketch.marginals, ours.sketch.marginals, strict=False):
        (their_grid, their_density), (grid, density) = density_curve(their), density_curve(our)
        gap = np.abs(np.interp(their_grid, grid, density) - their_density).max()
        beyond = density[(grid < their.start) | (grid > their.stop)].max(initial=0)
        if not max(gap, beyond) <= 1.5 * _noise(ours) * density.max():
            yield f"the posterior density of {estimate.label} in {ours.label} is not the recomputed one"
    if ours.sampler is not None:
        estimates = theirs.estimates[: len(ours.sketch.marginals)]
        slowest = min(estimates, key=slowness)
        trace = np.ravel(theirs.sketch.trace)
        inside = np.mean((trace >= (slowest.lower or 0)) & (trace <= (slowest.upper or 0)))
        if estimates.index(slowest) != theirs.sketch.traced or (ours.status == "ok" and inside < 0.25):
            yield f"the trace of {ours.label} is not of its slowest term"


class _Comparison:
    def __init__(self, fits: Sequence[Fit], numbers: Sequence[Compared]) -> None:
        self.fits = fits
        self.other_draws = [other_draws(fit, numbers) for fit in fits]
        # Checks and refits draw again, so they can differ although the fit's own draws do not.
        self.other_checks = [_drifts(fit) or not all(map(_repeats, _sampled(fit, numbers))) for fit in fits]

    def differences(self, theirs: Any, ours: Any, place: _Place) -> Iterator[str]:
        if theirs == ours:
            return
        if place.path[-1:] == ("sketch",) and isinstance(theirs, dict) and ours:
            theirs = _with_our_trace_if_of_another_term(theirs, ours)
        if isinstance(theirs, list) and isinstance(ours, list) and place.path[-2:] in _ROW_NAMES:
            yield from self._named_rows(theirs, ours, place)
        elif isinstance(theirs, list) and isinstance(ours, list) and len(theirs) == len(ours):
            for index, (their, our) in enumerate(zip(theirs, ours, strict=True)):
                yield from self.differences(their, our, place.below(index, ours))
        elif isinstance(theirs, dict) and isinstance(ours, dict) and list(theirs) == list(ours):
            for key in ours:
                yield from self.differences(theirs[key], ours[key], place.below(key, ours))
        elif not self._agrees(theirs, ours, place):
            yield f"{'.'.join(map(str, place.path))}: published {quoted(theirs)}, recomputed {quoted(ours)}"

    def _named_rows(self, theirs: list[Any], ours: list[Any], place: _Place) -> Iterator[str]:
        field = _ROW_NAMES[place.fields[-2], place.fields[-1]]
        names = [str(row.get(field)) if isinstance(row, dict) else "" for row in theirs]
        published = dict(zip(names, theirs, strict=True))
        for index, row in enumerate(ours):
            if str(row[field]) in published:
                yield from self.differences(published[str(row[field])], row, place.below(index, ours))
        if sorted(names) != sorted(str(row[field]) for row in ours) and self._allowance(ours, place) != _ANY:
            yield f"{'.'.join(map(str, place.path))}: these are not the recomputed rows"

    def _agrees(self, theirs: Any, ours: Any, place: _Place) -> bool:
        allowed = self._allowance(ours, place)
        if allowed == _ANY:
            return True
        if None in (theirs, ours) and place.fields[-2:] == ["tipping", "sd"]:  # a refit can fail to reach it
            return allowed > 0
        if type(theirs) in (int, float) and type(ours) in (int, float):
            return bool(abs(theirs - ours) <= allowed + self._rounding(ours, place))
        if "notes" in place.fields and isinstance(theirs, str) and isinstance(ours, str):
            return _CHANCE_IN_NOTE.sub("", theirs) == _CHANCE_IN_NOTE.sub("", ours)
        return False

    def _allowance(self, ours: Any, place: _Place) -> float:
        if len(place.path) < 3 or place.path[0] != "fits":
            return 0.0
        index = int(place.path[1])
        is_check = place.path[2] in ("criticism", "explanation") and "effects" not in place.path
        # Counts are drawn by rejection, so the least drift in a mean can change all the later ones.
        is_new_end = place.path[2] == "curve" and place.path[-1] in ("lower", "upper") and place.row["kind"] == "new"
        is_redrawn = is_new_end and _drifts(self.fits[index])
        if self.other_draws[index] or is_redrawn or (is_check and self.other_checks[index]):
            return _by_chance(self.fits[index], ours, place)
        return 0.0

    def _rounding(self, ours: float, place: _Place) -> float:
        """A number that is only noise around zero is judged by the scale of its neighbours."""
        if isinstance(ours, int):
            return 0.0
        fields = place.fields
        if fields[-1] == "p_value":
            return ROUNDING * ours * (1 - 2 * math.log(ours)) if ours > 0 else 0.0
        if fields[-1] == "heights":  # a draw can cross the edge of a bin
            return _HEIGHT_ROUNDING
        if fields[-1] == "size":  # in units of its threshold
            return 10 * ROUNDING * max(abs(ours), 1)
        if {"gaps", "sensitivities", "variance_sensitivities"} & set(fields):
            return 10 * ROUNDING * max(abs(ours), _sd(self.fits[int(place.path[1])], place))
        column = _column(place)
        share = _DRIFT if place.path[0] == "fits" and _drifts(self.fits[int(place.path[1])]) else ROUNDING
        return share * (max(column) - min(column) or abs(ours)) + _FLOAT_NOISE * max(abs(ours), 1)


def _with_our_trace_if_of_another_term(theirs: dict[str, Any], ours: dict[str, Any]) -> dict[str, Any]:
    """Rounding can settle a near tie for the slowest term either way. `sketch_differences` judges that trace."""
    if theirs.get("traced") == ours["traced"] or not ours["trace"]:
        return theirs
    return theirs | {"traced": ours["traced"], "trace": ours["trace"]}


def _column(place: _Place) -> list[float]:
    """A number and its like: the rest of its list, or the same field in the other rows."""
    key, holder = place.path[-1], place.holders[-1]
    if "profile" in place.path and "points" in place.path:  # pairs of x and y
        values = [pair[key] for pair in place.holders[-2]]
    elif isinstance(holder, list):
        values = holder
    elif isinstance(rows := place.holders[-2], list) and len(place.path) > 3:
        values = [row.get(key) for row in rows] if "marginals" not in place.path else [holder[key]]
    else:
        values = [holder[key]]
    return [value for value in values if isinstance(value, int | float)]


def _sd(fit: Fit, place: _Place) -> float:
    """Of the coefficient that a row of the explanation is about."""
    estimate = fit.estimates[place.find("index")]
    return estimate.sd or ((estimate.upper or 0) - (estimate.lower or 0)) / 4


def _noise(fit: Fit) -> float:
    """How far chance can move a mean, in posterior sd."""
    size = min((e.ess_tail for e in fit.estimates if e.ess_tail), default=_CURVE_DRAWS)
    return _ERRORS / math.sqrt(min(size, _CURVE_DRAWS))


def _by_chance(fit: Fit, ours: Any, place: _Place) -> float:
    """How far other draws can move this value of a fit. `_ANY` where they can change it wholly."""
    noise = _noise(fit)
    row = place.row
    match place.fields[1:]:
        case ["sampler", "draws" | "warmup" | "divergences"]:
            return _ANY
        case ["sampler", "acceptance"]:
            return 0.2
        case ["sketch", "traced" | "trace"] | ["sketch", "marginals", "start" | "stop" | "scale" | "heights"]:
            return _ANY  # see `sketch_differences`
        case ["sketch", "marginals", "errors", summary]:  # with heavy tails, the moments' errors hardly settle
            return 3 * ours if summary in ("lower", "upper") else _ANY
        case ["curve", "estimate" | "lower" | "upper"] if ours is not None:
            width = (row["upper"] or 0) - (row["lower"] or 0)
            whole = row["kind"] == "new" and place.path[-1] != "estimate" and float(ours).is_integer()
            return _band(width, noise, place) + whole
        case ["explanation", "effects", *_, "curves", "estimate" | "lower" | "upper"] if isinstance(ours, float):
            at = place.path[-1]
            return _band((row["upper"][at] or 0) - (row["lower"][at] or 0), noise, place)
        case ["autocorrelation"] if isinstance(ours, float):
            return 0.25 * noise
        case ["explanation", "variance_sensitivities", *fields]:
            return _in_explanation(fit, ["sensitivities", *fields], ours, place)
        case ["explanation", *fields]:
            return _in_explanation(fit, fields, ours, place)
        case ["criticism", *fields]:
            return _in_criticism(fit, fields, ours, place, noise)
    return 0.0


def _band(width: float, noise: float, place: _Place) -> float:
    """An end's error is 2.7 of the mean's, and far more in a skewed band, as where a probability nears 0 or 1."""
    column = _column(place)
    share = 0.5 if place.fields[-1] == "estimate" else 1.5
    return share * noise * (width + 0.05 * (max(column) - min(column)))


def _in_explanation(fit: Fit, fields: list[str], ours: Any, place: _Place) -> float:
    row = place.row
    match fields:
        case ["gaps", "verdict" | "size" | "about" | "cause"] | ["sensitivities", "sensitive"]:
            return _ANY  # `verify` derives these again from the published numbers
        case ["gaps", _, "total" | "prior" | "shape" | "monte_carlo" as part]:
            error = math.hypot(row["mcse"], row["mcse_prior"], row["mcse_shape"])
            is_exact = row["monte_carlo"] is not None and part in ("prior", "shape")
            return 0.0 if is_exact else _ERRORS * error + 2 * _refit_error(fit, place)
        case ["gaps", _, "mcse" | "mcse_prior" | "mcse_shape"] | ["sensitivities", _, "mcse" | "mcse_width"]:
            return 3 * ours + 4 * _refit_error(fit, place)
        case ["sensitivities", _, "mean" | "width" as part]:
            return _ERRORS * row["mcse" if part == "mean" else "mcse_width"] + 2 * _refit_error(fit, place)
        case ["sensitivities", "size"] if fit.sampler and _is_sampled(fit):
            errors = [
                shift["mcse"] + shift["mcse_width"] for key in ("flat", "weaker", "stronger") if (shift := row.get(key))
            ]
            return (_ERRORS * max(errors, default=0) + 2 * _refit_error(fit, place)) / (0.25 * _sd(fit, place))
        case ["sensitivities", "size"]:  # it is in units of the sampled sd
            return _noise(fit) * ours
        case ["sensitivities", _, "route"] | ["tipping", "route"] | ["tipping"] | ["tipping", "mcse"] if _is_sampled(
            fit
        ):
            return _ANY
        case ["tipping"] if any(_ends_near_zero(fit)):
            return _ANY
        case ["tipping", "sd"] if _is_sampled(fit):
            return _ANY if ours is None else _ERRORS * row["mcse"] + 0.25 * ours
        case ["predictive", "checks", "p_value" | "mcse"]:
            return _ERRORS * row["mcse"]
        case ["predictive", "checks", "lower" | "upper" | "mcse_lower" | "mcse_upper" as part]:
            step = 0.05 * (row["upper"] - row["lower"])  # a share can move a step while its estimated error is zero
            return 2 * _ERRORS * row["mcse_" + part.removeprefix("mcse_")] + step
        case ["predictive", "checks", "surprising"] if row["p_value"] < 3 * SIGNIFICANCE:
            return _ANY
    return 0.0


def _is_sampled(fit: Fit) -> bool:
    """Whether other priors are tried by reweighting or refitting, for want of a closed form."""
    if fit.explanation is None or fit.sampler is None:
        return False
    routes = [row.weaker.route if row.weaker else None for row in fit.explanation.sensitivities]
    routes += [point.route for point in fit.explanation.tipping]
    return "exact" not in routes


def _refit_error(fit: Fit, place: _Place) -> float:
    """The other run may have refitted where ours could reweight, which is more precise."""
    if not _is_sampled(fit):
        return 0.0
    is_width = any(field.endswith("width") for field in place.fields)
    return (_REFIT_WIDTH_ERROR if is_width else _REFIT_ERROR) * _sd(fit, place)


def _ends_near_zero(fit: Fit) -> Iterator[bool]:
    for e in fit.estimates:
        for end, error in ((e.lower, e.mcse_lower), (e.upper, e.mcse_upper)):
            yield e.role == "coefficient" and end is not None and abs(end) < _ERRORS * (error or 0)


def _in_criticism(fit: Fit, fields: list[str], ours: Any, place: _Place, noise: float) -> float:
    row = place.row
    match fields:
        case ["replication", "features", "failed"]:
            share = fit.statistics[f"replicates_above[{row['name']}]"] or 0
            is_near_limit = min(share, 1 - share) < 2 * SIGNIFICANCE
            return _ANY if is_near_limit else 0.0
        case ["replication", "histogram", "lower" | "upper"]:
            return 1 + 0.3 * (row["upper"] - row["lower"])
        case ["replication", "count"]:
            return 0.5 * ours
        case ["loo", "pointwise"] if isinstance(ours, float):
            return _ERRORS * (fit.statistic_errors.get("elpd_loo") or 0)
        case ["loo", "k_limit"]:
            return 0.1
        case ["loo", "unreliable"]:
            worst = (fit.statistics.get("pareto_k") or 0) + _ERRORS * (fit.statistic_errors.get("pareto_k") or 0)
            return 3 + ours if worst > row["k_limit"] else 0.0
        # Without a frequentist fit, the model is checked at the posterior mean.
        case ["diagnosis", *rest] if place.find("source") == fit.label:
            return _in_sampled_diagnosis(rest, ours, place, noise)
    return 0.0


def _in_sampled_diagnosis(fields: list[str], ours: Any, place: _Place, noise: float) -> float:
    row = place.row
    match fields:
        case ["points"] | ["points", "normal_score"] | ["calibration"]:
            return _ANY  # the order of the rows decides these
        case ["shape"]:
            return noise
        case ["calibration", "predicted" | "observed" | "lower" | "upper"]:
            return row["upper"] - row["lower"]
        case ["checks", "about"] if row["name"] == "influence" or not row["failed"]:
            return _ANY
        case ["points", "fitted" | "residual" | "leverage" | "cook"] if ours is not None:
            return noise * (max(_column(place)) - min(_column(place)))
        case ["group_effects", "values"]:
            return 2 * noise * (max(_column(place)) - min(_column(place)))
        case ["checks", "value"] if ours is not None:
            return 2 * noise * (abs(ours) + 1)
        case ["checks", "p_value"] if ours:
            return min(ours ** (1 - 2 * noise) * 3, 1.0)
        case ["checks", "failed"]:
            by_test = 0.2 < (row["p_value"] or 0) / SIGNIFICANCE < 5
            by_size = row["name"] == "influence" and 0.7 < (row["value"] or 0) / GREATEST_COOK < 1.4
            return _ANY if by_test or by_size else 0.0
    return 0.0
