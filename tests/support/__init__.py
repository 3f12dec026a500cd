"""Helpers that tests share."""

from pathlib import Path

import pandas as pd

ROOT = Path(__file__).resolve().parents[2]
CARS = ROOT / "data" / "cars.csv"


def cars():
    return pd.read_csv(CARS)
