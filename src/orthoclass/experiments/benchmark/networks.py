"""The networks against the printed algorithms, in float32 at the default step."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
import scipy.sparse as sp
import torch
from numpy.typing import NDArray
from torch import Tensor

from orthoclass import MultiReduNet, ReduNet, reference
from orthoclass.datasets import Dataset
from orthoclass.evaluation.heads import make_heads
from orthoclass.evaluation.splits import Split, paper_split
from orthoclass.experiments.benchmark import operations
from orthoclass.experiments.benchmark.measure import (
    Row,
    agreement,
    alone,
    memory,
    product_rate,
    timed,
)

L = 5
LAYER_LIMIT = 1.2e12  # operations: about ten seconds on two cores
SETTINGS = {"eps2": 0.1, "lam": 500.0, "membership": "balanced"}
OURS: dict[str, Callable[..., ReduNet | MultiReduNet]] = {
    "redunet": ReduNet,
    "multi-redunet": partial(MultiReduNet, normalize="each"),
    "multi-redunet-lastnorm": partial(MultiReduNet, normalize="last"),
}
# Each printed algorithm, and the models that must give its features. One layer of LastNorm is one
# layer of Multi-ReduNet.
BASELINES: dict[str, tuple[Callable[..., tuple[Tensor, Tensor]], list[str]]] = {
    "dense ReduNet": (reference.redunet, ["redunet"]),
    "imp-ReduNet": (partial(reference.redunet, woodbury=True), ["redunet"]),
    "Algorithms 4 and 5": (reference.multi_redunet, ["multi-redunet", "multi-redunet-lastnorm"]),
}


def network(
    model: str, n_layers: int, device: str, output: str = "input"
) -> ReduNet | MultiReduNet:
    """Return one of our networks, with every parameter spelt out."""
    return OURS[model](n_layers, eta="auto", output=output, device=device, **SETTINGS)


def split_for(part: str, data: Dataset) -> Split:
    """Return the paper's split. Enlarged images are rounded to 8 bits, which gives full rank."""
    enlarge = {"smooth": True, "tall": False}.get(part, "8-bit")
    return paper_split(data, 0, "float32", enlarge=enlarge)


def time_network(
    device: str, split: Split, model: str, n_layers: int = L, output: str = "input"
) -> Row:
    """Return the time of `fit`, that of `fit` and `transform` together, and the peak memory."""
    X, y, X_test, _ = split
    fit, net = timed(lambda: network(model, n_layers, device, output).fit(X, y), device, 0.5)
    transform, _ = timed(lambda: net.transform(X_test), device, 0.5)
    seconds: Row = {"fit_seconds": fit, "seconds": fit + transform}
    return {"model": model, "n_layers": n_layers, **seconds, **memory(device)}


def speed(device: str, split: Split, models: Sequence[str]) -> Iterator[Row]:
    """Time each model's `fit`, and its `transform` of the test set."""
    sizes, (n, d) = _sizes(split), split.X_test.shape
    about: Row = {"m": sum(sizes), "n": n, "d": d, "K": len(sizes), "largest_class": max(sizes)}
    for model in models:
        yield about | alone(time_network, device, split, model)


def compare(device: str, split: Split, models: Sequence[str], limit: float) -> Iterator[Row]:
    """Yield each model's `speed` beside that of each printed algorithm for it.

    ``plain_seconds`` is without oneDNN, and so with the printed algorithms' own matrix library.
    """
    ours = dict(zip(models, speed(device, split, models), strict=True))
    for model, row in ours.items():
        row["plain_seconds"] = alone(_plain_seconds, device, split, model)
    rate = alone(product_rate, device)
    for name, (_, its_models) in BASELINES.items():
        if chosen := [model for model in its_models if model in ours]:
            theirs = alone(_baseline, device, split, name, chosen, limit, rate)
            for model in chosen:
                ratio = float(theirs["baseline_seconds"]) / float(ours[model]["seconds"])
                yield ours[model] | theirs | {"ratio": ratio}


def by_depth(
    device: str, split: Split, models: Sequence[str], depths: Sequence[int]
) -> Iterator[Row]:
    """Time `fit` alone, from the start for each depth."""
    for model in models:
        for depth in depths:
            seconds = alone(_fit_seconds, device, split, model, depth)
            yield {"model": model, "n_layers": depth, "fit_seconds": seconds}


def precision(device: str, split: Split, models: Sequence[str]) -> Iterator[Row]:
    """Compare float32 with float64: the test features, and what kNN and NSC make of them."""
    for model in models:
        single, by_single = _predictions(device, split, model, "float32")
        double, by_double = _predictions(device, split, model, "float64")
        row: Row = {"model": model, "n": len(single)}
        for head in by_single:
            row[f"{head}_changed"] = int((by_single[head] != by_double[head]).sum())
        yield row | agreement(single, double)


def _sizes(split: Split) -> list[int]:
    return list(map(int, np.unique(split.y_train, return_counts=True)[1]))


def _plain_seconds(device: str, split: Split, model: str) -> float:
    torch.backends.mkldnn.enabled = False  # type: ignore[assignment]
    return float(time_network(device, split, model)["seconds"])


def _fit_seconds(device: str, split: Split, model: str, depth: int) -> float:
    return timed(lambda: network(model, depth, device).fit(split.X_train, split.y_train), device)[0]


def _baseline(
    device: str, split: Split, name: str, models: list[str], limit: float, rate: float
) -> Row:
    """Time one of the L equal layers, and check our ``models`` against its features.

    A layer of over ``limit`` operations runs on a share of the rows and columns. The operations
    left out are charged at the ``rate`` of a large product, which the whole layer would not reach.
    So the estimate favours the printed algorithm.
    """

    def count(data: Split) -> float:
        n, d = data.X_test.shape
        return operations.printed(name, _sizes(data), n, d, 1)

    share = min(1.0, (limit / count(split)) ** (1 / 3))  # every term is cubic in the sizes
    smaller = _cut(split, share)
    X, y, X_test, _ = smaller
    rows, new = (A.toarray() if sp.issparse(A) else A for A in (X, X_test))
    labels = np.unique(y, return_inverse=True)[1]
    tensors = [torch.from_numpy(A).to(device) for A in (rows, labels, new)]
    eta = 0.1 * len(y) / X.shape[1]  # ηα = 1
    one_layer = partial(BASELINES[name][0], *tensors, n_layers=1, eta=eta, **SETTINGS)
    seconds, (_, expected) = timed(one_layer, device)
    fitted = (network(model, 1, device).set_params(eta=eta).fit(X, y) for model in models)
    features = np.stack([net.transform(X_test) for net in fitted])
    row: Row = {
        "baseline": name,
        "baseline_seconds": L * (seconds + (count(split) - count(smaller)) / rate),
        "baseline_timed_share": count(smaller) / count(split),  # of one layer's operations
        "baseline_operations": L * count(split),
        "product_rate": rate,
    }
    return row | agreement(features, expected.cpu().numpy())


def _cut(split: Split, share: float) -> Split:
    """Keep a share of the columns, of the test rows and of each class, so wide data stay wide."""

    def some(index: NDArray) -> NDArray:
        kept = min(len(index), max(2, round(share * len(index))))
        return index[np.linspace(0, len(index) - 1, kept).round().astype(int)]

    X, y, X_test, y_test = split
    rows = np.sort(np.concatenate([some(np.flatnonzero(y == label)) for label in np.unique(y)]))
    new, columns = (some(np.arange(size)) for size in X_test.shape)
    return Split(X[rows][:, columns], y[rows], X_test[new][:, columns], y_test[new])


def _predictions(
    device: str, split: Split, model: str, dtype: str
) -> tuple[NDArray, dict[str, NDArray]]:
    X, y, X_test, _ = split
    net = network(model, L, device).fit(X.astype(dtype), y)
    Z_test, Z = np.asarray(net.transform(X_test.astype(dtype))), net.training_features()
    del net
    heads = make_heads("released")
    return Z_test, {head: heads[head].fit(Z, y).predict(Z_test) for head in ("knn", "nsc")}
