"""Config and data -> Design."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import numpy as np
from threadpoolctl import threadpool_limits

from bothways import limits
from bothways.config.schema import Model
from bothways.data.curve import curve_rows
from bothways.data.design import Design
from bothways.data.encoder import Encoder, check_magnitude
from bothways.data.factors import Factors
from bothways.data.formats import open_source
from bothways.data.predict import open_predict, predict_rows
from bothways.data.profile import Profile, profile_column
from bothways.data.reduction import reduce_rows
from bothways.data.response import read_response
from bothways.data.rows import Selection, select_rows
from bothways.data.source import Source
from bothways.data.store import Store
from bothways.data.table import read_table
from bothways.errors import InputError, located, quoted
from bothways.formula.evaluate import FACTOR_CALLS, Evaluator, check_calls
from bothways.formula.syntax import Node, parse
from bothways.formula.terms import Formula, expand, parse_formula


def build_design(
    model: Model, folder: Path, store: Path, data: Source | None = None, predict: Source | None = None
) -> Design:
    """Paths in `model` are relative to `folder`. `data` and `predict` stand in for its files."""
    with located("formula"):
        tree = parse_formula(model.formula)
        check_calls(tree, also=("cbind",))
    with located("subset"):
        subset = parse(model.subset) if model.subset else None
        if subset is not None:
            check_calls(subset)
    with TemporaryDirectory(prefix="bothways-") as scratch, threadpool_limits(1):
        builder = _Builder(model, folder, Path(scratch), Store(store))
        with located(model.data):
            data = data or open_source(folder / model.data, model, tree.columns, builder.scratch)
        return builder.build(tree, subset, data, predict)


class _Builder:
    def __init__(self, model: Model, folder: Path, scratch: Path, store: Store) -> None:
        self.model, self.folder, self.scratch, self.store = model, folder, scratch, store
        self.factors = Factors(model)
        self.weight_columns = [model.weights.column] if model.weights else []
        self.weighting = model.weights.kind if model.weights else None

    def build(self, tree: Node, subset: Node | None, data: Source, predict: Source | None) -> Design:
        with located("formula"):
            formula = expand(tree, [name for name in data.names if name and name not in self.weight_columns])
        declared = self.declared_factors(formula)
        used = list(dict.fromkeys([*formula.response.columns, *formula.predictor_columns, *self.weight_columns]))
        filtered = subset.columns if subset else []
        with located(self.model.data):
            # A misspelt column that is only subtracted would leave the real one in the model.
            for name in tree.columns:
                data.require(name)
            names = list(dict.fromkeys(used + filtered))
            table = read_table(data, names, self.model, self.scratch, declared, filtered)
            selection = select_rows(table, used, subset, self.model.weights)
            design, encoder = self.coded(formula, selection)

        precision = selection.weights if self.weighting == "precision" else None
        curve = curve_rows(selection.table, encoder, declared, self.store.read("y"), precision)
        if curve is not None:
            design.write_rows("curve", curve[1])
        shown: tuple[dict[str, str], ...] = ()
        with located("predict"):
            own_scratch = Path(mkdtemp(dir=self.scratch))
            if predict := predict or open_predict(
                self.model, data, formula.predictor_columns, self.folder, own_scratch
            ):
                rows, shown = predict_rows(predict, self.model, selection.table, declared, encoder, own_scratch)
                design.write_rows("predict", rows)

        kept, frequency = selection.table, self.frequency(selection)
        columns = tuple(
            profile_column(name, kept.columns[name].kind, kept.values(name, name in declared), missing, frequency)
            for name, missing in selection.missing.items()
        )
        warnings = (*selection.warnings, *self.factors.warnings)
        profile = Profile(
            data.description, len(table), selection.left_out, columns, curve and curve[0], shown, warnings
        )
        return replace(design, profile=profile)

    def frequency(self, selection: Selection) -> np.ndarray | None:
        return selection.weights if self.weighting == "frequency" else None

    def declared_factors(self, formula: Formula) -> set[str]:
        nodes = [formula.response, *formula.variables]
        calls = [node for root in nodes for node in root.walk() if node.is_call(*FACTOR_CALLS)]
        inside = [child for call in calls for child in call.children[:1] if child.kind == "name"]
        return {node.head for node in [*inside, *filter(self.factors.declares, nodes)]}

    def coded(self, formula: Formula, selection: Selection) -> tuple[Design, Encoder]:
        frequency, weights = self.frequency(selection), selection.weights
        evaluator = Evaluator(selection.table, frequency)
        response, y, trials = read_response(formula.response, self.model, evaluator, self.factors, weights)
        check_magnitude(formula.response, y)
        encoder = Encoder(formula, evaluator, self.factors, self.store)
        self.factors.check_all_used()
        self.factors.warnings += [
            f"In {test}, no row has the label {quoted(word)}." for test, word in evaluator.unmatched
        ]
        self.store.write("y", y)
        if trials is not None:
            self.store.write("trials", trials)
            # A proportion's weights are its trials already.
            weights = trials if weights is None or weights is trials else trials * weights
        if weights is not None:
            self.store.write("weights", weights)
        n = len(y) if frequency is None else float(frequency.sum())
        design = Design(
            self.model.family, response, encoder.coding, len(y), n, self.weighting, bool(formula.offsets), self.store
        )
        _check_multinomial(design)
        centre = float(np.median(y - design.vector("offset", 0.0)))
        reduction = reduce_rows(design.blocks(), design.coding, centre)
        if not reduction.rank:
            raise InputError("every column of the design is zero, so there is nothing to estimate.")
        reduction.write(self.store)
        return design, encoder


def _check_multinomial(design: Design) -> None:
    if design.response.classes and design.has_offset:
        raise InputError("a multinomial model cannot have an offset. Remove it from the formula.")
    if (count := len(design.names) * len(design.outcomes)) > limits.COEFFICIENTS:
        raise InputError(
            f"with {len(design.response.classes)} classes the model has {count:,} coefficients, past the limit of "
            f"{limits.COEFFICIENTS:,}. Merge classes or remove terms."
        )
