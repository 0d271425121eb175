# %% [markdown]
# (ch-regimes)=
# # Table 6: when does splitting by class hurt?

# %% tags=["parameters"]
parts = "table6,ratio,imbalance"  # which of the three experiments to run
datasets = "iris"  # for Table 6: names or paths, or "paper" for its three
etas = "0.01,0.05,0.1,0.5"  # the steps η of Table 6
swept = "digits"  # the datasets of the two sweeps
ratios = "0.5,2,8"  # the values of m/d, with equal classes
imbalances = "1,10"  # the values of largest class / smallest class ...
at_ratio = 2.0  # ... at this m/d
eta = 0.05  # the fixed step of the sweep over m/d
n_layers = 5  # the depth L
eps2 = 0.1  # the squared distortion ε²
lam = 500.0  # the sharpness λ of the membership
seeds = 3  # how many random splits
heads = "released"  # the classifiers of the paper's released code, or of its "text"
dtype = "float64"  # or "float32", which is twice as fast
device = "cpu"  # or "cuda", or "auto"
csv = ""  # a file to write one row for each result to
cache = ""  # a folder that keeps Table 6's finished networks, so that a stopped run resumes

# %% tags=["hide-input"]
from dataclasses import replace

import pandas as pd

from orthoclass.experiments import parameters, stored
from orthoclass.experiments.baselines import baselines
from orthoclass.experiments.regimes import sweep_regimes
from orthoclass.experiments.splits import APPENDIX_DATASETS
from orthoclass.experiments.sweep import Grid, sweep

given = parameters.collect(
    globals(),
    "parts datasets etas swept ratios imbalances at_ratio eta n_layers eps2 lam seeds heads dtype "
    "device csv cache",
)

# %%
wanted = parameters.items("parts", parts)
models = ("redunet", "multi-redunet", "multi-redunet-lastnorm", "input")
steps = parameters.numbers("etas", etas)
grid = Grid(models, steps, (n_layers,), seeds, eps2, lam, (heads,), dtype, device)
data, missing = parameters.load_all(datasets, APPENDIX_DATASETS) if "table6" in wanted else ([], {})
pools = parameters.load_all(swept)[0] if wanted != ["table6"] else []

found = {}
if data:
    found["table6"] = sweep(data, grid, cache=cache)
    found["baselines"] = baselines(data, seeds, dtype=dtype)
if "ratio" in wanted:
    by_size = replace(grid, models=("redunet", "multi-redunet-lastnorm", "input"), etas=(eta,))
    found["ratio"] = sweep_regimes(pools, by_size, parameters.numbers("ratios", ratios), [1])
if "imbalance" in wanted:
    four = ("redunet", "multi-redunet-lastnorm", "input", "redunet-balanced")
    skews = parameters.numbers("imbalances", imbalances)
    found["imbalance"] = sweep_regimes(
        pools, replace(grid, models=four, etas=()), [at_ratio], skews
    )
results = pd.concat([rows.assign(part=part) for part, rows in found.items()], ignore_index=True)
if csv:
    stored.write_run(csv, results, stored.command("regimes", given), data + pools)
