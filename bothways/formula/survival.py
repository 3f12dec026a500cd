"""The arguments of Surv(), by position or under R's names."""

from typing import NamedTuple

from bothways.errors import InputError, quoted
from bothways.formula.syntax import Node

_NAMES = ("time", "time2", "event")


class Surv(NamedTuple):
    start: Node | None
    stop: Node
    status: Node


def surv_of(call: Node) -> Surv:
    arguments = list(zip(call.keywords, call.children, strict=True))
    named = {key: node for key, node in arguments if key is not None}
    unnamed = [node for key, node in arguments if key is None]
    if unknown := [key for key in named if key not in _NAMES]:
        raise InputError(f"Surv() has no argument {quoted(unknown[0])} here, as only right censoring is available.")
    if len(arguments) not in (2, 3) or len(named) + len(unnamed) < len(arguments):
        raise InputError(
            "write Surv(time, status) or Surv(start, stop, status); without censoring, Surv(time, time > 0)."
        )
    open_names = [name for name in _NAMES if name not in named]
    given = named | dict(zip(open_names, unnamed, strict=False))
    if "time" not in given:
        raise InputError("Surv() needs its argument `time`.")
    if len(given) == 3:
        return Surv(given["time"], given["time2"], given["event"])
    return Surv(None, given["time"], given.get("event") or given["time2"])
