"""One round of class rectification, for ICR and DCR alike, inside the span of the class means.

Z is (k, n): a column holds a sample's k coordinates in that span, so that a step works on long,
contiguous rows. The means and all else of size k × k are float64, whatever Z is. No step reads a
value back from the device.

A round builds an orthonormal frame w₀, w₁, … as Gram–Schmidt does, one vector for each class.
Step i turns the plane of wᵢ and a unit vector u in the span of w₀, …, wᵢ₋₁. In the frame's
coordinates Y it therefore touches rows 0 to i only, and it is the first to touch row i.
"""

from math import pi
from typing import NamedTuple

import torch
from torch import Tensor

from orthoclass._math.geometry import TIE, pair_cosines, rejection, resolution, unit
from orthoclass._math.rectification.rotation import Turn, displacement, in_cone


class Round(NamedTuple):
    """The planes and angles of a round. Row i belongs to step i, and there is no step 0."""

    frame: Tensor  # (k, k) wᵢ, or zero if the class's mean brought no new direction
    pivots: Tensor  # (k, k) u, as coefficients of w₀, …, wᵢ₋₁
    angles: Tensor  # (k,) α, the angle from u to the class's mean


def fit_round(Z: Tensor, sizes: Tensor, turn: Turn, robust: bool = False) -> Round:
    """Turn each class's mean away from those before it, changing Z in place.

    The columns of Z are sorted by class, and class j has ``sizes[j]`` of them.
    """
    M = class_means(Z, sizes)
    G = M @ M.T
    frame, pivots, angles = torch.zeros_like(M), torch.zeros_like(M), torch.zeros_like(M[0])
    Y = torch.empty_like(Z)

    first, second = first_pair(M)
    frame[0] = unit(M[first][0])
    Y[0] = Z.T @ frame[0].to(Z)
    done = torch.zeros_like(sizes).index_fill_(0, first, 1)
    for i in range(1, len(M)):
        t = second if i == 1 else next_class(G, done)
        done.index_fill_(0, t, 1)
        c, w, alpha = find_plane(unit(M[t][0]), frame[:i], resolution(Z.dtype))
        Y[i] = Z.T @ w.to(Z)
        if robust:
            alpha = angle_in_cone(Y, c, alpha, sizes, t)
        change = step(Y, c.to(Z), alpha.to(Z), turn)
        move_means(M, G, torch.stack([c @ frame[:i], w]), segment_means(change, sizes).T)
        frame[i], pivots[i, :i], angles[i] = w, c, alpha
    add_change(Z, Y, frame.to(Z))
    return Round(frame, pivots, angles)


def apply_round(Z: Tensor, fitted: Round, turn: Turn, backwards: bool = False) -> None:
    """Take new samples Z through a fitted round, in place."""
    frame, pivots, angles = fitted.frame.to(Z), fitted.pivots.to(Z), fitted.angles.to(Z)
    Y = frame @ Z
    steps = range(1, len(Y))
    for i in reversed(steps) if backwards else steps:
        step(Y, pivots[i, :i], angles[i], turn)
    add_change(Z, Y, frame)


def step(Y: Tensor, c: Tensor, alpha: Tensor, turn: Turn) -> Tensor:
    """Turn Y in the plane of u = Σⱼ cⱼwⱼ and wᵢ, in place, and return the change (2, n) there."""
    i = len(c)
    a = c @ Y[:i]  # onnxruntime gets Y[:i].T @ c wrong
    b = Y[i].clone()  # the gradient needs it as it is now
    change = displacement(a, b, alpha, turn)
    Y[:i].addr_(c, change[0])
    Y[i] += change[1]
    return change


def add_change(Z: Tensor, Y: Tensor, frame: Tensor) -> None:
    """Give Z the coordinates Y in the frame: Z ← Z + Fᵀ(Y − FZ). This uses Y up."""
    Z.addmm_(frame.T, Y.addmm_(frame, Z, alpha=-1))


def find_plane(v: Tensor, frame: Tensor, resolution: float) -> tuple[Tensor, Tensor, Tensor]:
    """Write the unit mean v as cos α · u + sin α · w, with u = c @ frame and w off the frame.

    Return c, w and α. For the first pair u is the first mean, so α may be obtuse; later it is the
    direction of v's projection. Where u or w does not exist α is π/2, which turns nothing.
    """
    along = frame @ v
    c = torch.ones_like(along) if len(frame) == 1 else unit(along, TIE)
    w = unit(rejection(v, frame), resolution)
    return c, w, torch.where(w.any(), torch.atan2(w @ v, c @ along), pi / 2)


def angle_in_cone(Y: Tensor, c: Tensor, alpha: Tensor, sizes: Tensor, t: Tensor) -> Tensor:
    """Return robust DCR's α: that of the mean of class t's samples in the cone, if it has any."""
    points = torch.stack([c.to(Y) @ Y[: len(c)], Y[len(c)]])
    inside = in_cone(points[0], points[1], alpha.to(Y))
    a, b = segment_means(points * inside, sizes)[:, t][:, 0]
    return torch.where(b > 0, torch.atan2(b, a), alpha)


def first_pair(M: Tensor) -> tuple[Tensor, Tensor]:
    """Return the two classes whose means are nearest to orthogonal, the earlier one first."""
    cosines = pair_cosines(M)
    pair = earliest_least((cosines + torch.full_like(cosines, torch.inf).tril()).flatten())
    return pair // len(M), pair % len(M)


def next_class(G: Tensor, done: Tensor) -> Tensor:
    """Return the waiting class with the least sum of squared cosines to the classes done."""
    squares = G.diagonal().clamp(min=torch.finfo(G.dtype).tiny)
    scores = G.square() @ (done / squares) / squares
    return earliest_least(scores.masked_fill(done > 0, torch.inf))


def earliest_least(scores: Tensor) -> Tensor:
    """Return the first index that ties for least, in shape (1,): using it then needs no host."""
    return (scores <= scores.min() + TIE).int().argmax(dim=0, keepdim=True)


def move_means(M: Tensor, G: Tensor, plane: Tensor, change: Tensor) -> None:
    """Move the means M by ``change`` (k, 2) in ``plane`` (2, k), and keep G = MMᵀ, at cost k²."""
    before = M @ plane.T
    M.addmm_(change, plane)
    G.addmm_(torch.hstack([change, before]), torch.hstack([before + change, change]).T)


def class_means(Z: Tensor, sizes: Tensor, weights: Tensor | float = 1.0) -> Tensor:
    """Return each class's mean of the weighted columns of Z, as the rows of a (k, k) matrix."""
    return torch.stack([segment_means(row * weights, sizes) for row in Z], dim=1)


def segment_means(values: Tensor, sizes: Tensor) -> Tensor:
    """Return the float64 means of consecutive runs of these sizes, along the last axis."""
    totals = values.cumsum(dim=-1, dtype=torch.float64)[..., sizes.cumsum(dim=0) - 1]
    return totals.diff(dim=-1, prepend=torch.zeros_like(totals[..., :1])) / sizes
