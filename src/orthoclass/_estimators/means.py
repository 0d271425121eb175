"""Class means of the user's rows, read in blocks. Sparse rows stay sparse."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
import torch
from numpy.typing import NDArray
from torch import Tensor

from orthoclass._estimators.arrays import (
    Checked,
    Samples,
    gathered,
    read_rows,
    row_blocks,
    working_dtype,
)
from orthoclass._estimators.checks import require_memory
from orthoclass._estimators.devices import working_device
from orthoclass._math.geometry import resolution
from orthoclass._math.rows import Rows, dense, reciprocal, squared_lengths, unit_rows


@dataclass
class ClassMeans:
    """What one pass over labelled rows gives. All but the sizes are float64."""

    means: Tensor  # (k, d) of x
    unit_means: Tensor  # (k, d) of x / ‖x‖, to which a zero row adds nothing
    sizes: Tensor  # (k,)
    lengths: Tensor  # (n,) ‖x‖
    noise: Tensor  # (k,) a mean, or a difference of means, this short is only rounding


def read_means(
    X: Checked, labels: Tensor, k: int, device: torch.device, *, normalize: bool = False
) -> ClassMeans:
    """Average the rows (or, if ``normalize``, the unit rows) of k classes, labelled on the CPU."""
    n, d = X.shape
    require_memory(
        3 * 8 * k * d,
        device,
        f"Averaging {k:,} classes in {d:,} dimensions",
        "Check that the labels are classes, or use fewer features.",
    )
    sums, unit_sums = torch.zeros(2, k, d, dtype=torch.float64, device=device)
    lengths = sums.new_empty(n)
    for rows, block in read_blocks(X, device, torch.float64):
        block = unit_rows(block) if normalize else block
        lengths[rows] = squared_lengths(block, device).sqrt()
        _add_rows(sums, labels[rows], block, None)
        _add_rows(unit_sums, labels[rows], block, reciprocal(lengths[rows]))
    if sums.any() and not 1e-150 < lengths.max() < 1e150:
        raise ValueError(
            "The values of X are too large or too small to be squared. Multiply X by one number "
            "that brings them nearer to 1, or leave out the rows with huge values."
        )
    sizes = labels.bincount(minlength=k).to(device)
    typical = sums.new_zeros(k).index_add_(0, labels.to(device), lengths) / sizes
    noise = resolution(working_dtype(X)) * typical
    return ClassMeans(sums / sizes[:, None], unit_sums / sizes[:, None], sizes, lengths, noise)


def read_blocks(
    X: Checked, device: torch.device, dtype: torch.dtype | None = None, result_width: int = 0
) -> Iterator[tuple[slice, Rows]]:
    """Yield X's rows in blocks, which on a CPU are small enough to stay in its cache."""
    n, d = X.shape
    width = X.nnz // n + 1 if sp.issparse(X) else d * (64 if device.type == "cpu" else 1)
    for rows in row_blocks(n, max(width, result_width), device):
        yield rows, read_rows(X, device, dtype, rows)


def by_blocks(function: Callable[[Rows], Tensor], rows: Checked, X: Samples, width: int) -> Tensor:
    """Return ``width`` numbers for each of the checked rows of the user's X, on its device."""
    blocks = read_blocks(rows, working_device(None, X), result_width=width)
    return gathered((function(block) for _, block in blocks), rows.shape[0], X)


def require_directions(found: ClassMeans, classes: NDArray[np.generic]) -> None:
    """Refuse a class whose mean is zero."""
    zero = (found.means.norm(dim=1) <= found.noise).cpu().numpy()
    if zero.any():
        raise ValueError(
            f"The mean of class {listed(classes[zero])} is zero, so it has no direction and makes "
            "no angle with other vectors. Leave that class out, or use features (uncentred ones, "
            "say) in which its samples do not cancel."
        )


def require_distinct(found: ClassMeans, classes: NDArray[np.generic]) -> None:
    """Refuse two classes with the same mean."""
    M = found.means
    # The usual shortcut through inner products would lose half the digits of a small distance.
    distances = torch.cdist(M, M, compute_mode="donot_use_mm_for_euclid_dist")
    pairs = (distances <= torch.maximum(found.noise, found.noise[:, None])).triu(1).nonzero()
    if len(pairs):
        first, second = classes[pairs[0].tolist()].tolist()
        raise ValueError(
            f"Classes {first!r} and {second!r} have the same mean, so there is no plane in which "
            "to turn them apart. Merge them, or use features that tell them apart."
        )


def listed(classes: NDArray[np.generic], most: int = 10) -> str:
    """Name classes in a message."""
    names = ", ".join(map(repr, classes[:most].tolist()))
    return names if len(classes) <= most else f"{names} and {len(classes) - most} more"


def _add_rows(sums: Tensor, labels: Tensor, block: Rows, weights: Tensor | None) -> None:
    if sp.issparse(block):
        n = len(labels)
        values = np.ones(n) if weights is None else weights.cpu().numpy()
        membership = sp.csr_array((values, (labels.numpy(), np.arange(n))), shape=(len(sums), n))
        sums += dense(membership @ block, sums.device)
    else:
        weighted = block if weights is None else block * weights[:, None]
        sums.index_add_(0, labels.to(sums.device), weighted)
