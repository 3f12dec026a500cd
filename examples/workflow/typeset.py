"""Typesets the manuscript with Typst, in the fonts that come with bothways."""

import sys
from importlib.resources import files
from pathlib import Path

import typst

folders = [str(files("matplotlib") / "mpl-data/fonts/ttf"), str(files("noto_cjk_sans_otc"))]
try:
    pdf, warnings = typst.compile_with_warnings(snakemake.input.manuscript, font_paths=folders)
except typst.TypstError as error:
    sys.exit(error.diagnostic)
Path(snakemake.output[0]).write_bytes(pdf)
Path(snakemake.log[0]).write_text("".join(warning.diagnostic for warning in warnings), encoding="utf-8")
