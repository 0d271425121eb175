"""The principal subspace of some rows, and the distance to it. All in float64."""

from dataclasses import dataclass

import scipy.linalg
import scipy.sparse as sp
import torch
from torch import Tensor

from orthoclass._math.rows import Rows, inner, lower_gram, sphere, squared_lengths


@dataclass
class Subspace:
    """The points origin + c U, for k orthonormal rows U."""

    origin: Tensor  # (1, d)
    U: Tensor

    @classmethod
    def of(cls, X: Rows, k: int, center: bool, device: torch.device) -> "Subspace":
        """Return the subspace of at most k dimensions nearest to X, from its smaller side."""
        m, d = X.shape
        weights = torch.full((1, m), center / m, dtype=torch.float64, device=device)
        origin = inner(weights, X.T, device)
        size = squared_lengths(X, device).sum()
        if sp.issparse(X):  # centre the products, since centred rows would be dense
            if m > d:
                G = inner(X.T, X.T, device)
                G -= m * origin.T @ origin
            else:
                G, shared = inner(X, X, device), inner(X, origin, device)
                G += origin @ origin.T - shared - shared.T
            noise = 1e-14 * size
        else:
            X = X - origin
            G, noise = lower_gram(X.T if m > d else X), 1e-28 * size
        values, vectors = _leading(G, k)
        V = vectors[:, values > noise + 1e-13 * G.trace()].T
        return cls(origin, V if m > d else sphere(inner(V, X.T, device)))

    def squared_distances(self, X: Rows) -> Tensor:
        """Return each row's squared distance from the subspace."""
        device = self.U.device
        if not sp.issparse(X):
            X = X - self.origin
            return squared_lengths(X, device) - squared_lengths(X @ self.U.T, device)
        whole = squared_lengths(X, device) - 2 * inner(X, self.origin, device)[:, 0]
        along = inner(X, self.U, device) - self.origin @ self.U.T
        return whole + self.origin.norm() ** 2 - squared_lengths(along, device)


def _leading(G: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """Return the k largest eigenvalues of G, given by its lower triangle, and their vectors."""
    first = max(0, len(G) - k)
    if G.is_cpu and len(G) > 1000 and k:  # torch would compute all the vectors
        values, vectors = scipy.linalg.eigh(G.numpy(), subset_by_index=[first, len(G) - 1])
        return torch.from_numpy(values), torch.from_numpy(vectors)
    values, vectors = torch.linalg.eigh(G)
    return values[first:], vectors[:, first:]
