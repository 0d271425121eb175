"""Products of rows. Sparse rows stay a SciPy array on the host; every result is a tensor."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
import scipy.sparse as sp
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from orthoclass._math.precision import may_look, widest

Rows: TypeAlias = Tensor | sp.csr_array  # a sample in each row
LARGE = 256  # from this size on, a product repays the copies that oneDNN needs
STRIP = 64  # fewer rows than this would not keep a product's kernel busy
CACHED = 2**20  # a piece of so many numbers is worked on while it is still in a processor's cache


def may_inspect(values: Tensor) -> bool:
    """Say whether the work may depend on these values.

    Reading them would make a GPU wait, and would hide a path from a gradient or a traced program.
    """
    return not values.requires_grad and may_look(values)


def in_pieces(function: Callable[[Tensor], Tensor], A: Tensor, result: Tensor) -> Tensor:
    """Fill the result with a function of each row of A, whose float64 copy is then never whole."""
    size = max(1, CACHED // max(1, A[:1].numel())) if A.is_cpu else len(A)
    for start in range(0, len(A), size):
        result[start : start + size] = function(A[start : start + size])
    return result


def product(A: Tensor, B: Tensor) -> Tensor:
    """Return A B, for two matrices or two batches of them.

    Large ones in float32 go to oneDNN, which torch ships, and which on AMD's processors is up to
    twice as fast as its default. ``torch.backends.mkldnn.enabled = False`` turns that off.
    """
    plain = all(M.dtype == torch.float32 and M.ndim == A.ndim and may_inspect(M) for M in (A, B))
    onednn = plain and torch.backends.mkldnn.is_available() and torch.backends.mkldnn.enabled
    if not onednn or min(*A.shape[-2:], B.shape[-1]) < LARGE:
        return A @ B
    small, large = sorted((A, B.mT), key=Tensor.numel)
    if not large.is_contiguous():  # it would have to be copied, as the small one is
        return A @ B
    if A.ndim > 2:
        return torch.stack([product(a, b) for a, b in zip(A, B, strict=True)])
    result = torch.nn.functional.linear(small.to_mkldnn(), large).to_dense()
    return result if small is A else result.T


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


def unit_rows(X: Rows, dtype: torch.dtype | None = None) -> Rows:
    """Return a float64 copy of X with rows of unit length, whatever their scale was.

    A caller who will round them to a shorter ``dtype`` may say so, and may get them in it.
    """
    if sp.issparse(X):
        X = X.astype(np.float64)
        _divide_rows(X, abs(X).max(axis=1).toarray())  # its squares could overflow or vanish
        _divide_rows(X, X.power(2).sum(axis=1) ** 0.5)
        return X
    if dtype is not None and dtype != widest(X) and may_inspect(X):
        return in_pieces(unit_rows, X, torch.empty_like(X, dtype=dtype))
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
    """Return the rows with these numbers, and a zero row for the number −1."""
    if isinstance(X, Tensor):
        return X[index].index_fill_(0, (index < 0).nonzero()[:, 0], 0)
    numbers = index.cpu().numpy()
    return sp.diags_array(numbers >= 0, dtype=X.dtype) @ X[numbers]


def dense(X: Rows, device: torch.device) -> Tensor:
    """Return X as a tensor."""
    return torch.from_numpy(X.toarray()).to(device) if sp.issparse(X) else X


def inner(A: Rows, B: Rows, device: torch.device) -> Tensor:
    """Return A Bᵀ. Two tensors are multiplied in the type of B."""
    if isinstance(A, Tensor) and isinstance(B, Tensor):
        if A.dtype == B.dtype or not (may_inspect(A) and may_inspect(B)):
            return product(A.to(B.dtype), B.T)
        return in_pieces(lambda piece: piece.to(B.dtype) @ B.T, A, B.new_empty(len(A), len(B)))
    left, right = (M if sp.issparse(M) else M.cpu().numpy() for M in (A, B))
    result = left @ right.T
    return torch.from_numpy(result.toarray() if sp.issparse(result) else result).to(device)


def lower_gram(Z: Tensor) -> Tensor:
    """Return Z Zᴴ, right on and below the diagonal only: about half the work.

    That is the part that a Cholesky factorisation and ``eigh`` read.
    """
    m = Z.shape[-2]
    strip = STRIP * (1 + m // 1024)  # about a sixteenth of a large matrix
    if Z.is_complex() or not Z.is_cpu or m <= strip:  # one product is quicker than the strips
        return Z @ Z.mH
    G, Z = Z.new_zeros(*Z.shape[:-1], m), Z.contiguous()
    for i in range(0, m, strip):
        rows, before = slice(i, i + strip), slice(i + strip)
        G[..., rows, before] = product(Z[..., rows, :], Z[..., before, :].mT)
    return G


def solve(L: Tensor, B: Tensor, transposed: bool = False) -> Tensor:
    """Return L⁻¹B, or L⁻ᵀB, for lower triangular L.

    BLAS takes a matrix by columns, so for B in rows the transposed system is twice as fast.
    """
    A = L if transposed else L.mT
    return torch.linalg.solve_triangular(A, B.mT, upper=not transposed, left=False).mT


def _divide_rows(X: sp.csr_array, sizes: ArrayLike) -> None:
    """Divide each sparse row by its size, in place."""
    X.data /= np.repeat(np.ravel(sizes).clip(min=1e-308), np.diff(X.indptr))
