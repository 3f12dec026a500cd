"""What each job of a rule would build on first use. The workers build it once, before they fork."""

from importlib import import_module


def warm_up(rule: str) -> None:
    """Nothing here may start a thread, so Polars and Typst are left unused."""
    from bothways import arrays, serial
    from bothways.config.schema import Analysis, FitOptions
    from bothways.data.design import Design
    from bothways.records import Fit
    from bothways.report.view import Section

    if rule == "prepare":
        Analysis.model_rebuild()
        FitOptions.model_rebuild()
        with arrays.one_thread():
            serial.adapter(Design)
    elif rule == "fit":
        serial.adapter(Fit)
        for method in ("ols", "gibbs", "glm_mle", "glm_bayes"):
            import_module(f"bothways.methods.{method}")
    elif rule == "section":
        serial.adapter(Section)
