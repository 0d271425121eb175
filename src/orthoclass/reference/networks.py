"""The six models of the Multi-ReduNet paper, with their d × d operators."""

from collections.abc import Iterator
from typing import Any

import torch
from sklearn.base import clone
from torch import Tensor


def sphere(Z: Tensor) -> Tensor:
    """Scale each row to unit length; a zero row stays zero."""
    return torch.nn.functional.normalize(Z, dim=1, eps=torch.finfo(Z.dtype).tiny)


def dense_operator(Z: Tensor, a: float) -> Tensor:
    """Return a (I + a ZᵀZ)⁻¹, by inverting a d × d matrix."""
    M = (a * Z.T) @ Z
    M.diagonal().add_(1)
    return torch.cholesky_inverse(torch.linalg.cholesky(M)).mul_(a)


def woodbury_operator(Z: Tensor, a: float) -> Tensor:
    """Return the same d × d matrix as a (I − a Zᵀ (I + a Z Zᵀ)⁻¹ Z), the paper's Lemma 1."""
    M = (a * Z) @ Z.T
    M.diagonal().add_(1)
    operator = Z.T @ (-(a**2) * torch.cholesky_solve(Z, torch.linalg.cholesky(M)))
    operator.diagonal().add_(a)
    return operator


def redunet(
    X: Tensor,
    y: Tensor,
    X_new: Tensor,
    *,
    n_layers: int = 5,
    eta: float = 0.05,
    eps2: float = 0.1,
    lam: float = 500.0,
    membership: Any = "paper",
    woodbury: bool = False,
) -> tuple[Tensor, Tensor]:
    """Run ReduNet (Algorithms 2 and 3); return the features of X and of X_new.

    ``woodbury`` makes it imp-ReduNet, and a random forest as ``membership`` makes either one its
    RF variant. ``membership="balanced"`` is ours, and drops the factor αⱼ from the softmax. New
    samples pass through each layer as it is built, so that one operator is held at a time.

    Examples
    --------
    >>> import torch
    >>> from orthoclass import ReduNet
    >>> from orthoclass.reference import redunet
    >>> X, y = torch.eye(4, 6).double() + 1, torch.tensor([0, 0, 1, 1])
    >>> X_new = torch.arange(12.0).double().reshape(2, 6)
    >>> Z, Z_new = redunet(X, y, X_new)
    >>> fast = ReduNet(eta=0.05, membership="paper").fit(X, y)
    >>> torch.allclose(Z, fast.training_features()), torch.allclose(Z_new, fast.transform(X_new))
    (True, True)
    """
    operator = woodbury_operator if woodbury else dense_operator
    m, d = X.shape
    alpha, alphas, gammas = _constants(y, d, eps2)
    z = sphere(torch.cat([X, X_new]))
    for _ in range(n_layers):
        Z = z[:m]
        Ez = z @ operator(Z, alpha)
        Cz = [z @ operator(Z[y == j], alpha_j) for j, alpha_j in enumerate(alphas)]
        pi = _membership(membership, lam, alphas, Cz, Z, y, z)
        compression = sum(gamma * pi[:, j, None] * Cz[j] for j, gamma in enumerate(gammas))
        z = sphere(z + eta * (Ez - compression))
    return z[:m], z[m:]


def multi_redunet(
    X: Tensor,
    y: Tensor,
    X_new: Tensor,
    *,
    n_layers: int = 5,
    eta: float = 0.05,
    eps2: float = 0.1,
    lam: float = 500.0,
    membership: Any = "paper",
    normalize: str = "each",
) -> tuple[Tensor, Tensor]:
    """Run Multi-ReduNet (Algorithms 4 and 5); return the features of X and of X_new.

    ``normalize="last"`` makes it Multi-ReduNet-LastNorm. As printed, training keeps only each
    layer's features, and evaluation builds the operators from them again.

    Examples
    --------
    >>> import torch
    >>> from orthoclass import MultiReduNet
    >>> from orthoclass.reference import multi_redunet
    >>> X, y = torch.eye(4, 6).double() + 1, torch.tensor([0, 0, 1, 1])
    >>> X_new = torch.arange(12.0).double().reshape(2, 6)
    >>> Z, Z_new = multi_redunet(X, y, X_new)
    >>> fast = MultiReduNet(eta=0.05, membership="paper").fit(X, y)
    >>> torch.allclose(Z, fast.training_features()), torch.allclose(Z_new, fast.transform(X_new))
    (True, True)
    """
    if normalize not in ("each", "last"):
        raise ValueError(f"normalize={normalize!r} is not valid. Use one of: 'each', 'last'.")
    alpha, alphas, gammas = _constants(y, X.shape[1], eps2)
    project = sphere if normalize == "each" else lambda Z: Z

    def operators(Z: Tensor) -> Iterator[tuple[int, Tensor, Tensor]]:
        for j, alpha_j in enumerate(alphas):
            yield j, woodbury_operator(Z[y == j], alpha), woodbury_operator(Z[y == j], alpha_j)

    features = [sphere(X)]
    for _ in range(n_layers):  # Algorithm 4
        Z = features[-1].clone()
        for j, E, C in operators(features[-1]):
            Zj = Z[y == j]
            Z[y == j] = Zj + eta * (Zj @ E - gammas[j] * (Zj @ C))
        features.append(project(Z))

    z = sphere(X_new)
    for Z in features[:-1]:  # Algorithm 5
        Cz, updates = [], []
        for j, E, C in operators(Z):
            Cz.append(z @ C)
            updates.append(z + eta * (z @ E - gammas[j] * Cz[j]))
        pi = _membership(membership, lam, alphas, Cz, Z, y, z)
        z = project(torch.einsum("nj,jnd->nd", pi, torch.stack(updates)))
    return sphere(features[-1]), sphere(z)


def _constants(y: Tensor, d: int, eps2: float) -> tuple[float, list[float], list[float]]:
    """Return α, every αⱼ and every γⱼ."""
    m, sizes = len(y), y.bincount().tolist()
    return d / (m * eps2), [d / (m_j * eps2) for m_j in sizes], [m_j / m for m_j in sizes]


def _membership(
    kind: Any, lam: float, alphas: list[float], Cz: list[Tensor], Z: Tensor, y: Tensor, z: Tensor
) -> Tensor:
    """Return π(z), by the softmax or by a classifier fitted to the layer's training features."""
    if not isinstance(kind, str):
        classifier = clone(kind).fit(Z.cpu().numpy(), y.cpu().numpy())
        return z.new_tensor(classifier.predict_proba(z.cpu().numpy()))
    if kind not in ("paper", "balanced"):
        raise ValueError(
            f"membership={kind!r} is not valid. Use 'paper', 'balanced' or a classifier."
        )
    lengths = torch.stack([C_z.norm(dim=1) for C_z in Cz], dim=1)
    return torch.softmax(-lam * (lengths if kind == "paper" else lengths / z.new_tensor(alphas)), 1)
