"""What each job of a rule would load or build on first use. The workers do it once, before they fork.

Nothing here may start a thread. Importing Polars starts some, so a job that reads data imports it itself.
"""

import runpy
import sys
from importlib import import_module

from bothways.pipeline.fingerprints import SCRIPTS


def warm_up(rule: str) -> None:
    from bothways import serial
    from bothways.audit.machine import describe_machine
    from bothways.config.schema import Analysis, FitOptions
    from bothways.design.design import Design
    from bothways.design.effect_plan import EffectPlan
    from bothways.report.view import Section
    from bothways.results import Fit

    describe_machine()
    Analysis.model_rebuild()
    FitOptions.model_rebuild()
    for kind in {"prepare": (Design, EffectPlan), "fit": (Fit,), "section": (Section,)}.get(rule, ()):
        serial.adapter(kind)
    if rule != "prepare":
        runpy.run_path(str(SCRIPTS / f"{rule}.py"))
    if rule == "fit":
        _load_common_methods()


def _load_common_methods() -> None:
    """statsmodels imports Polars if it can, only to recognise frames that it is never given here."""
    sys.modules["polars"] = None  # type: ignore[assignment]  # makes the import fail
    try:
        for method in ("ols", "gibbs", "glm_mle", "glm_bayes"):
            import_module(f"bothways.methods.{method}")
    finally:
        del sys.modules["polars"]
