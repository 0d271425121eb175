"""The checks of the lab "Build ReduNet". A private function is right, unless told to slip."""

from typing import Any

import numpy as np
from scipy.special import softmax

from orthoclass.experiments.labs.checking import Array, Function, verify

EPS2, ETA, LAM = 0.3, 0.2, 0.7  # a small λ keeps the membership soft, so that every term counts

NO_EPS = "α lacks its ε²: your result does not depend on eps2."
SQUARED = "eps2 is ε² already, and you square it again."
SWAPPED = "m and d are swapped in α. The array has one row for each sample."
ALPHA_J = "A class is scaled by the whole set's α. It has its own αⱼ, from its own size."
NO_GAMMA = "The compression terms lack their weights γⱼ."
NOT_SCALED = "The input is not scaled to unit length before the first layer."


def _unit(X: Array) -> Array:
    lengths = np.linalg.norm(X, axis=1, keepdims=True)
    return X / np.where(lengths > 0, lengths, 1)


def _samples() -> list[tuple[Array, Array]]:
    """A tall set and a wide one, with unsorted classes of unequal sizes, and rows of any length."""
    rng = np.random.default_rng(0)
    labels = [np.repeat([0, 1, 2], [3, 5, 8]), np.repeat([0, 1], [4, 2])]
    pairs = zip(labels, [5, 9], strict=True)
    return [(rng.normal(size=(len(y), d)), rng.permutation(y)) for y, d in pairs]


def _features() -> list[tuple[Array, Array]]:
    return [(_unit(X), y) for X, y in _samples()]


def _rate(Z: Array, eps2: float) -> float:
    m, d = Z.shape
    return np.log1p(d / (m * eps2) * np.linalg.svd(Z, compute_uv=False) ** 2).sum() / 2


def _reduction(Z: Array, y: Array, eps2: float, slip: str = "") -> float:
    gamma = np.bincount(y) / len(y)
    scales = gamma**-1 if slip == "alpha" else np.ones(len(gamma))
    rates = np.array([_rate(Z[y == j], eps2 * scale) for j, scale in enumerate(scales)])
    mean = gamma @ rates
    return _rate(Z, eps2) - {"equal": rates.mean(), "sum": rates.sum(), "+": -mean}.get(slip, mean)


def _operators(Z: Array, y: Array, eps2: float, slip: str = "") -> tuple[Array, Array]:
    def operator(A: Array) -> Array:
        d = A.shape[1]
        a = d / (len(Z if slip == "alpha" else A) * eps2)
        M = np.eye(d) + (1 if slip == "inside" else a) * A.T @ A
        return (1 if slip == "outside" else a) * (1 / M if slip == "entries" else np.linalg.inv(M))

    C = np.stack([operator(Z[y == j]) for j in np.unique(y)])
    return operator(Z), C * (np.bincount(y)[:, None, None] / len(y) if slip == "gamma" else 1)


def _direction(Z: Array, E: Array, C: Array, weights: Array) -> Array:
    return Z @ E - np.einsum("ij,jik->ik", weights, Z @ C)


def _gradient(Z: Array, y: Array, E: Array, C: Array, sign: int = 1, power: int = 1) -> Array:
    return _direction(Z, E, C, sign * np.diag((np.bincount(y) / len(y)) ** power)[y])


def _membership(
    Z: Array, C: Array, lam: float, sign: int = 1, power: int = 1, axis: int | None = 1
) -> Array:
    return softmax(-sign * lam * np.linalg.norm(Z @ C, axis=2).T ** power, axis=axis)


def _layer(
    Z: Array, E: Array, C: Array, gamma: Array, eta: float, lam: float, slip: str = ""
) -> Array:
    pi = _membership(Z, C, lam)
    weights = {"gamma": pi, "pi": gamma + 0 * pi, "+": -pi * gamma}.get(slip, pi * gamma)
    if slip == "hard":
        weights = np.diag(gamma)[pi.argmax(axis=1)]
    eta = {"down": -eta, "eta": 1}.get(slip, eta)
    moved = (0 if slip == "z" else Z) + eta * _direction(Z, E, C, weights)
    return moved if slip == "length" else _unit(moved)


def _fit(
    X: Array, y: Array, n_layers: int, eta: float, eps2: float, lam: float, slip: str = ""
) -> list[tuple[Array, Array, Array]]:
    Z, gamma, layers = X if slip == "length" else _unit(X), np.bincount(y) / len(y), []
    for _ in range(n_layers):
        E, C = _operators(Z, y, eps2)
        if slip == "labels":
            Z = _unit(Z + eta * _gradient(Z, y, E, C))
        elif slip != "still":
            Z = _layer(Z, E, C, gamma, eta, lam)
        if slip == "late":
            E, C = _operators(Z, y, eps2)
        layers.append((E, C, gamma))
    return layers


def _transform(X: Array, layers: Any, eta: float, lam: float, scale: bool = True) -> Array:
    Z = _unit(X) if scale else X
    for E, C, gamma in layers:
        Z = _layer(Z, E, C, gamma, eta, lam)
    return Z


def unit(function: Function) -> None:
    verify(
        function,
        _unit,
        [(X,) for X, _ in _samples()],
        {
            "You divide by the norm of the whole array.": lambda X: X / np.linalg.norm(X),
            "You scale the columns. In code a sample is a row.": lambda X: _unit(X.T).T,
            "You divide by the squared length.": lambda X: X / (X**2).sum(axis=1, keepdims=True),
        },
        otherwise="Each row should keep its direction, and get the length 1.",
        edges=[((np.diag([2.0, 0.0]),), "But a row of zeros must stay zero: P(0) = 0.")],
    )


def coding_rate(function: Function) -> None:
    overflow = (
        "But on a large set the determinant overflows, though its logarithm is modest. "
        "Look up `np.linalg.slogdet`."
    )
    verify(
        function,
        _rate,
        [(Z, EPS2) for Z, _ in _features()],
        {
            "It is twice too large: the half is missing.": lambda Z, e: 2 * _rate(Z, e),
            NO_EPS: lambda Z, e: _rate(Z, 1),
            SQUARED: lambda Z, e: _rate(Z, e**2),
            SWAPPED: lambda Z, e: _rate(Z.T, e),
            "α is multiplied by ε², and should be divided by it.": lambda Z, e: _rate(Z, 1 / e),
            "It is in bits. Rates here are in nats.": lambda Z, e: _rate(Z, e) / np.log(2),
        },
        otherwise="Is the identity there? Do you multiply matrices with @, and not with *?",
        edges=[((np.eye(120), 1e-4), overflow)],
    )


def rate_reduction(function: Function) -> None:
    verify(
        function,
        _reduction,
        [(Z, y, EPS2) for Z, y in _features()],
        {
            "The sign is wrong: ΔR is never negative.": lambda *case: -_reduction(*case),
            "The classes' rates are added to R. They are what the labels leave.": {"slip": "+"},
            "The classes have equal weights. A class should count by its share.": {"slip": "equal"},
            NO_GAMMA: {"slip": "sum"},
            ALPHA_J: {"slip": "alpha"},
        },
        otherwise="Does `coding_rate` pass its check, and do you hand eps2 on to every call?",
    )


def operators(function: Function) -> None:
    verify(
        function,
        _operators,
        [(Z, y, EPS2) for Z, y in _features()],
        {
            "These are bare resolvents: the factor in front is missing.": {"slip": "outside"},
            "The factor inside the inverse is missing.": {"slip": "inside"},
            "You invert each entry. The inverse of a matrix is not 1 / M.": {"slip": "entries"},
            "Cʲ should not include γⱼ, which comes in later.": {"slip": "gamma"},
            ALPHA_J: {"slip": "alpha"},
            NO_EPS: lambda Z, y, e: _operators(Z, y, 1),
            SQUARED: lambda Z, y, e: _operators(Z, y, e**2),
        },
        otherwise="E comes from all samples and C[j] from class j alone, each with its own scale.",
    )


def gradient(function: Function) -> None:
    verify(
        function,
        _gradient,
        [(Z, y, *_operators(Z, y, EPS2)) for Z, y in _features()],
        {
            "The sign is wrong: this points downhill.": lambda *case: -_gradient(*case),
            "The compression term has the wrong sign.": {"sign": -1},
            "The compression term is missing.": {"sign": 0},
            NO_GAMMA: {"power": 0},
        },
        otherwise="A sample meets only its own class's Cʲ. Rows must keep their order.",
    )


def membership(function: Function) -> None:
    cases = [(Z, _operators(Z, y, EPS2)[1], LAM) for Z, y in _features()]
    underflow = (
        "But at a large λ every exponential underflows to 0. A softmax does not change when the "
        "same number is added to all its scores: choose that number well, for each sample."
    )
    verify(
        function,
        _membership,
        cases,
        {
            "The sign is wrong: the class that leaves the most gets most weight.": {"sign": -1},
            "You use squared lengths. The membership uses the lengths themselves.": {"power": 2},
            "The weights add to 1 over the samples, and should over the classes.": {"axis": 0},
            "The weights add to 1 over the whole array, and should in each row.": {"axis": None},
            "Your result does not depend on λ.": lambda Z, C, lam: _membership(Z, C, 1),
        },
        otherwise="Each row should be positive, and add to 1.",
        edges=[((*cases[0][:2], 1e5), underflow)],
    )


def layer(function: Function) -> None:
    cases = [(Z, *_fit(Z, y, 1, ETA, EPS2, LAM)[0], ETA, LAM) for Z, y in _features()]
    verify(
        function,
        _layer,
        cases,
        {
            "The rows have left the sphere: renormalise after the step.": {"slip": "length"},
            "The sign is wrong: this steps downhill.": {"slip": "down"},
            "Your result does not depend on η.": {"slip": "eta"},
            "The compression term has the wrong sign.": {"slip": "+"},
            "The step replaces the sample. It should be added to it.": {"slip": "z"},
            "The membership is not used: every class pulls on every sample.": {"slip": "pi"},
            "Only the likeliest class is used. Each should pull by its weight.": {"slip": "hard"},
            NO_GAMMA: {"slip": "gamma"},
        },
        otherwise="Do `unit` and `membership` pass? All terms use Z as it was before the step.",
    )


def fit(function: Function) -> None:
    verify(
        function,
        _fit,
        [(X, y, 3, ETA, EPS2, LAM) for X, y in _samples()],
        {
            "All layers are the same. Each is built from the last one's output.": {"slip": "still"},
            "The training samples move by their labels. Route them by π too.": {"slip": "labels"},
            "A layer's operators are stored after its step, one layer late.": {"slip": "late"},
            NOT_SCALED: {"slip": "length"},
        },
        otherwise="Do `operators` and `layer` pass? gamma holds shares, which add to 1.",
    )


def transform(function: Function) -> None:
    verify(
        function,
        _transform,
        [(X[:4] + 1, _fit(X, y, 3, ETA, EPS2, LAM), ETA, LAM) for X, y in _samples()],
        {
            NOT_SCALED: {"scale": False},
            "Only the first layer acts.": lambda X, net, *c: _transform(X, net[:1], *c),
            "Only the last layer acts.": lambda X, net, *c: _transform(X, net[-1:], *c),
            "The layers act in reverse order.": lambda X, net, *c: _transform(X, net[::-1], *c),
        },
        otherwise="Does `layer` pass? Use the stored operators, and compute no new ones.",
    )
