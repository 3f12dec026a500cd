"""The within transformation: each column less its fit by the absorbed effects. The slopes are then those of least
squares on what is left (Frisch and Waugh, 1933).
"""

from dataclasses import replace

import numpy as np

from bothways.arrays import Floats
from bothways.design.design import Design
from bothways.design.level_equations import NotConvergedError
from bothways.design.reduction import reduce_rows
from bothways.errors import InputError

# What may be left of a column that the effects explain: a share of it as it came, and with more than one set of
# effects, which take iteration, a share of what is left of the columns that it is a combination of.
_ROUNDING = 1e-13
_ITERATION = 1e-8


def reduce_within(design: Design) -> Design:
    """Writes the transformed columns and their reduction, and names the columns that nothing is left of."""
    assert design.absorbed is not None
    projection = design.projection()
    weights = projection.weights
    iteration = _ITERATION if len(design.absorbed.sets) > 1 else 0.0

    def norm(values: Floats) -> float:
        return float(np.sqrt(values @ (values if weights is None else values * weights)))

    def write(index: int, values: Floats) -> float:
        """Returns how much of the result may be error."""
        before = norm(values)
        try:
            projection.take_out(values)
        except NotConvergedError as error:
            raise InputError(f"{error}.") from None
        design.store.write(f"within{index}", values)
        return _ROUNDING * before + iteration * norm(values)

    count = len(design.names)
    buffer = np.empty(design.rows)  # fresh memory for each column would cost as much as its projection
    errors = [0.0, *(write(index, _fill(design, index, buffer)) for index in range(1, count))]
    response = _fill(design, count, buffer)
    response -= np.average(response, weights=weights)
    design.store.write("total_sum_sq", np.array([norm(response) ** 2]))
    errors.append(write(count, response))
    reduction = reduce_rows(design.within_blocks(), design.coding, 0.0, np.array(errors))
    reduction.write(design.store)
    is_alone = reduction.entangled()[design.printed].sum(axis=0) == 1
    columns = tuple(design.names[index] for index in reduction.aliased[is_alone])
    return replace(design, absorbed=replace(design.absorbed, columns=columns))


def _fill(design: Design, index: int, target: Floats) -> Floats:
    """With one working column or, past the last, the response less its offset."""
    columns = design.coding.columns[index : index + 1]
    coding = replace(design.coding, columns=columns)
    for rows in design.row_slices():
        start, stop = rows.start, rows.stop
        if not columns:
            target[rows] = design.store.read("y", start, stop) - design.vector("offset", 0.0, start, stop)
            continue
        values = [np.empty(0)] * len(coding.variables)
        for variable, _ in columns[0].parts:
            values[variable] = design.store.read(f"variable{variable}", start, stop)
        target[rows] = coding.matrix(values, stop - start)[:, 0]
    return target
