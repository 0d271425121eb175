"""Figures that the papers print, copied for comparison. None of them is a result of ours."""

from pathlib import Path

import pandas as pd


def published(name: str) -> pd.DataFrame:
    """Return one of the files in this folder; its column ``table`` is the paper's numbering."""
    return pd.read_csv(Path(__file__).parent / f"{name}.csv")


def paper_accuracy(eta: float, n_layers: int = 5) -> pd.DataFrame:
    """Return the Multi-ReduNet paper's accuracies at this step and depth, each one once."""
    rows = published("multi_redunet_accuracy").query("eta == @eta and n_layers == @n_layers")
    return rows.drop_duplicates(["dataset", "model", "head"])  # Table 8 repeats Table 3
