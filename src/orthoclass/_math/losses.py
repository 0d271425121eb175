"""The terms of the losses. Rows Z have unit length; an ignored row is zero, and labelled IGNORED.

Shapes do not depend on values, so nothing here waits for a device unless it says so.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from orthoclass._math.determinants import half_logdets, log_pivots
from orthoclass._math.geometry import unit
from orthoclass._math.precision import has_values

IGNORED = -100  # as in torch's cross-entropy
ABSENT = -1e30  # a logit that counts for nothing; a row of −inf would have a NaN gradient


def pair_sums(Z: Tensor, labels: Tensor, rows: slice, absolute: bool) -> tuple[Tensor, ...]:
    """Return OPL's two sums, and their numbers of terms, over the pairs that start in ``rows``.

    The first adds 1 − cos within classes, and the second cos or |cos| between them.
    """
    cos, kept = Z[..., rows, :] @ Z.mT, (labels != IGNORED).to(Z.dtype)
    same = (labels[rows, None] == labels).to(Z.dtype)
    within, between = same * kept, 1 - same  # an ignored row's cosines are 0
    i = torch.arange(labels.shape[0], device=Z.device)[rows]
    within[i - rows.start, i] = within.new_zeros(())  # a sample is no pair with itself
    terms = (1 - cos) * within, (cos.abs() if absolute else cos) * between
    return *(term.sum(dim=(-2, -1)) for term in terms), within.sum(), between @ kept @ kept[rows]


def cider_terms(Z: Tensor, labels: Tensor, V: Tensor, tau: float) -> tuple[Tensor, Tensor]:
    """Return CIDER's terms C and D. A zero row of V (k, d) takes no part."""
    known = V.any(dim=1).to(Z.dtype)
    absent = known.log().clamp(min=ABSENT)

    n = F.nll_loss(-known.expand(Z.shape[0], -1), labels, reduction="sum")  # rows of known classes
    logits = Z @ V.detach().T / tau + absent
    C = F.cross_entropy(logits, labels, known, reduction="sum") / n.clamp(min=1)

    k, itself = known.sum(), torch.full_like(known, ABSENT).diag()
    log_sums = (V @ V.T / tau + (absent + itself)).logsumexp(dim=1)
    shares = known / k.where(k > 1, torch.inf)
    return C, (log_sums - (k - 1).clamp(min=1).log()) @ shares


def follow_means(V: Tensor, Z: Tensor, labels: Tensor, momentum: float) -> Tensor:
    """Move each prototype once, towards the mean of its class's rows."""
    member = (labels == torch.arange(len(V), device=V.device)[:, None]).to(Z.dtype)
    sizes = member.sum(dim=1, keepdim=True)
    means = member @ Z / sizes.clamp(min=1)
    return torch.where(sizes > 0, unit(momentum * V + (1 - momentum) * means), V)


def follow_samples(V: Tensor, Z: Tensor, labels: Tensor, momentum: float) -> Tensor:
    """Move each prototype towards each of its class's rows in turn. Waits for the device.

    Classes do not interact, so step t takes the t-th row of every class at once. A graph cannot
    know which those are, and takes a step for each row.
    """
    if not has_values(labels):
        for z, j in zip(Z.split(1), labels.split(1), strict=True):
            V = follow_means(V, z, j, momentum)
        return V
    ordered, order = (part[(labels == IGNORED).sum() :] for part in labels.sort(stable=True))
    turn = torch.arange(len(order), device=Z.device) - torch.searchsorted(ordered, ordered)
    for rows in order[turn.argsort()].split(turn.bincount(minlength=1).tolist()):
        j = labels[rows]
        V = V.index_put((j,), unit(momentum * V[j] + (1 - momentum) * Z[rows]))
    return V


def rates(Z: Tensor, eps2: float, m: int | Tensor) -> Tensor:
    """Return the coding rate of each matrix in Z (…, n, d), of whose rows m count."""
    return half_logdets(Z, Z.shape[-1] / (m * eps2))


def soft_class_rate(Z: Tensor, Pi: Tensor, eps2: float) -> Tensor:
    """Return Rᶜ(Z) under a membership Pi (n, K): class j has the rows zᵢ √(Πᵢⱼ / mⱼ)."""
    Pi = Pi.T + 1e-18  # so that the root has a slope at 0, and an empty class a size
    shares = (Pi / Pi.sum(dim=1, keepdim=True)).sqrt()
    R_j = rates(shares[:, :, None] * Z[..., None, :, :], eps2, 1)
    return (Pi.mean(dim=1) * R_j).sum(dim=-1)


def class_rate_at_once(Z: Tensor, labels: Tensor, eps2: float, m: Tensor) -> Tensor:
    """Return Rᶜ(Z) from one n × n factorisation.

    With the products between classes set to zero, the Cholesky factor never mixes classes, in
    whatever order the rows come. So the pivots of a class's rows give that class's determinant.
    """
    Z, same = Z.double(), labels[:, None] == labels
    m_j = same.sum(dim=1).to(Z.dtype)
    return (m_j / m * log_pivots(Z.shape[-1] / (m_j * eps2) * same * (Z @ Z.mT))).sum(dim=-1)


def class_rate_in_turn(Z: Tensor, labels: Tensor, eps2: float, m: Tensor) -> Tensor:
    """Return Rᶜ(Z) class by class, in memory linear in the rows. Waits for the device once."""
    ordered, order = labels.sort()
    sizes = ordered.unique_consecutive(return_counts=True)[1].tolist()
    classes = zip(Z.index_select(-2, order).split(sizes, dim=-2), sizes, strict=True)
    return torch.stack([m_j * rates(Zj, eps2, m_j) for Zj, m_j in classes]).sum(dim=0) / m
