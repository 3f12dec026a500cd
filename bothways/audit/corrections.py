"""Which differences from an earlier release's tables are that release's age, and no change to the report."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from bothways.audit.compare import Compared, Verdict
from bothways.audit.inputs import differing_inputs
from bothways.audit.published import Published
from bothways.audit.tolerance import is_p_value, number
from bothways.config.catalogue import FAMILIES, METHODS
from bothways.results.tables import SIMULATION

_ON_A_SAMPLE = re.compile(r"(effect\(.*\)) in 1000 rows", re.DOTALL)
_EFFECT = re.compile(r"(typical_|log_)?(effect|effect_per_sd|rate_difference|mean_ratio|mean_ratio_per_sd)\(")
_NOISE = 100  # times rounding
_MOST_DF_ERROR, _MOST_END_ERROR = 0.1, 0.01  # of the degrees of freedom, and of an interval's width
_MOST_SHORTFALL = 0.02  # of that width
_LOO = ("elpd_loo", "elpd_loo_se", "pareto_k")
_SINGULAR = "The fit is singular"
_ALIASED = "Not estimable (aliased)"
_SEVERAL_MAXIMA = "The penalised likelihood has several maxima"
_UNBOUNDED_BY_ZEROS = "a structural zero is possible at any rate"
_BY_FIRTH = {method.name for method in METHODS if method.departure == "Firth's penalty"}
_NO_ERRORS = re.compile(r"no standard errors?")


def with_later_releases(numbers: Sequence[Compared], old: Published, new: Published) -> list[Compared]:
    """The old report's word counts only for its age. All that a rule rests on is read from the new one."""
    inputs = differing_inputs(old.manifest, new.manifest)
    unlisted = _no_longer_listed(old, new)
    by_default = {f"analyses.{name}.group_effects: True to False" for name in unlisted}
    if inputs["data"] or set(inputs["config"]) - by_default or _release(old) >= _release(new):
        return list(numbers)
    records = {name: new.record(name) for name in new.manifest["analyses"]}
    means = {name: _adjusted_means(record) for name, record in records.items()}
    mixed = {name: _linear_mixed_fits(new, name, record) for name, record in records.items()}
    named = []
    for found in numbers:
        if found.verdict is not Verdict.CHANGED:
            named.append(found)
        elif _is_added(found, old):
            named.append(replace(found, verdict=Verdict.ADDED))
        elif reason := _of_search(found, old, new, mixed.get(found.analysis, {})):
            named.append(replace(found, verdict=Verdict.CORRECTED, reason=reason))
        elif _release(old)[1:] < (0, 5) and _is_loo_under_mixture(found, mixed.get(found.analysis, {})):
            reason = "leave-one-out of a mixed model now follows its t or horseshoe prior"
            named.append(replace(found, verdict=Verdict.CORRECTED, reason=reason))
        elif found.analysis in unlisted and found.new is None and ("role", "group") in found.key:
            reason = "groups' effects are now listed only with `group_effects: true`"
            named.append(replace(found, verdict=Verdict.CORRECTED, reason=reason))
        elif reason := _of_sampler(found, old, new):
            named.append(replace(found, verdict=Verdict.CORRECTED, reason=reason))
        elif _release(old)[1:] < (0, 4) and _follows_few_clusters(found, new):
            reason = "clustered intervals and tests now allow for few clusters"
            named.append(replace(found, verdict=Verdict.CORRECTED, reason=reason))
        elif _release(old)[1:] <= (0, 4, 0) and _is_noise_of_differences(found):
            reason = "marginal effects' errors now lose fewer digits to numerical derivatives"
            named.append(replace(found, verdict=Verdict.CORRECTED, reason=reason))
        elif _release(old)[1:] < (0, 5) and _follows_firths_maxima(found, new):
            reason = "Firth's fit now uses the highest of several maxima"
            named.append(replace(found, verdict=Verdict.CORRECTED, reason=reason))
        elif old.has_old_config and not new.has_old_config and (reason := _correction(found, old, new, means)):
            named.append(replace(found, verdict=Verdict.CORRECTED, reason=reason))
        else:
            named.append(found)
    return named


def waited_for_slow_chains(report: Published) -> bool:
    """Whether its release ran them up to `max_draws`. A false claim gains nothing but a longer recomputation."""
    return _release(report)[1:] < (0, 5)


def _release(report: Published) -> tuple[int, ...]:
    version = re.findall("[0-9]{1,6}", report.manifest["versions"].get("bothways", ""))[:3]
    return report.manifest["format_version"], *map(int, version)


def _no_longer_listed(old: Published, new: Published) -> set[str]:
    """The mixed models whose groups were listed unasked, before release 0.3.0."""
    if not old.has_old_config or new.has_old_config:
        return set()
    before, after = (report.manifest["config"]["analyses"] for report in (old, new))
    listed = (name for name in before.keys() & after.keys() if before[name].get("group_effects"))
    return {name for name in listed if not after[name].get("group_effects")}


def _is_added(found: Compared, old: Published) -> bool:
    """A new column, statistic, test, derived quantity or variance's interval: never a coefficient or prediction."""
    if found.old is None:
        if found.table == "anova.csv":
            had_tests = any(("analysis", found.analysis) in key for key in old.tables[found.table])
            return ("type", "3") in found.key or not had_tests
        return found.table == "statistics.csv" or ("role", "derived") in found.key
    if ("role", "auxiliary") in found.key and found.column in ("lower", "upper") and not found.old:
        row = old.tables[found.table][found.key]
        return row.get("interval") == "confidence" and not (row.get("lower") or row.get("upper"))
    return found.new is not None and found.column not in old.tables[found.table][found.key]


def _follows_few_clusters(found: Compared, new: Published) -> bool:
    """Whether it is an interval's end or a test, of a fit with clustered errors. No estimate or standard error is."""
    fits = new.manifest["config"]["analyses"].get(found.analysis, {}).get("fits", {})
    errors = {label: options["se"] for label, options in fits.items() if isinstance(options.get("se"), dict)}
    adjusted = [label for label, se in errors.items() if se.get("intervals") != "conventional"]
    if found.old is None or found.new is None or not adjusted:
        return False
    if found.table == "anova.csv":
        is_robust = new.tables[found.table][found.key].get("test") == "robust Wald"
        return is_robust and found.column in ("df", "f", "p_value", "den_df")
    if found.table == "statistics.csv":
        return found.fit in adjusted and dict(found.key)["statistic"].startswith("p_value(")
    if found.table == SIMULATION:
        return found.fit in adjusted and found.column.removeprefix("mcse_") in ("coverage", "width")
    return found.fit in adjusted and found.column in ("lower", "upper", "p_value")


def _is_noise_of_differences(found: Compared) -> bool:
    """A difference of differences left noise in the fifth digit of a slope's standard error, in an ordinal model."""
    before, after = number(found.old), number(found.new)
    if before is None or after is None or found.sampled or found.column == "estimate":
        return False
    is_effect = ("role", "derived") in found.key and _EFFECT.match(dict(found.key).get("term", ""))
    return bool(is_effect) and abs(before - after) <= _NOISE * (found.allowed or 0)


def _of_sampler(found: Compared, old: Published, new: Published) -> str:
    """Release 0.5.0 gave some posteriors another sampler, or none."""
    before, after = (each.manifest["analyses"].get(found.analysis, {"fits": {}})["fits"] for each in (old, new))
    if _release(old)[1:] >= (0, 5) or "sampler" not in before.get(found.fit, {}) or found.fit not in after:
        return ""
    was, now = before[found.fit], after[found.fit]
    if "sampler" not in now:
        is_improper = not found.new and any(_UNBOUNDED_BY_ZEROS in note for note in now["notes"])
        return "an improper zero-inflated posterior now has no numbers" if is_improper else ""
    if (was["status"], now["status"]) == ("not_converged", "ok") and dict(found.key).get("statistic") != "n":
        return "a sampler that did not converge now does"
    if found.column in ("ess_bulk", "ess_tail") and was["sampler"].get("name") != now["sampler"]["name"]:
        return "another sampler now draws the posterior, with another effective sample size"
    return "marginal effects now use more of the draws" if _is_less_thinned(found) else ""


def _is_less_thinned(found: Compared) -> bool:
    """Whether it is a derived row's effective sample size that rose, or its Monte Carlo error that fell."""
    before, after = number(found.old), number(found.new)
    if before is None or after is None or ("role", "derived") not in found.key:
        return False
    if found.column in ("ess_bulk", "ess_tail"):
        return 0 < before < after
    return found.column.startswith("mcse") and before > after


def _linear_mixed_fits(new: Published, analysis: str, record: Any) -> dict[str, Any]:
    """Their records, by label."""
    family = FAMILIES.get(str(new.manifest["config"]["analyses"].get(analysis, {}).get("family")))
    if record is None or family is None or "normal errors" not in family.traits:
        return {}
    has_groups = record["design"].get("groupings")
    return {fit["label"]: fit for fit in record["fits"] if has_groups}


def _is_loo_under_mixture(found: Compared, fits: dict[str, Any]) -> bool:
    prior = fits.get(found.fit, {}).get("prior") or {}
    return dict(found.key).get("statistic") in _LOO and bool(prior.get("dfs") or prior.get("horseshoe"))


def _of_search(found: Compared, old: Published, new: Published, fits: dict[str, Any]) -> str:
    """Which change to the search for a linear mixed model's maximum, in release 0.5.0, explains the difference."""
    if _release(old)[1:] >= (0, 5) or None in (found.old, found.new) or found.sampled or found.table == SIMULATION:
        return ""
    for label, fit in fits.items():
        is_own = fit["has_anova"] if found.table == "anova.csv" else found.fit == label
        if not (is_own and fit.get("variance_intervals")):
            continue
        is_singular = any(note.startswith(_SINGULAR) for note in fit["notes"])
        if is_singular and dict(found.key).get("statistic") != "n" and _is_higher(found.analysis, label, old, new):
            return "a singular mixed model now reaches a higher maximum of its likelihood"
        if ("role", "auxiliary") in found.key and fit["variance_intervals"] == "profile":
            return "a profile interval now reaches its end" if _stopped_short(found, new) else ""
        if _follows_curvature(found, new):
            return "Satterthwaite's degrees of freedom now come from a more exact curvature"
    return ""


def _is_higher(analysis: str, label: str, old: Published, new: Published) -> bool:
    for statistic in ("reml_criterion", "deviance"):
        key = ("analysis", analysis), ("fit", label), ("statistic", statistic)
        before, after = (number(each.tables["statistics.csv"].get(key, {}).get("value")) for each in (old, new))
        if before is not None and after is not None:
            return before - after > 1e-3
    return False


def _stopped_short(found: Compared, new: Published) -> bool:
    """Whether the old end lies just within the new interval, as where its search found a lesser extreme."""
    before, row = number(found.old), new.tables[found.table][found.key]
    lower, upper = number(row.get("lower")), number(row.get("upper"))
    if found.column not in ("lower", "upper") or before is None or lower is None or upper is None:
        return False
    return 0 < (before - lower if found.column == "lower" else upper - before) <= _MOST_SHORTFALL * (upper - lower)


def _follows_curvature(found: Compared, new: Published) -> bool:
    """Second differences of a nearly flat likelihood were inexact. No estimate, error or profile rests on them."""
    before, after, row = number(found.old), number(found.new), new.tables[found.table][found.key]
    lower, upper = number(row.get("lower")), number(row.get("upper"))
    if before is None or after is None:
        return False
    if found.column in ("lower", "upper") and lower is not None and upper is not None:
        return abs(before - after) <= _MOST_END_ERROR * (upper - lower)
    if is_p_value(row, found.column) and min(before, after) > 0:  # whose logarithm is at most proportional to the df
        before, after = math.log(before), math.log(after)
    elif found.column != "den_df":
        return False
    return abs(before - after) <= _MOST_DF_ERROR * abs(after)


def _follows_firths_maxima(found: Compared, new: Published) -> bool:
    """Unless the estimate itself has rivals, a higher branch can only widen an interval or raise a p-value."""
    before, after = number(found.old), number(found.new)
    if before is None or after is None:
        return False
    row = new.tables[found.table][found.key]
    if found.table == "anova.csv":
        return row.get("test") == "penalised likelihood ratio" and found.column in ("sum_sq", "p_value")
    options = new.manifest["config"]["analyses"].get(found.analysis, {}).get("fits", {}).get(found.fit, {})
    if options.get("method") not in _BY_FIRTH or row.get("statistic") == "n":
        return False
    notes = new.manifest["analyses"][found.analysis]["fits"][found.fit]["notes"]
    if found.table == SIMULATION or any(note.startswith(_SEVERAL_MAXIMA) for note in notes):
        return True
    if found.column == "upper" or is_p_value(row, found.column):
        return after > before
    return found.column == "lower" and after < before


def _adjusted_means(record: Any) -> set[str]:
    """The terms that rest on a reference grid. A model of one variable needs none."""
    if record is None or len(record["design"]["coding"]["variables"]) < 2:
        return set()
    return {derived["term"] for derived in record["design"]["derived"] if derived["kind"] != "contrast"}


def _correction(found: Compared, old: Published, new: Published, means: dict[str, set[str]]) -> str:
    """Which change of release 0.3.0 explains the difference, if any does."""
    key = dict(found.key)
    fits = new.manifest["analyses"].get(found.analysis, {"fits": {}})["fits"]
    notes = [note for label, fit in fits.items() if found.fit in (label, "") for note in fit["notes"]]
    if found.new is None and (sampled := _ON_A_SAMPLE.fullmatch(key.get("term", ""))):
        successor = tuple((key | {"term": sampled[1]}).items())
        return "marginal effects now average over all rows" if successor in new.tables[found.table] else ""
    if key.get("statistic") == "variance_inflation":
        return "powers of one column now count as one predictor"
    if found.old is None or found.new is None:
        return ""
    if not found.new and any(note.startswith(_ALIASED) for note in notes):
        return "what depends on an aliased column now has no number"
    had_no_error = old.tables[found.table][found.key].get("sd") == "0" and found.old == "0"
    if not found.new and found.column != "estimate" and (had_no_error or any(map(_NO_ERRORS.search, notes))):
        return "a standard error of zero now gives no interval or test"
    if key.get("role") == "derived" and key.get("term") in means.get(found.analysis, ()):
        return "adjusted means now use another reference grid"
    options = new.manifest["config"]["analyses"].get(found.analysis, {}).get("fits", {}).get(found.fit, {})
    if options.get("prior") == "auto" and key.get("statistic") != "n":
        return "the `auto` prior has changed"
    return ""
