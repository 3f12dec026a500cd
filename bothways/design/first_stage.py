"""Codes the instruments, reduces them with the other columns, and refuses those that identify nothing."""

from dataclasses import replace

import numpy as np

from bothways.arrays import Floats, Integers, Mask, row_norms, triangle
from bothways.design.coding import Coding
from bothways.design.design import Design
from bothways.design.encoder import Encoder
from bothways.design.factors import Factors
from bothways.design.instruments import Instruments
from bothways.design.reduction import drop_aliased
from bothways.design.stages import FACTOR, TO_PRINTED, WITHIN, Stages
from bothways.errors import InputError, counted, listing, quoted
from bothways.formula.evaluate import Evaluator
from bothways.formula.terms import Formula
from bothways.reading.store import Store

_EXPLAINED = 1e-7  # what may be left of a column's length, as in R's lm


def code_instruments(
    formula: Formula, structural: Coding, evaluator: Evaluator, factors: Factors, store: Store, kept: Mask | None
) -> Instruments | None:
    """Factors among them are coded as in a regression on the controls and the instruments."""
    if formula.first_stage is None:
        return None
    first_stage = replace(formula.first_stage, offsets=())
    coding = Encoder(first_stage, evaluator, factors, store, first_slot=len(structural.variables), kept=kept).coding
    excluded = _columns_of(coding, [first_stage.terms.index(term) for term in formula.excluded])
    endogenous = _columns_of(structural, [formula.terms.index(term) for term in formula.endogenous])
    store.write(TO_PRINTED, coding.to_printed()[np.ix_(excluded, excluded)])
    return Instruments(tuple(endogenous), _only(coding, excluded))


def _columns_of(coding: Coding, terms: list[int]) -> list[int]:
    return [index for index, column in enumerate(coding.columns) if column.term in terms]


def _only(coding: Coding, columns: list[int]) -> Coding:
    return replace(coding, columns=tuple(coding.columns[index] for index in columns))


def with_first_stage(design: Design) -> Design:
    """For a Design that has been reduced. Levels of an instrument that add nothing to the others are left out."""
    if design.instruments is None:
        return design
    stages, store = Stages(design), design.store
    _check_endogenous(stages)
    absorbed_lengths = _absorb(stages) if design.outline.absorbed else 0.0
    factor = np.zeros((0, stages.width))
    for rows, _ in stages.blocks():
        factor = triangle(factor, rows)
    noise = np.zeros(stages.width)
    noise[stages.excluded] = _EXPLAINED * np.maximum(row_norms(factor.T)[stages.excluded], absorbed_lengths)
    _, kept, _ = drop_aliased(factor[:, : stages.exogenous + 1], noise)
    own = kept[kept >= stages.excluded.start] - stages.excluded.start
    _check_instruments(stages, own)
    columns = np.r_[: stages.excluded.start, stages.excluded.start + own, stages.exogenous : stages.width]
    store.write(FACTOR, triangle(factor[:, columns]))
    if len(own) < len(design.instruments.coding.columns):
        store.write(TO_PRINTED, store.read(TO_PRINTED)[np.ix_(own, own)])
        if design.outline.absorbed:
            store.write(WITHIN, store.read(WITHIN)[:, own])
        coding = _only(design.instruments.coding, own.tolist())
        design = replace(design, instruments=replace(design.instruments, coding=coding))
    _check_first_stage(Stages(design))
    return design


def _absorb(stages: Stages) -> Floats:
    """Writes the instruments without the fixed effects, and gives their weighted lengths with them."""
    design = stages.design
    raw = stages.raw_instruments(slice(0, design.rows))
    design.store.write(WITHIN, design.projection().residuals(raw))
    return np.sqrt(design.vector("weights", 1.0) @ raw**2)


def _others(design: Design, *names: str) -> str:
    return listing([*names, "the absorbed effects"] if design.outline.absorbed else names)


def _check_endogenous(stages: Stages) -> None:
    design = stages.design
    for column in stages.instruments.endogenous:
        if stages.reduction.is_arbitrary[column]:
            raise InputError(
                f"the endogenous {quoted(design.names[column])} is constant, or collinear with "
                f"{_others(design, 'the other predictors')}, so no instrument can give its effect. Remove the term "
                "that determines it."
            )


def _check_instruments(stages: Stages, kept: Integers) -> None:
    """`kept` are the columns that add something to those before them."""
    design, coding = stages.design, stages.instruments.coding
    useful = {coding.columns[index].term for index in kept}
    for column in coding.columns:
        if column.term not in useful:
            others = ["the controls", "the other instruments"] if useful else ["the controls"]
            remedy = "Remove it." if useful else "Choose one that still varies when they are held fixed."
            raise InputError(
                f"the instrument {quoted(coding.term_name(column.term))} is constant, or collinear with "
                f"{_others(design, *others)}, so it adds nothing to them. {remedy}"
            )
    endogenous = [design.names[column] for column in stages.instruments.endogenous]
    if len(kept) < len(endogenous):
        raise InputError(
            f"there are too few instruments: {counted(len(endogenous), 'endogenous column')} ({listing(endogenous)}) "
            f"need at least as many, but there is only {listing(coding.names[index] for index in kept)}. Add an "
            "instrument after the second ~, or move an exogenous predictor before the first |. A square or an "
            "interaction needs an instrument of its own, as in x + x:w ~ z + z:w."
        )


def _check_first_stage(stages: Stages) -> None:
    design, factor = stages.design, stages.factor
    for place, column in enumerate(stages.instruments.endogenous, stages.exogenous):
        unexplained = np.linalg.norm(factor[stages.exogenous :, place])
        if unexplained <= _EXPLAINED * np.linalg.norm(factor[stages.excluded.start :, place]):
            raise InputError(
                f"the instruments and controls determine {quoted(design.names[column])} exactly, so instrumenting it "
                "changes nothing. If they are exogenous so is it: write it before the first |. Otherwise use fewer "
                "instruments, and none that is made from it."
            )
