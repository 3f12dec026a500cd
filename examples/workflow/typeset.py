"""Typesets the manuscript with Typst, in the fonts that come with bothways."""

import sys
from importlib.resources import files

import typst

folders = [str(files("matplotlib") / "mpl-data/fonts/ttf"), str(files("noto_cjk_sans_otc"))]
try:
    typst.compile(snakemake.input.manuscript, output=snakemake.output[0], font_paths=folders)
except typst.TypstError as error:
    sys.exit(error.diagnostic)
