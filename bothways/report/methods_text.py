"""The methods, worded for a paper: a paragraph for each analysis, one on the software, and the references."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from bothways.config.options import HETEROSKEDASTIC, Cluster
from bothways.config.schema import Config
from bothways.errors import counted, listing
from bothways.model import priors
from bothways.report import assumptions, bootstrap, check_wording, digits, missing, panel, population, repeated, survey
from bothways.report.answer import words
from bothways.report.answer.ordered import order
from bothways.report.answer.question import Question
from bothways.report.instruments import sentences as instruments
from bothways.report.parts.anova import TEST_NAMES
from bothways.report.parts.data import left_out
from bothways.report.parts.integration import integration
from bothways.report.parts.model import model_name
from bothways.report.references import cite, with_citations
from bothways.report.subject import Subject
from bothways.report.survival import words as survival
from bothways.report.view import Line, code, line
from bothways.results import Fit, PriorUsed
from bothways.results.simulation import Simulation

_MOST_LISTED = 6


def analysis_methods(subject: Subject, simulation: Simulation | None) -> Line:
    """It states settings, and no number that depends on draws."""
    design = subject.design
    sentences = [
        *_data(subject),
        _estimation(subject),
        *instruments.methods(subject),
        *missing.methods(subject),
        *_effects(subject),
        *_tests(subject),
    ]
    if any(check.parts for check in check_wording.checks(subject)):
        sentences.append("That each term shifts all thresholds alike was tested against models in which it does not.")
    if any(fit.statistics.get("elpd_loo") is not None for fit in subject.fits):
        sentences.append(f"Predictive accuracy was estimated by leave-one-out cross-validation {cite('loo')}.")
    if simulation is not None and simulation.rows:
        sentences.append(
            f"Bias, coverage and interval width were estimated, with Monte Carlo standard errors {cite('simulation')}, "
            f"by refitting {simulation.datasets:,} data sets drawn from the fitted model at each of "
            f"{listing(f'{n:,}' for n in simulation.sizes)} observations."
        )
    model = f"{'an' if model_name(design)[0] in 'Aio' else 'a'} {model_name(design)} regression"
    if not (design.outline.linear or design.outline.has("censored") or design.is_probability):  # their names tell it
        model += f" with a {design.outline.link} link"
    subset = line(" in the subset ", code(subject.analysis.subset)) if subject.analysis.subset else line()
    return line(
        f"We fitted {model}, ",
        code(subject.analysis.formula),
        f", to {design.n:,.0f} observations",
        *subset,
        ". " + " ".join(sentences),
    )


def _data(subject: Subject) -> Iterator[str]:
    analysis, design = subject.analysis, subject.design
    profile, response = design.profile, design.response
    if reasons := left_out(design):
        yield f"Of {counted(profile.rows_read, 'row')}, we left out {reasons}."
    if analysis.by:
        yield f"It was fitted to the rows where {words.label(subject, analysis.by)} is {analysis.by_level}."
    if analysis.weights:
        yield f"The column {analysis.weights.column} gave {analysis.weights.kind} weights."
    if design.outline.survey:
        yield from survey.methods(subject)
    if profile.follow_up:
        yield from survival.methods(subject)
    elif response.event is not None:
        yield f"The modelled event was that {words.response(subject)} is {response.event}."
    if design.outline.has("thresholds"):
        yield f"The categories were ordered {order(response.classes)}; positive coefficients favour higher ones."
    elif response.classes:
        yield f"The baseline class was {response.classes[0]}."
    factors = (own for own in design.coding.variables if own.levels and own.contrast == "treatment")
    baselines = (f"{factor.levels[0]} for {words.label(subject, factor.label)}" for factor in factors)
    if listed := listing(baselines, most=_MOST_LISTED):
        yield f"Factors had treatment coding, with baseline {listed}."
    for variable in design.coding.variables:
        if variable.levels and variable.contrast != "treatment":
            yield f"{subject.label(variable.label)} had {variable.contrast} contrasts."
    for parameter in design.distribution.parameters:
        if formula := analysis.submodels.get(parameter.name):
            yield f"The {parameter.predicted} had its own linear predictor, {formula}."
        elif parameter.always_has_formula:
            yield f"The probability of {parameter.meaning} was the same for all observations."
    if design.outline.has("two parts"):
        yield "Ratios of means and differences refer to the overall mean count, zeros included."
    yield from repeated.methods(subject)
    yield from panel.methods(subject)
    if design.groupings:
        sizes = listing(
            f"{len(own.levels):,} levels of {words.grouping(subject, own.name)}" for own in design.groupings
        )
        yield f"Group effects were normal, for {sizes}."
        if design.has_two_means and any(term.startswith("icc(") for _, _, term in subject.estimates):
            yield "Intraclass correlations are on the latent scale."
        if kind := next((fit.variance_intervals for fit in subject.fits if fit.variance_intervals), ""):
            pooled = ", whose limits were pooled" if analysis.impute else ""
            yield f"Variance components had {kind} confidence intervals{pooled}."


def _effects(subject: Subject) -> Iterator[str]:
    effects = Question(subject).effects
    averaged = [words.label(subject, own.column) for own in effects.answers if not own.is_coefficient]
    if averaged:
        yield f"The effects of {listing(averaged, most=_MOST_LISTED)} were averaged over the observations."
    if effects.answers and subject.design.has_mean and not subject.design.outline.linear:
        delta = any(fit.interval == "confidence" for fit in subject.fits)
        intervals = ", with confidence intervals by the delta method" if delta else ""
        yield f"Differences on the response's scale are average marginal effects{intervals}."
    if effects.answers and subject.design.has_two_means:
        ratios = "each part's ratios" if subject.design.outline.has("two parts") else "ratios"
        yield (
            f"Coefficients and {ratios} are conditional on the group effects. "
            "Means and their differences were averaged "
            "over the fitted distribution of those effects by numerical integration, with intervals that include the "
            "uncertainty of its variances; those for a typical group have the effects at zero."
            + population.medians(subject)
        )
    if effects.correction:
        how = {"dispersion": "Pearson's dispersion (quasi-likelihood)", "hc3": f"HC3 standard errors {cite('hc3')}"}
        yield f"After checking the residuals, we also computed intervals from {how[effects.correction]}."


def _tests(subject: Subject) -> Iterator[str]:
    if tests := dict.fromkeys(TEST_NAMES[row.test] for fit in subject.fits for row in fit.anova if row.test):
        yield f"Whole terms had type II {listing(tests)}."
    stated = [(fit.interval, own) for fit in subject.fits for own in fit.hypotheses if not own.untested]
    if any(interval == "confidence" for interval, _ in stated):
        yield (
            "Stated hypotheses were tested with the same errors as the confidence intervals, one-sided for an "
            "inequality, and without adjustment for multiplicity."
        )
    if any(interval == "credible" and not own.is_equality for interval, own in stated):
        yield "For each stated inequality we give its posterior probability."


def _estimation(subject: Subject) -> str:
    ways = [_way(subject, fit) for fit in subject.fits]
    if len(ways) == 1:
        return f"The model was estimated {ways[0]}."
    *earlier, last = (f"({number}) {way}" for number, way in enumerate(ways, 1))
    return f"The model was estimated {'; '.join(earlier)}; and {last}. {assumptions.statement(subject)}".rstrip()


def _way(subject: Subject, fit: Fit) -> str:
    text = f"by {with_citations(subject.analysis.method(fit.label).in_paper)}"
    if survey.is_weighted(subject) and fit.interval == "confidence":
        text = f"by survey-weighted {text.removeprefix('by ').removeprefix('ordinary ')}"
    details = list(_intervals(subject, fit))
    if fit.integration is not None:
        details.insert(0, integration(subject, fit.integration, cited=True))
    if fit.prior is not None:
        details += [
            f"{wording.in_paper} {cite(wording.reference)}" if wording.reference else wording.in_paper
            for wording in priors.wordings(subject.design, _labelled(subject, fit.prior), digits)
        ]
    if details:
        text += f", with {listing(details, most=None)}"
    if fit.sampler:
        text += f", running {fit.sampler.chains} chains to a target effective sample size of {fit.sampler.target:,}"
    failures = {"not_converged": " (this did not converge)", "not_estimable": " (this gave no estimates)"}
    return text + failures.get(fit.status, "")


def _labelled(subject: Subject, prior: PriorUsed) -> PriorUsed:
    """With the effects that it widened under their labels."""
    if prior.learnt is None:
        return prior
    added = {words.grouping(subject, name): variance for name, variance in prior.learnt.added.items()}
    return replace(prior, learnt=replace(prior.learnt, added=added))


def _intervals(subject: Subject, fit: Fit) -> Iterator[str]:
    options = subject.analysis.fits[fit.label]
    if subject.analysis.method(fit.label).resamples:
        yield from bootstrap.in_paper(subject, fit)
    elif isinstance(options.se, Cluster):
        text = f"t intervals from standard errors clustered by {words.clusters(subject, options.se)}"
        if options.se.intervals == "adjusted":
            text += f", widened where few clusters carry an estimate {cite('few_clusters')}"
        yield text
    elif options.se in HETEROSKEDASTIC:
        yield f"t intervals from {str(options.se).upper()} standard errors {cite('hc3')}"
    elif options.se == "survey":
        yield "design-based t intervals"
    elif options.penalty is not None:
        cv = options.penalty == "cv"
        penalty = "chosen by cross-validation" if cv else f"of {digits.significant(float(options.penalty), 6)}"
        yield f"a penalty {penalty} on the {'standardised' if options.standardize else 'unstandardised'} slopes"
    elif fit.pooling and fit.interval == "confidence":
        yield "model-based standard errors"
    elif intervals := subject.analysis.method(fit.label).intervals_in_paper:
        yield with_citations(intervals)


def shared_methods(config: Config, fits: Sequence[Fit], versions: Mapping[str, str]) -> Line:
    """What holds for every analysis."""
    kinds = {"confidence": "confidence intervals", "credible": "equal-tailed credible intervals"}
    used = [name for kind, name in kinds.items() if any(fit.interval == kind for fit in fits)]
    sentences = [f"We report {digits.percent(config.level)} {listing(used)}."] if used else []
    if "credible" in {fit.interval for fit in fits}:
        exceptions = ", unless stated" if any(fit.bootstrap for fit in fits) else ""
        sentences.append(f"Bayesian point estimates are posterior means{exceptions}.")
    libraries = ["NumPy", "SciPy", *sorted({name for fit in fits for name in fit.software})]
    if any(fit.sampler for fit in fits):
        sentences.append(
            "Convergence required a rank-normalised split R-hat below 1.01, the target bulk effective sample size, "
            f"and half that in the tails {cite('rhat')}."
        )
    libraries.append("Snakemake")
    software = [f"{name} {versions.get(name.lower(), '')} {cite(name.lower())}" for name in libraries]
    sentences.append(
        f"All results were computed by bothways {versions.get('bothways', '')} with random seed {config.seed}, on "
        f"Python {versions.get('python', '')} with {listing(software, most=None)}."
    )
    return line(" ".join(sentences))
