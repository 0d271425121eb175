"""Check a GPU against the CPU, and time it on data of the paper's sizes."""

import argparse
import copy
import shlex
import sys
import time
from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np
import pandas as pd
import torch
from sklearn.base import BaseEstimator, clone
from torch import Tensor, nn

import orthoclass
from orthoclass import losses
from orthoclass._estimators.devices import working_device
from orthoclass.experiments.benchmark.measure import timed
from orthoclass.experiments.benchmark.networks import OURS, Row, network
from orthoclass.experiments.notebook import stored
from orthoclass.experiments.notebook.paths import check_paths
from orthoclass.experiments.notebook.synthetic import compact_classes
from orthoclass.experiments.published import published

PROGRAM = "orthoclass check-gpu"
K = 3
CASES = {"wide, float64": (60, 144), "wide, float32": (60, 144), "tall, float32": (300, 36)}  # m, d
TOLERANCES = {"float64": 1e-7, "float32": 1e-3}  # times the largest entry, if that is over 1
MODELS: list[BaseEstimator] = [
    orthoclass.ReduNet(2),
    orthoclass.MultiReduNet(2),
    orthoclass.MultiReduNet(2, normalize="last"),
    orthoclass.ConvReduNet(2, n_channels=4, kernel_size=3, eps2=0.1, random_state=0),
    orthoclass.ConvReduNet(
        2, n_channels=4, kernel_size=3, eps2=0.1, random_state=0, classwise=True
    ),
    orthoclass.ReduNetClassifier(n_layers=2),
    orthoclass.NearestSubspace(),
    orthoclass.ICR(2),
    orthoclass.DCR(),
    orthoclass.Rocchio(),
    orthoclass.ImputeScale(),
    orthoclass.UnitHead(),
]
PATIENCE = 360  # seconds, after which no further timing starts


def why_not(device: str) -> str | None:
    """Say why this torch cannot compute on the device, if it cannot."""
    if device.startswith("cuda") and not torch.backends.cuda.is_built():
        return (
            f"torch {torch.__version__} was built without CUDA, so it cannot use any GPU. "
            "Install a CUDA build, as the README describes."
        )
    if device.startswith("cuda") and not torch.cuda.is_available():
        return (
            f"torch {torch.__version__} has CUDA, but finds no GPU. Check that nvidia-smi shows "
            "one, that its driver is new enough, and that CUDA_VISIBLE_DEVICES does not hide it."
        )
    try:
        torch.ones(2, device=working_device(device, None)).sum().item()
    except (RuntimeError, ValueError) as error:
        return f"torch {torch.__version__} cannot compute on {device}: {error}"
    return None


def agreement(device: str) -> Iterator[Row]:
    """Yield how far each estimator, module and loss is from what it gives on the CPU."""
    for case, (m, d) in CASES.items():
        dtype = case.split()[1]
        X, y = map(torch.tensor, compact_classes(m + 20, d, K, spread=1, dtype=dtype))
        for subject in [*MODELS, losses.OPLLoss(), losses.CIDERLoss(K, d), losses.MCR2Loss()]:
            there = dict(_results(subject, X.to(device), y.to(device), m))
            for what, expected in _results(subject, X, y, m):
                difference = (there[what].cpu() - expected).detach().abs().max()
                error = float(difference / expected.detach().abs().max().clamp(min=1))
                about: Row = {"model": repr(subject), "dataset": case, "checked": what}
                yield about | {"error": error, "agrees": error <= TOLERANCES[dtype]}


def timings(device: str) -> Iterator[Row]:
    """Time `fit` and `transform` from NumPy to NumPy, on dense synthetic classes in float32."""
    paper = published("multi_redunet_data").drop_duplicates(["d", "m"]).sort_values("m")
    networks = {model: network(model, 5, device) for model in OURS}
    yield from _timed({"icr": orthoclass.ICR(device=device)}, "ICR", 50_000, 10_000, 1024, 100)
    conv = orthoclass.ConvReduNet(25, n_channels=75, kernel_size=9, eps2=0.1, device=device)
    yield from _timed({"conv-redunet": conv}, "28 x 28 images", 100, 100, 28 * 28, 10)
    yield from _timed(networks, "many classes", 10_000, 2000, 384, 100)
    for sizes in paper[["dataset", "m", "m_test", "d", "K"]].itertuples(index=False):
        yield from _timed(networks, *sizes)


def main(arguments: list[str]) -> None:
    """Run the checks and then the timings, and exit with an error if any result differs."""
    parser = argparse.ArgumentParser(PROGRAM, description=__doc__)
    parser.add_argument("device", nargs="?", default="cuda")
    parser.add_argument("--no-timing", action="store_true", help="only compare with the CPU")
    parser.add_argument("--csv", help="write the rows here, with their provenance beside them")
    options, start = parser.parse_args(arguments), time.monotonic()
    try:
        check_paths({"csv": options.csv})
    except ValueError as error:
        parser.error(str(error))
    if reason := why_not(options.device):
        sys.exit(reason)
    device = str(working_device(options.device, None))
    rows: list[Row] = []

    def keep(part: str, row: Row, verdict: str) -> None:
        rows.append({"part": part, "device": device, **row})
        print(f"{row['model']:44.43}{row['dataset']:15}{verdict}", flush=True)

    try:
        for row in agreement(device):
            verdict = "ok" if row["agrees"] else "TOO MUCH"
            keep("agreement", row, f"{row['checked']:10}differs by {row['error']:.1e}  {verdict}")
        for row in () if options.no_timing else timings(device):
            keep("timing", row, f"{row['m']:6} x {row['d']:<6}{row['seconds']:8.3f} s")
            if time.monotonic() - start > PATIENCE:
                print("The time is up, so any further sizes are left out.")
                break
    finally:  # a run that is stopped keeps what it measured
        if options.csv and rows:
            made_by = f"{PROGRAM} {shlex.join(arguments)}"
            stored.write_run(options.csv, pd.DataFrame(rows), made_by, [])
    if not all(row.get("agrees", True) for row in rows):
        sys.exit(f"The results on {device} differ from the CPU's. Use device='cpu'.")
    print(f"The results on {device} agree with the CPU's.")


def _results(
    subject: BaseEstimator | nn.Module, X: Tensor, y: Tensor, m: int
) -> Iterator[tuple[str, Tensor]]:
    """Yield by name what a loss gives, or an estimator and its module, fitted on m rows of X."""
    if isinstance(subject, orthoclass.ConvReduNet):
        X = X.reshape(len(X), 1, 6, -1)
    new = X[m:].clone().requires_grad_()
    if isinstance(subject, nn.Module):
        value = copy.deepcopy(subject).to(X.device, X.dtype)(new, y[m:])
        yield "loss", value
        yield "gradient", torch.autograd.grad(value, new)[0]
        return
    model = clone(subject).fit(X[:m], y[:m])
    method = model.transform if hasattr(model, "transform") else model.decision_function
    yield "estimator", method(X[m:])
    if hasattr(model, "to_module"):
        output = model.to_module().to(X.device)(new)
        yield "module", output
        yield "gradient", torch.autograd.grad(output.flatten(1)[:, 0].sum(), new)[0]


def _timed(
    models: Mapping[str, BaseEstimator], name: str, m: int, n: int, d: int, k: int
) -> Iterator[Row]:
    X, y = compact_classes(m + n, d, k, spread=1, dtype=np.float32)

    def work(model: BaseEstimator) -> None:
        rows = X.reshape(-1, 1, 28, d // 28) if isinstance(model, orthoclass.ConvReduNet) else X
        clone(model).fit(rows[:m], y[:m]).transform(rows[m:])

    for label, model in models.items():
        seconds, _ = timed(partial(work, model), str(model.device))
        yield {"dataset": name, "model": label, "m": m, "n": n, "d": d, "K": k, "seconds": seconds}


if __name__ == "__main__":
    main(sys.argv[1:])
