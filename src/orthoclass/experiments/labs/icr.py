"""The checks of the lab "Build ICR". A private function is right, unless told to slip."""

import numpy as np
from numpy import pi

from orthoclass.experiments.labs.checking import Array, Function, verify

STALE = "The means are not recomputed. Every rotation moves them, so the next needs new ones."
ARCCOS = "arccos cannot tell the two sides of u apart. `np.arctan2` takes both coordinates."
DEGREES = "The angle is in degrees. Use radians."


def _unit(X: Array) -> Array:
    return X / np.linalg.norm(X, axis=-1, keepdims=True)


def _classes(k: int) -> list[tuple[Array, Array]]:
    """Two sets of k unsorted, unequal classes. The first two means are acute, then obtuse."""
    rng = np.random.default_rng(0)
    y = rng.permutation(np.repeat(np.arange(k), np.arange(k) + 4))
    centres = [np.eye(k, 6) + 0.4, np.eye(k, 6) + 0.4 * (-1) ** np.arange(k)[:, None]]
    return [(M[y] + 0.3 * rng.normal(size=(len(y), 6)), y) for M in centres]


def _means(X: Array, y: Array) -> Array:
    return np.stack([X[y == j].mean(axis=0) for j in np.unique(y)])


def _orthogonality(X: Array, y: Array, slip: str = "") -> float:
    V = _means(X, y) if slip == "length" else _unit(_means(X, y))
    cosines = V @ V.T if slip == "signed" else np.abs(V @ V.T)
    pairs = cosines[np.triu_indices(len(V), 1)]
    wrong = {"diagonal": cosines.mean(), "zeros": np.triu(cosines, 1).mean(), "sum": pairs.sum()}
    return wrong.get(slip, pairs.mean())


def _plane(u: Array, v: Array, slip: str = "") -> tuple[Array, Array, float]:
    e = _unit(u)
    rest = v - (e @ v) * e
    alpha = np.arctan2(np.linalg.norm(rest), e @ v)
    angles = {
        "degrees": np.degrees(alpha),
        "theta": pi / 2 - alpha,
        "acute": min(alpha, pi - alpha),
    }
    w = {"rest": rest, "v": _unit(v), "side": -_unit(rest)}.get(slip, _unit(rest))
    return u if slip == "u" else e, w, angles.get(slip, alpha)


def _angle(a: Array, b: Array) -> Array:
    return np.arctan2(b, a) % (2 * pi)


def _angle_map(phi: Array, alpha: float, slip: str = "") -> Array:
    knots = np.array([0, alpha, pi, pi + alpha, 2 * pi]), np.arange(5) * pi / 2
    turn = np.interp(phi, *(knots[::-1] if slip == "inverse" else knots)) - phi
    lower = {"minus": -1, "half": 0}.get(slip, 1)
    return phi + np.where(phi > pi, lower, 1) * (-turn if slip == "sign" else turn)


def _rotation(X: Array, u: Array, v: Array, slip: str = "") -> Array:
    u, w, alpha = _plane(u, v)
    a, b = X @ u, X @ w
    radii = {"unit": np.ones(len(X)), "whole": np.linalg.norm(X, axis=1)}
    r = radii.get(slip, np.hypot(a, b))
    g = _angle_map(_angle(a, np.abs(b) if slip == "arccos" else b), alpha)
    rest = {"drop": 0, "keep": X}.get(slip, X - np.outer(a, u) - np.outer(b, w))
    return rest + np.outer(r * np.cos(g), u) + np.outer(r * np.sin(g), w)


def _binary(X: Array, y: Array, X_new: Array, n_iter: int, slip: str = "") -> tuple[Array, Array]:
    first = _means(X, y)
    for _ in range(n_iter):
        means = {"stale": first, "swap": _means(X, y)[::-1]}.get(slip, _means(X, y))
        X = np.where((y == 0)[:, None] & (slip == "class"), X, _rotation(X, *means))
        if slip != "still":
            X_new = _rotation(X_new, *(_means(X, y) if slip == "late" else means))
    return X, X_new


def _round(X: Array, y: Array, slip: str = "") -> Array:
    first = _means(X, y)
    W = _unit(first[:1])
    for i in range(1, len(first)):
        M = first if slip == "stale" else _means(X, y)
        basis = _unit(M[:i]) if slip == "means" else W
        projection = basis @ M[i] @ basis
        lengths = np.linalg.norm([projection, M[i] - projection], axis=1) / np.linalg.norm(M[i])
        if lengths[1] >= 1e-10:
            W = np.vstack([W, _unit(M[i] - projection)])
        if lengths.min() < 1e-10:
            continue
        u = M[i - 1] if slip == "previous" else projection
        X = np.where((y != i)[:, None] & (slip == "class"), X, _rotation(X, u, M[i]))
    return X


def class_means(function: Function) -> None:
    verify(
        function,
        _means,
        _classes(3),
        {
            "These are sums, and not means.": lambda X, y: _means(X, y) * np.bincount(y)[:, None],
            "The means should keep their lengths.": lambda X, y: _unit(_means(X, y)),
            "Average the samples as they are, unscaled.": lambda X, y: _means(_unit(X), y),
        },
        otherwise="Row j belongs to the label j. The labels are not sorted.",
    )


def orthogonality(function: Function) -> None:
    verify(
        function,
        _orthogonality,
        _classes(4),
        {
            "Negative cosines cancel positive ones: take absolute values.": {"slip": "signed"},
            "These are inner products. A cosine needs means of unit length.": {"slip": "length"},
            "Each class is also paired with itself.": {"slip": "diagonal"},
            "You divide by k², and there are fewer pairs than that.": {"slip": "zeros"},
            "This is the sum over the pairs, and not their mean.": {"slip": "sum"},
        },
        otherwise="Does `class_means` pass? Count each pair of different classes once.",
    )


def plane(function: Function) -> None:
    digits = (
        "But the angle of nearly parallel vectors is lost: their cosine rounds to 1, so arccos "
        "gives 0. `np.arctan2` of the two coordinates of v has no such trouble."
    )
    verify(
        function,
        _plane,
        [tuple(_means(X, y)) for X, y in _classes(2)],
        {
            "u is returned as it came. Scale it to unit length.": {"slip": "u"},
            "w has the right direction, but not unit length.": {"slip": "rest"},
            "w is the direction of v. It should be orthogonal to u.": {"slip": "v"},
            "w is on the side away from v.": {"slip": "side"},
            "This is the turn θ, and not the angle α between u and v.": {"slip": "theta"},
            "An obtuse angle comes out acute.": {"slip": "acute"},
            DEGREES: {"slip": "degrees"},
        },
        otherwise="u and v have any lengths. A projection on u needs u at unit length.",
        edges=[((np.array([1.0, 0.0]), np.array([1.0, 1e-8])), digits)],
    )


def polar_angle(function: Function) -> None:
    verify(
        function,
        _angle,
        [tuple(np.random.default_rng(0).normal(size=(2, 40)))],
        {
            ARCCOS: lambda a, b: _angle(a, np.abs(b)),
            "b / a is the same for opposite points. Use arctan2.": lambda a, b: np.arctan(b / a),
            "The coordinates are swapped: `np.arctan2` takes b first.": lambda a, b: _angle(b, a),
            "Half of the angles are negative: go from 0 to 2π.": lambda a, b: np.arctan2(b, a),
            DEGREES: lambda a, b: np.degrees(_angle(a, b)),
        },
        otherwise="Try one point in each quadrant. `% 2 * np.pi` is not `% (2 * np.pi)`.",
        edges=[((np.zeros(2), np.array([0.0, 1.0])), "But it fails at the origin, or at a = 0.")],
    )


def angle_map(function: Function) -> None:
    verify(
        function,
        _angle_map,
        [(np.linspace(0, 2 * pi, 50, endpoint=False), alpha) for alpha in (0.5, 2.2)],
        {
            "This is the inverse: it takes π/2 to α.": {"slip": "inverse"},
            "The turn has the wrong sign: v moves away from the right angle.": {"slip": "sign"},
            "Beyond π the turn has the wrong sign, which can fold the plane.": {"slip": "minus"},
            "Beyond π nothing turns. Opposite points should turn alike.": {"slip": "half"},
            "This is the turn. Return the new angle.": lambda phi, a: _angle_map(phi, a) - phi,
            "Every point turns alike, so no angle changes.": lambda phi, a: phi + pi / 2 - a,
        },
        otherwise="Try the five angles of the table, for an acute α and an obtuse one.",
    )


def graded_rotation(function: Function) -> None:
    X = np.random.default_rng(0).normal(size=(30, 6))
    verify(
        function,
        _rotation,
        [(X, *_means(*data)) for data in _classes(2)],
        {
            "The part of x outside the plane is lost. It should stay as it is.": {"slip": "drop"},
            "The new part in the plane is added, but the old one is still there.": {"slip": "keep"},
            "The radius r is lost: every point lands on the unit circle.": {"slip": "unit"},
            "r is the length of the part in the plane, not of the whole of x.": {"slip": "whole"},
            "u turns and v stays. It should be the reverse.": lambda X, u, v: _rotation(X, v, u),
            ARCCOS: {"slip": "arccos"},
        },
        otherwise="Do the last three checks pass? Does each row keep its length, and u stay?",
    )


def binary_icr(function: Function) -> None:
    verify(
        function,
        _binary,
        [(X, y, X[:4] + 0.5, 3) for X, y in _classes(2)],
        {
            STALE: {"slip": "stale"},
            "Only one class moves. The map sees no labels, so it moves all.": {"slip": "class"},
            "Class 0 should give u, which stays, and class 1 should give v.": {"slip": "swap"},
            "The new points do not move.": {"slip": "still"},
            "The new points turn by later means than the training samples.": {"slip": "late"},
            "Only one round is run.": lambda X, y, X_new, n: _binary(X, y, X_new, 1),
        },
        otherwise="Does `graded_rotation` pass? The new points count in no mean.",
    )


def one_round(function: Function) -> None:
    still = "Nothing moves. Are the two vectors that you hand to the rotation orthogonal already?"
    X, y = _classes(4)[0]
    no_rest = "But a mean in the span of the earlier ones has no plane. Its step must be skipped."
    no_turn = "But a mean that is orthogonal to the earlier ones must stay, and still give its w."
    verify(
        function,
        _round,
        _classes(4),
        {
            STALE: {"slip": "stale"},
            still: lambda X, y: X,
            "You project with the earlier means, which are not orthonormal.": {"slip": "means"},
            "A mean turns from the last class alone, not from all before.": {"slip": "previous"},
            "Only one class moves. The map sees no labels, so it moves all.": {"slip": "class"},
        },
        otherwise="Does `graded_rotation` pass? Each step adds one unit vector w to the basis.",
        edges=[
            ((X - X.mean(axis=0), y), no_rest),
            ((np.array([[1.0, 0, 0], [0, 1, 0], [1, 1, 1]]), np.arange(3)), no_turn),
        ],
    )
