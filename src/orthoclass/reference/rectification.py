"""The class-rectification paper's Algorithms 2 to 5, on all d coordinates.

`icr` and `dcr` take the training rows first, one for each label. Any further rows of X are new
data: they turn with the rest, and count in no mean. The results are not aligned to the axes.
"""

from collections.abc import Callable
from functools import partial
from math import pi

import torch
from torch import Tensor

TIE = 1e-12  # cosines or angles this close count as equal


def graded_rotation(v1: Tensor, v2: Tensor, x: Tensor) -> Tensor:
    """Algorithm 5, for rows x (n, 2) and unit vectors v1 and v2, with v2 anticlockwise of v1.

    Examples
    --------
    >>> import torch
    >>> from orthoclass.reference import graded_rotation
    >>> v1, v2 = torch.tensor([[1, 0], [0.6, 0.8]], dtype=torch.float64)
    >>> graded_rotation(v1, v2, torch.stack([v1, 5 * v2])).abs().round(decimals=6).tolist()
    [[1.0, 0.0], [0.0, 5.0]]
    """
    v2_prime = normalized(v2 - (v1 @ v2) * v1)
    theta_prime = torch.atan2(v2_prime @ v2, v1 @ v2)  # arccos would lose digits near 0 and π
    theta = pi / 2 - theta_prime
    d2 = x @ v2_prime
    phi1 = torch.atan2(d2.abs(), x @ v1)
    above = torch.where(phi1 <= theta_prime, phi1 / theta_prime, (pi - phi1) / (pi - theta_prime))
    below = torch.where(
        phi1 >= pi - theta_prime, (pi - phi1) / theta_prime, phi1 / (pi - theta_prime)
    )
    return rotated(x, theta * torch.where(d2 > 0, above, below))


def cone_rotation(v1: Tensor, v2: Tensor, x: Tensor) -> Tensor:
    """Algorithm 4, with the arguments of `graded_rotation`: only the cone around v2 turns."""
    theta = pi / 2 - angle(v1, v2)
    return rotated(x, theta * cone(v1, v2, x))


def cone(v1: Tensor, v2: Tensor, x: Tensor) -> Tensor:
    """Lines 3 and 4 of Algorithm 4: which rows of x lie within the angle φ of v2."""
    theta_prime = angle(v1, v2)
    phi = theta_prime / 2 if theta_prime <= pi / 2 else pi / 4
    return angle(x, v2) <= phi + TIE


def binary_cr(X: Tensor, u: Tensor, v: Tensor, rotation: Callable[..., Tensor]) -> None:
    """Algorithm 2: turn the rows of X, in place, in the plane of the unit vectors u and v."""
    plane = torch.stack([u, normalized(v - (u @ v) * u)])
    x = X @ plane.T
    change = rotation(plane @ u, plane @ v, x) - x
    X.addr_(change[:, 0], plane[0]).addr_(change[:, 1], plane[1])


def rectify(
    X: Tensor,
    labels: Tensor,
    n_iter: int,
    rotation_for: Callable[[Tensor], Callable[..., Tensor]],
    max_steps: int | None = None,
) -> Tensor:
    """Algorithm 3. ``rotation_for`` gives the plane's map, from the rows of the moving class."""
    X, k, steps = X.clone(), int(labels.max()) + 1, 0
    no_plane = 1e-11 if X.dtype == torch.float64 else 1e-5
    v = normalized_means(X, labels, k)
    for _ in range(n_iter):
        pairs = torch.triu_indices(k, k, 1, device=X.device)
        r, s = pairs[:, argmin((v @ v.T).abs()[pairs[0], pairs[1]])].tolist()
        done, S = [r], v[[r]]  # the rows of S are an orthonormal basis
        while len(done) < k:
            if steps == max_steps:
                return X
            scores = (v @ v[done].T).square().sum(dim=1)
            scores[done] = torch.inf
            t = s if len(done) == 1 else argmin(scores)
            v_bar = (S @ v[t]) @ S
            u = v[r] if len(done) == 1 else v_bar
            if (v[t] - v_bar).norm() > no_plane:
                new = normalized(v[t] - v_bar)
                S = torch.vstack([S, normalized(new - (S @ new) @ S)])
                if u.norm() > TIE:
                    binary_cr(X, normalized(u), v[t], rotation_for((labels == t).nonzero()[:, 0]))
                    v = normalized_means(X, labels, k)
            done.append(t)
            steps += 1
    return X


def icr(X: Tensor, labels: Tensor, n_iter: int = 5, max_steps: int | None = None) -> Tensor:
    """Return X after ICR: n_iter · (k − 1) steps of equal cost, or the first ``max_steps``.

    Examples
    --------
    >>> import torch
    >>> from orthoclass.reference import icr
    >>> X = torch.tensor([[5, 0], [3, 4], [6, 8]]).double()  # the last row is new
    >>> icr(X, torch.tensor([0, 1])).abs().round(decimals=6).tolist()
    [[5.0, 0.0], [0.0, 5.0], [0.0, 10.0]]
    """
    return rectify(X, labels, n_iter, lambda rows: graded_rotation, max_steps)


def dcr(X: Tensor, labels: Tensor, robust: bool = False, max_steps: int | None = None) -> Tensor:
    """Return X after DCR: k − 1 steps, or the first ``max_steps``.

    Examples
    --------
    >>> import torch
    >>> from orthoclass.reference import dcr
    >>> X = torch.tensor([[5, 0], [3, 4], [6, 8]]).double()  # the last row is new
    >>> dcr(X, torch.tensor([0, 1])).abs().round(decimals=6).tolist()
    [[5.0, 0.0], [0.0, 5.0], [0.0, 10.0]]
    """

    def rotation_for(rows: Tensor) -> Callable[..., Tensor]:
        return partial(robust_cone_rotation, rows=rows) if robust else cone_rotation

    return rectify(X, labels, 1, rotation_for, max_steps)


def robust_cone_rotation(v1: Tensor, v2: Tensor, x: Tensor, rows: Tensor) -> Tensor:
    """Algorithm 4, with v2 taken again from those of its class's ``rows`` that lie in the cone."""
    total = x[rows][cone(v1, v2, x[rows])].sum(dim=0)
    return cone_rotation(v1, normalized(total) if total[1] > 0 else v2, x)


def normalized_means(X: Tensor, labels: Tensor, k: int) -> Tensor:
    """Return the unit-length mean of each class."""
    return normalized(X.new_zeros(k, X.shape[1]).index_add_(0, labels, X[: len(labels)]))


def normalized(v: Tensor) -> Tensor:
    """Scale vectors to unit length."""
    return v / v.norm(dim=-1, keepdim=True)


def angle(x: Tensor, v: Tensor) -> Tensor:
    """Return the angle, from 0 to π, between x (or each of its rows) and v in the plane."""
    return torch.atan2((x[..., 0] * v[1] - x[..., 1] * v[0]).abs(), x @ v)


def rotated(x: Tensor, theta: Tensor) -> Tensor:
    """Turn each row of x (n, 2) anticlockwise by its own angle."""
    cos, sin = theta.cos(), theta.sin()
    return torch.stack([cos * x[:, 0] - sin * x[:, 1], sin * x[:, 0] + cos * x[:, 1]], dim=1)


def argmin(scores: Tensor) -> int:
    """Return the first index whose score ties with the least."""
    return int((scores <= scores.min() + TIE).nonzero()[0])
