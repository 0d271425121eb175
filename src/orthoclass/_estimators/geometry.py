"""The graded rotation and the two measures of class geometry, for any array type."""

from functools import partial

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from orthoclass._estimators.arrays import (
    Labels,
    Output,
    Samples,
    Scalar,
    check_samples,
    encode_labels,
    like,
    read_rows,
    require_two_classes,
    scalar_like,
    working_dtype,
)
from orthoclass._estimators.checks import check_option, require_memory
from orthoclass._estimators.devices import own_precision, working_device
from orthoclass._estimators.means import ClassMeans, by_blocks, read_means, require_directions
from orthoclass._math import geometry
from orthoclass._math.rectification import rotation
from orthoclass._math.rows import dense, unit_rows


@own_precision()
def graded_rotation(
    X: Samples, u: ArrayLike | Tensor, v: ArrayLike | Tensor, inverse: bool = False
) -> Output:
    """Turn each row of X in the plane of u and v, so that v becomes orthogonal to u.

    Put u at polar angle 0 and v at α. The polar angles (0, α, π, π + α, 2π) go to
    (0, π/2, π, 3π/2, 2π), and those between them follow linearly. The map is continuous, keeps
    every length, and leaves alone whatever is orthogonal to the plane.

    Parameters
    ----------
    X : array-like, sparse matrix or tensor of shape (n, d)
        The points. A tensor keeps its graph; u and v count as constants.
    u : array-like or tensor of shape (d,)
        The direction that stays. Its length does not matter.
    v : array-like or tensor of shape (d,)
        The direction that moves. It must not be parallel or opposite to u.
    inverse : bool, default=False
        Undo the rotation that the same u and v define.

    Returns
    -------
    ndarray or tensor of shape (n, d)
        The turned points.

    References
    ----------
    S. Dev, T. Li, J. M. Phillips and V. Srikumar, "OSCaR: Orthogonal subspace correction and
    rectification of biases in word embeddings", EMNLP 2021.

    Examples
    --------
    >>> from orthoclass import graded_rotation
    >>> turned = graded_rotation([[2, 0], [3, 4]], u=[1, 0], v=[3, 4])
    >>> abs(turned).round(6).tolist()
    [[2.0, 0.0], [0.0, 5.0]]
    """
    check_option("inverse", inverse, (False, True))
    checked, device = check_samples(X, sparse=True, graph=True), working_device(None, X)
    d, dtype = checked.shape[1], working_dtype(checked)
    (u, u_noise), (v, v_noise) = _direction("u", u, d, device), _direction("v", v, d, device)
    w = geometry.unit(geometry.rejection(v, u[None]), max(u_noise, v_noise))
    if not w.any():
        raise ValueError(
            "u and v are parallel or opposite, so they span no plane to turn in. "
            "Give two directions that are not on one line."
        )
    plane, alpha = torch.stack([u, w]).to(dtype), torch.atan2(w @ v, u @ v)
    turn = partial(rotation.graded_rotation, plane=plane, alpha=alpha, inverse=inverse)
    return like(by_blocks(lambda rows: turn(dense(rows, device)), checked, X, d), X)


@own_precision()
def orthogonality(X: Samples, y: Labels) -> Scalar:
    """Return the mean absolute cosine over all pairs of class means: 0 if they are orthogonal.

    Parameters
    ----------
    X : array-like, sparse matrix or tensor of shape (n, d)
        The features. Rows are averaged as given.
    y : array-like or tensor of shape (n,)
        The class of each row. There must be at least two, and none may have a zero mean.

    Returns
    -------
    float or tensor
        A number from 0 to 1. For a tensor, a scalar on its device, without gradients.

    Examples
    --------
    >>> from orthoclass import orthogonality
    >>> round(orthogonality([[1, 0], [3, 4]], ["a", "b"]), 6)
    0.6
    """
    return scalar_like(geometry.orthogonality(_class_means(X, y, pairs=True).means), X)


@own_precision()
def compactness(X: Samples, y: Labels) -> Scalar:
    """Return the mean cosine between a sample and its class's mean: 1 if each class is a ray.

    The cosines are averaged within each class and then over the classes, so every class counts
    the same. A zero row has cosine 0.

    Parameters
    ----------
    X : array-like, sparse matrix or tensor of shape (n, d)
        The features. Rows are averaged as given.
    y : array-like or tensor of shape (n,)
        The class of each row. No class may have a zero mean.

    Returns
    -------
    float or tensor
        A number of at most 1. For a tensor, a scalar on its device, without gradients.

    Examples
    --------
    >>> from orthoclass import compactness
    >>> round(compactness([[4, 3], [4, -3], [0, 1]], ["a", "a", "b"]), 6)  # (0.8 + 1) / 2
    0.9
    """
    found = _class_means(X, y, pairs=False)
    return scalar_like(geometry.compactness(found.means, found.unit_means), X)


def _class_means(X: Samples, y: Labels, *, pairs: bool) -> ClassMeans:
    checked, device = check_samples(X, sparse=True), working_device(None, X)
    classes, labels = encode_labels(y, checked.shape[0])
    if pairs:
        require_two_classes(classes)
        job = f"Comparing all pairs of {len(classes):,} classes"
        require_memory(2 * 8 * len(classes) ** 2, device, job, "Check that y holds class labels.")
    found = read_means(checked, labels, len(classes), device)
    require_directions(found, classes)
    return found


def _direction(
    name: str, vector: ArrayLike | Tensor, d: int, device: torch.device
) -> tuple[Tensor, float]:
    """Return the unit vector in float64, and the resolution of the numbers it came from."""
    values = vector if isinstance(vector, Tensor) else np.asarray(vector)
    if values.shape != (d,):
        raise ValueError(
            f"{name} has shape {tuple(values.shape)}, but X has {d} columns. "
            f"Give a vector of shape ({d},)."
        )
    row = check_samples(values[None])
    if not (abs(row) < np.inf).all() or not row.any():
        raise ValueError(f"{name} is zero or not finite. Give a vector that has a direction.")
    direction = unit_rows(read_rows(row, device, torch.float64))[0]
    return direction, geometry.resolution(working_dtype(row))
