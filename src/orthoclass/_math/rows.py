"""Products of rows. Sparse rows stay a SciPy array on the host; every result is a tensor."""

from typing import Any, TypeAlias

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from orthoclass._math.precision import widest

Rows: TypeAlias = Any  # a 2-D tensor, or a SciPy CSR array


def sphere(Z: Tensor) -> Tensor:
    """Scale each row to unit length; a zero row stays zero."""
    return Z * reciprocal(Z.norm(dim=-1, keepdim=True))


def reciprocal(length: Tensor) -> Tensor:
    """Return 1 / length, and 0 where the length is 0."""
    return length.where(length > 0, torch.inf).reciprocal()


def root(squares: Tensor) -> Tensor:
    """Return the square root; where rounding has left 0 or less, 0 with a gradient of 0."""
    if not squares.requires_grad:
        return squares.clamp(min=0).sqrt()
    flat = squares <= 0
    return squares.masked_fill(flat, 1).sqrt().masked_fill(flat, 0)


def unit_rows(X: Rows) -> Rows:
    """Return a float64 copy of X with rows of unit length, whatever their scale was."""
    if sp.issparse(X):
        X = X.astype(np.float64)
        _divide_rows(X, abs(X).max(axis=1).toarray())  # its squares could overflow or vanish
        _divide_rows(X, X.power(2).sum(axis=1) ** 0.5)
        return X
    unit = X.to(widest(X), copy=True)
    if X.dtype == unit.dtype:  # its squares could overflow or vanish
        largest = X.detach().norm(torch.inf, dim=1, keepdim=True)
        unit /= largest.where(largest > 0, 1)
    return (
        sphere(unit)
        if unit.requires_grad
        else unit.mul_(reciprocal(unit.norm(dim=1, keepdim=True)))
    )


def squared_lengths(X: Rows, device: torch.device) -> Tensor:
    """Return ‖x‖² for each row."""
    if sp.issparse(X):
        return torch.from_numpy(np.ravel(X.power(2).sum(axis=1))).to(device)
    return X.norm(dim=1) ** 2


def take(X: Rows, index: Tensor) -> Rows:
    """Return the rows with these numbers."""
    return X[index.cpu().numpy()] if sp.issparse(X) else X.index_select(0, index)


def dense(X: Rows, device: torch.device) -> Tensor:
    """Return X as a tensor."""
    return torch.from_numpy(X.toarray()).to(device) if sp.issparse(X) else X


def inner(A: Rows, B: Rows, device: torch.device) -> Tensor:
    """Return A Bᵀ."""
    if not (sp.issparse(A) or sp.issparse(B)):
        return _dense_inner(A, B)
    A, B = (M if sp.issparse(M) else M.cpu().numpy() for M in (A, B))
    product = A @ B.T
    return torch.from_numpy(product.toarray() if sp.issparse(product) else product).to(device)


def lower_gram(Z: Tensor) -> Tensor:
    """Return Z Zᴴ, right on and below the diagonal only: about half the work.

    That is the part that a Cholesky factorisation and ``eigh`` read.
    """
    m = Z.shape[-2]
    strip = max(64, m // 8)
    if Z.is_complex() or not Z.is_cpu:  # one product is quicker than the strips
        return Z @ Z.mH
    G = Z.new_zeros(*Z.shape[:-1], m)
    for i in range(0, m, strip):
        rows, before = slice(i, i + strip), slice(i + strip)
        G[..., rows, before] = _dense_inner(Z[..., rows, :], Z[..., before, :])
    return G


def _divide_rows(X: Rows, sizes: Any) -> None:
    """Divide each sparse row by its size, in place."""
    X.data /= np.repeat(np.ravel(sizes).clip(min=1e-308), np.diff(X.indptr))


def _dense_inner(A: Tensor, B: Tensor) -> Tensor:
    """Return A Bᵀ. Few long rows give too few entries to share among cores: they share the sums."""
    if A.ndim > 2 or A.shape[1] < 8192 or max(len(A), len(B)) > 256:
        return A @ B.mT
    d = A.shape[1] // 8 * 8
    As, Bs = (M[:, :d].unflatten(1, (8, -1)).transpose(0, 1) for M in (A, B))
    return (As @ Bs.mT).sum(dim=0).addmm_(A[:, d:], B[:, d:].T)
