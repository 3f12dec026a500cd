"""Every effect by every fit: ratios, differences, standardised effects and cell means."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from bothways.errors import listing
from bothways.report import digits, population
from bothways.report.explanation.common import explained
from bothways.report.labels import singular
from bothways.report.subject import Subject
from bothways.report.tables import Columns, by_fit, numeric
from bothways.report.view import Block, Cell, Paragraph, Row, Table, line
from bothways.results import Estimate, Fit
from bothways.results.explanation import Answer, Comparison, Effects, Setting

_MOST_ROWS = 100
_SUREST = 0.999
_CORRECTIONS = {
    "dispersion": "allow for overdispersion, by quasi-likelihood with t intervals",
    "hc3": "allow for unequal variance, by HC3 standard errors",
}


class _Entry(NamedTuple):
    label: str
    outcome: str
    term: str
    corrected: str = ""
    direction: str = ""
    """The statistic with the probability of an increase."""
    is_ratio: bool = False


class EffectTables:
    def __init__(self, subject: Subject, effects: Effects) -> None:
        self.subject = subject
        self.design = subject.design
        self.effects = effects
        self.comparisons = [
            (answer, one) for answer in effects.answers for one in (*answer.comparisons, *answer.doubling)
        ]

    def blocks(self) -> Iterator[Block]:
        yield from self._ratios()
        yield from self._hazard_ratios()
        yield from self._differences()
        yield from self._typical_differences()
        yield from self._standardised()
        yield from self._cell_means()
        if omitted := [self.subject.label(name) for name in self.effects.omitted]:
            why = "It is left out past 12 predictors, 24 effects or 20 levels, in an offset, or where it is undefined."
            yield Paragraph(line(f"There is no average marginal effect for {listing(omitted, most=5)}. {why}"))

    def _ratios(self) -> Iterator[Table]:
        design, effects = self.design, self.effects
        entries = [
            _Entry(self._label(answer, one), one.outcome, one.ratio, one.corrected_ratio, one.direction, is_ratio=True)
            for answer, one in self.comparisons
            if one.ratio
        ]
        multiplied = design.distribution.multiplied if effects.ratio else "the geometric mean"
        if design.baseline:
            multiplied += f" of a class against {design.baseline}"
        title = f"{(effects.answer_ratio or effects.ratio).capitalize()} ratios"
        caption = (
            f"{title}: the factor by which one more unit of a predictor, or a change of its value, multiplies "
            f"{multiplied}, the others staying as they are.{population.of_ratios(self.subject)}"
        )
        if design.outline.has("two parts"):
            caption = (
                "Ratios of means: the factor by which a change of a predictor multiplies the mean count over all "
                "observations, zeros included. For a number it is the rate of change, per unit, at the observed values."
                f"{population.of_means(self.subject)}"
            )
            title = "Rate ratios in the count part,"
        elif not all(answer.is_coefficient for answer in effects.answers):
            caption += " An average is the geometric mean of the observations' own ratios."
        yield from self._table("ratios", caption + self._about_levels(), entries)
        yield from self._zero_part()

        shown = {entry.term for entry in entries}
        coding = design.coding
        interactions = [term for term in coding.terms if len(term) > 1]
        # Such a coefficient holds only where its partners are zero, and would be misquoted as the effect.
        inner = {index for index, term in enumerate(coding.terms) if any(set(term) < set(t) for t in interactions)}
        conditional = {column.name for column in coding.columns if column.term in inner}
        others = [
            _Entry(self.subject.wording.term(term), outcome, ratio, is_ratio=True)
            for outcome in design.outcomes
            for term, ratio in effects.ratios
            if ratio not in shown and term not in conditional
        ]
        which = "other " if entries and not design.outline.has("two parts") else ""
        caption = f"{title} of the {which}coefficients: the exponential of each one's estimate."
        caption += population.of_ratios(self.subject)
        if interactions:
            caption += " An interaction's is a ratio of such ratios. Those of its parts are only in estimates.csv."
        yield from self._table("coefficient-ratios", caption, others)

    def _zero_part(self) -> Iterator[Table]:
        moved = [(answer, one) for answer, one in self.comparisons if one.zero_ratio]
        if moved:
            entries = [_Entry(self._label(answer, one), "", one.zero_ratio, is_ratio=True) for answer, one in moved]
            caption = f"Odds ratios of {self.design.distribution.parameters[0].meaning}: above 1 means more zeros."
            yield from self._table("zero-ratios", caption + self._about_levels(), entries)

    def _hazard_ratios(self) -> Iterator[Table]:
        entries = [
            _Entry(self._label(answer, one), "", one.hazard_ratio, is_ratio=True)
            for answer, one in self.comparisons
            if one.hazard_ratio
        ]
        caption = "Hazard ratios: each time ratio to the power −1/scale. The intervals allow for the uncertain scale."
        yield from self._table("hazard-ratios", caption, entries, has_tests=False)

    def _differences(self) -> Iterator[Table]:
        design, effects = self.design, self.effects
        entries = [
            _Entry(
                self._label(answer, one),
                one.outcome,
                one.difference,
                one.corrected_difference,
                "" if one.link else one.direction,
            )
            for answer, one in self.comparisons
            if one.corrected_difference or ("derived", one.outcome, one.difference) in self.subject.estimates
            if one.outcome or not design.has_latent_scale  # a latent effect is of no probability
        ]
        shown = {*effects.repeated, *(entry.term for entry in entries)}
        others = [
            _Entry(self._marginal_label(term), outcome, term)
            for term in effects.marginal
            for outcome in design.response.classes or ("",)
            if term not in shown
        ]
        step = "for each unit of a predictor, or between two of its values"
        method = "" if design.outline.linear else " Frequentist errors are by the delta method."
        caption = f"Average marginal effects: the change in {self._mean()} {step}, averaged over the observations."
        method = population.of_means(self.subject) + method
        if effects.exposure:
            rates = f"Rate differences: the change in {self._rate()} {step}, over all the exposure."
            yield from self._table("rate-differences", rates + self._about_levels() + method, entries)
            yield from self._table("marginal-effects", f"{caption} Each keeps its own exposure.{method}", others)
            return
        if effects.repeated and not effects.correction:
            caption += " Those that equal a coefficient are not repeated."
        yield from self._table("marginal-effects", caption + self._about_levels() + method, entries + others)

    def _typical_differences(self) -> Iterator[Table]:
        entries = [
            _Entry(self._label(answer, one), one.outcome, one.typical_difference)
            for answer, one in self.comparisons
            if one.typical_difference
        ]
        mean = self._rate() if self.effects.exposure else self._mean()
        caption = (
            f"The same changes in {mean} for {population.typical(self.subject)}.{population.medians(self.subject)}"
        )
        yield from self._table("typical-group-effects", caption, entries)

    def _standardised(self) -> Iterator[Table]:
        effects = self.effects
        entries = []
        for answer, one in self.comparisons:
            if one.standardised:
                label = self._label(answer, one)
                if answer.sd:
                    step = f"{digits.significant(answer.sd, 3)} {self.subject.unit(answer.column)}".rstrip()
                    label = f"{self.subject.label(answer.column)} (per SD of {step})"
                is_ratio = bool(one.ratio) and effects.response_sd is None
                is_latent = bool(self.design.response.classes) and not one.outcome
                if is_ratio or not (
                    effects.ratio or is_latent
                ):  # a baseline class's difference has no place among ratios
                    entries.append(_Entry(label, one.outcome, one.standardised, is_ratio=is_ratio))
        if effects.response_sd:
            sd = f"{digits.significant(effects.response_sd, 3)} {self.subject.wording.response_unit}".rstrip()
            scale = f"average effects in standard deviations of {self.subject.wording.response} (SD {sd})"
        else:
            scale = f"the {effects.ratio} ratio" if effects.ratio else f"the average change in {self._mean()}"
            scale += " for one standard deviation of a predictor"
        caption = f"Standardised effects: {scale}. The intervals take each SD as known."
        caption += population.of_answers(self.subject) if effects.ratio else population.of_means(self.subject)
        if effects.correction:
            caption += " They are not corrected."
        yield from self._table("standardised-effects", caption, entries, has_tests=False)

    def _cell_means(self) -> Iterator[Table]:
        effects = self.effects
        mean = self._rate() if effects.exposure else self._mean()
        if effects.answer_ratio and not effects.ratio:
            mean = "the geometric mean of the response, on its original scale,"
        distinct = dict.fromkeys(answer.means for answer in effects.answers if answer.means)
        for means in distinct:
            columns = [column for column, _ in means[0].cell]
            where = "in each combination" if len(columns) > 1 else "at each level"
            caption = (
                f"Cell means: {mean} {where} of {listing(map(self.subject.label, columns))}. Any other "
                "factor's levels count equally on the scale of the linear predictor, and any number is at its mean."
            )
            entries = [_Entry(self._setting(one.cell), one.outcome, one.term) for one in means]
            if self.design.has_two_means:
                caption += " The population's are averaged over the group effects, and a typical group's have none."
                caption += population.medians(self.subject)
                entries = [entry._replace(label=f"{entry.label}, population") for entry in entries]
                entries += [_Entry(f"{self._setting(m.cell)}, typical group", m.outcome, m.typical) for m in means]
            yield from self._table("-".join(["cell-means", *columns]), caption, entries, has_tests=False)

    # Words

    def _mean(self) -> str:
        return "the probability" if self.design.is_probability else f"the mean of {self.subject.wording.response}"

    def _rate(self) -> str:
        return f"{self.subject.wording.response} per unit of {self.subject.label(self.effects.exposure)}"

    def _about_levels(self) -> str:
        if not any(one.within for _, one in self.comparisons):
            return ""
        return (
            " An effect at a factor's level is among the observations that have it; a number is set to its quartiles."
        )

    def _label(self, answer: Answer, one: Comparison) -> str:
        name = self.subject.label(answer.column)
        if one in answer.doubling:
            return f"{name}, doubled"
        if one.level:
            name = f"{self.subject.wording.with_unit(answer.column)}: {one.level} vs {one.baseline}"
        elif unit := self.subject.unit(answer.column):
            name += f" (per {singular(unit)})"
        if one.within:
            return f"{name}, at {self._setting(one.within)}"
        return name if answer.is_coefficient else f"{name}, on average"

    def _marginal_label(self, term: str) -> str:
        column, colon, levels = term.removeprefix("effect(").removesuffix(")").partition(": ")
        return self.subject.wording.with_unit(column) + colon + levels

    def _setting(self, setting: Setting) -> str:
        return ", ".join(f"{self.subject.wording.with_unit(column)} = {value}" for column, value in setting)

    # Cells

    def _table(self, name: str, caption: str, entries: Sequence[_Entry], has_tests: bool = True) -> Iterator[Table]:
        if not entries:
            return
        subject, shown = self.subject, entries[:_MOST_ROWS]
        has_directions = any(entry.direction for entry in shown)
        caption += f" Estimate or posterior mean, and [{subject.percent} interval]."
        columns = []
        for fit, found in explained(subject):
            test = self._p_value if has_tests and fit.interval == "confidence" else None
            if has_directions and fit.interval == "credible":
                test = self._direction
            columns.append(self._columns(fit, subject.cell(fit), shown, test))
            if found.effects and found.effects.correction and any(entry.corrected for entry in shown):
                heading = replace(subject.cell(fit), text=f"{fit.label}, corrected")
                columns.append(self._columns(fit, heading, [e._replace(term=e.corrected) for e in shown], test))
                caption += f" Corrected intervals {_CORRECTIONS[found.effects.correction]}."
        if has_directions and any(fit.interval == "credible" for fit in subject.fits):
            caption += " P(+) is the posterior probability of an increase."
        if len(entries) > _MOST_ROWS:
            caption += f" Only the first {_MOST_ROWS} of {len(entries):,} rows are shown; estimates.csv has all."
        labels = [f"{entry.outcome}: {entry.label}" if entry.outcome else entry.label for entry in shown]
        for table in by_fit(caption, name.replace("-", " "), labels, columns):
            yield replace(table, name=name)

    def _columns(
        self, fit: Fit, heading: Cell, entries: Sequence[_Entry], test: Callable[[Fit, _Entry], str] | None
    ) -> Columns:
        rows = [self._cells(fit, entry) for entry in entries]
        subheadings: Row = (Cell(fit.interval or "point estimate", "center", columns=3, muted=True),)
        if test:
            rows = [(*row, numeric(test(fit, entry))) for row, entry in zip(rows, entries, strict=True)]
            subheadings += (Cell("p" if fit.interval == "confidence" else "P(+)", "center", muted=True),)
        return Columns(heading, rows, subheadings)

    def _row(self, fit: Fit, entry: _Entry) -> Estimate | None:
        keys = (("derived", entry.outcome, entry.term), ("coefficient", entry.outcome, entry.term))
        return next((self.subject.estimates[key].get(fit.label) for key in keys if key in self.subject.estimates), None)

    def _cells(self, fit: Fit, entry: _Entry) -> Row:
        e = self._row(fit, entry)
        if e is None:
            return Cell(), Cell(), Cell()
        text = digits.interval(e.estimate, e.lower, e.upper, ratio=True) if entry.is_ratio else self.subject.rounded(e)
        if e.lower is None and e.upper is None:
            return numeric(text.estimate), Cell(), Cell()
        return numeric(text.estimate), numeric(f"[{text.lower},", muted=True), numeric(f"{text.upper}]", muted=True)

    def _p_value(self, fit: Fit, entry: _Entry) -> str:
        e = self._row(fit, entry)
        return "" if e is None else digits.p_value(e.p_value, 1 - self.subject.level)

    def _direction(self, fit: Fit, entry: _Entry) -> str:
        """Never 0 or 1, which no number of draws can show."""
        share = fit.statistics.get(entry.direction)
        if share is None:
            return ""
        if not 1 - _SUREST <= share <= _SUREST:
            return f">{_SUREST}" if share > _SUREST else f"<{1 - _SUREST:.3f}"
        return digits.number(share, -3, fit.statistic_errors.get(entry.direction), thresholds=[0, 1])
