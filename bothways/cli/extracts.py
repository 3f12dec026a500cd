"""The extracts that a bundle carries in place of data files."""

import json
from collections.abc import Collection
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from bothways import serial
from bothways.audit import paths
from bothways.cli.project import Project
from bothways.config.loading import validate_config
from bothways.design.build import build_design
from bothways.design.design import Design
from bothways.design.extract import load_extract, save_extract
from bothways.errors import InputError, located
from bothways.reading.store import Store


def write_extracts(project: Project, folder: Path, only: Collection[str] | None = None) -> dict[str, Path]:
    """Returns the files written below `folder`, by their names in the bundle."""
    hashes = project.published.manifest["data"]
    on_disk = paths.renamed(project.config, {name: str(path) for name, path in project.data.items()})
    for name, analysis in validate_config(on_disk).analyses.items():
        if only is not None and name not in only:
            continue
        own = folder / paths.extract_folder(project.config, name)
        files = {
            file: hashes[file] for file in paths.data_names({"analyses": {name: project.config["analyses"][name]}})
        }
        with located(f"analyses.{name}"), TemporaryDirectory(dir=folder) as scratch:
            keep = partial(save_extract, own, analysis=analysis, files=files)
            whole = build_design(analysis, Path(), Path(scratch, "whole"), keep=keep)
            extracted = build_design(analysis, Path(), Path(scratch, "part"), extract=load_extract(own, analysis))
            if not _is_same_design(whole, extracted):
                raise InputError("the rows used do not give the same model as the whole file. Use --whole-files.")
    return {path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if path.is_file()}


def is_same_extract(first: Path, second: Path) -> bool:
    """By content, as another Polars writes other bytes."""
    if json.loads((first / paths.EXTRACT).read_bytes()) != json.loads((second / paths.EXTRACT).read_bytes()):
        return False
    return all(
        pl.read_parquet(first / table.name, glob=False).equals(pl.read_parquet(table, glob=False))
        for table in second.glob("*.parquet")
    )


def _is_same_design(first: Design, second: Design) -> bool:
    described = [serial.adapter(Design).dump_json([replace(one, store=Store(Path()))]) for one in (first, second)]
    if described[0] != described[1] or first.store.slots.keys() != second.store.slots.keys():
        return False
    arrays = ((first.store.read(name), second.store.read(name)) for name in first.store.slots)
    return all(np.array_equal(ours, theirs, equal_nan=True) for ours, theirs in arrays)
