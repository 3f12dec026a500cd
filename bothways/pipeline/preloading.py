"""Loads and builds, before a fork, what each job of a script would on first use.

Nothing here may start a thread. Importing Polars starts some, so a job that reads data imports it itself.
"""

import gc
import runpy
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib import import_module

from bothways.pipeline.fingerprints import SCRIPTS

Step = Callable[[], object]
# statsmodels imports these if it can, for kinds of input that it is never given here.
_OPTIONAL_IMPORTS = ("polars", "formulaic")


class Loader:
    """In short steps, between which a waiting job can be started."""

    def __init__(self) -> None:
        self.done: set[Step] = set()
        self.expected = list(dict.fromkeys(step for script in STEPS for step in steps_of(script)))

    def load_next(self) -> None:
        self._do(self.expected[0])

    def load_for(self, script: str) -> None:
        """A run that starts with a late stage may never need an earlier one, so those wait until they are asked for."""
        own = steps_of(script)
        for step in own:
            self._do(step)
        if script in ("section", "publish"):
            self.expected = [step for step in self.expected if step not in STEPS["fit"]]

    def _do(self, step: Step) -> None:
        if step not in self.done:
            with suppress(Exception):  # the job that needs it meets the fault itself, and reports it
                step()
            gc.freeze()  # or a job's first collection would copy every page of memory
            self.done.add(step)
            self.expected = [other for other in self.expected if other is not step]


def steps_of(script: str) -> tuple[Step, ...]:
    return (*STEPS["prepare"], *STEPS.get("fit" if script in ("simulate", "tally") else script, ()))


def _common() -> None:
    from bothways.config.schema import Analysis, FitOptions
    from bothways.pipeline.machines import describe_machine

    describe_machine()
    Analysis.model_rebuild()
    FitOptions.model_rebuild()


def _adapter(module: str, kind: str) -> None:
    from bothways import serial

    serial.adapter(getattr(import_module(f"bothways.{module}"), kind))


def _script(name: str) -> None:
    runpy.run_path(str(SCRIPTS / f"{name}.py"))


def _methods() -> None:
    hidden = [name for name in _OPTIONAL_IMPORTS if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]  # None makes an import fail
    try:
        for method in ("ols", "gibbs", "glm_mle", "glm_bayes"):
            import_module(f"bothways.methods.{method}")
    finally:
        for name in hidden:
            del sys.modules[name]


def _fonts(*names: str) -> None:
    from bothways.report.text import text_width

    for name in names:
        text_width("0", name)


def _typesetting() -> None:
    from bothways.report.pdf import fonts_for

    fonts_for("")


_FITS = partial(_adapter, "results", "Fit")
_PAGES = (_FITS, partial(_script, "section"), partial(_adapter, "report.view", "Section"))
STEPS: dict[str, tuple[Step, ...]] = {
    "prepare": (
        _common,
        partial(_adapter, "design.design", "Design"),
        partial(_adapter, "design.effect_plan", "EffectPlan"),
        partial(import_module, "bothways.pipeline.stored"),
    ),
    "fit": (
        partial(import_module, "scipy.optimize"),
        partial(import_module, "scipy.stats"),
        partial(_script, "fit"),
        _methods,
        _FITS,
    ),
    "section": (*_PAGES, partial(_fonts, "DejaVuSans.ttf")),
    "publish": (
        *_PAGES,
        partial(_script, "render"),
        partial(_fonts, "DejaVuSans-Bold.ttf", "STIXGeneral.ttf"),
        _typesetting,
    ),
}
