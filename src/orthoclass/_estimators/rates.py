"""The coding rate and its reduction, for any array type."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

import scipy.sparse as sp
import torch
from torch import Tensor

from orthoclass._estimators.arrays import (
    Samples,
    check_samples,
    encode_labels,
    read_rows,
    scalar_like,
)
from orthoclass._estimators.checks import check_number
from orthoclass._estimators.devices import working_device
from orthoclass._math import rate
from orthoclass._math.precision import has_values


def coding_rate(Z: Samples, eps2: float = 0.1) -> Any:
    r"""Return the coding rate of the rows of Z, in nats.

    .. math:: R(Z) = \tfrac12 \log\det\bigl(I + \tfrac{d}{m\varepsilon^2} Z^\top Z\bigr)

    Parameters
    ----------
    Z : array-like, sparse matrix or tensor of shape (m, d)
        The features. Rows are taken as given, and are not scaled to unit length.
    eps2 : float, default=0.1
        The squared distortion ε².

    Returns
    -------
    float or tensor
        For a tensor, a differentiable scalar on its device.

    Examples
    --------
    >>> from orthoclass import coding_rate
    >>> round(coding_rate([[1, 0], [0, 1]], eps2=1.0), 4)  # log 2
    0.6931
    """
    check_number("eps2", eps2)
    rows, d = _rows(Z)
    with _within_precision():
        return scalar_like(rate.coding_rate(rows, eps2, d), Z)


def rate_reduction(Z: Samples, y: Any, eps2: float = 0.1) -> Any:
    r"""Return the rate of all rows of Z less the mean rate of their classes, in nats.

    .. math:: \Delta R = R(Z) - \sum_j \tfrac{m_j}{m} R(Z^j)

    Parameters
    ----------
    Z : array-like, sparse matrix or tensor of shape (m, d)
        The features. Rows are taken as given, and are not scaled to unit length.
    y : array-like or tensor of shape (m,)
        The class of each row. A single class gives zero.
    eps2 : float, default=0.1
        The squared distortion ε².

    Returns
    -------
    float or tensor
        For a tensor, a differentiable scalar on its device.

    Examples
    --------
    >>> from orthoclass import rate_reduction
    >>> round(rate_reduction([[1, 0], [0, 1]], ["a", "b"], eps2=1.0), 4)  # log 2 − ½ log 3
    0.1438
    """
    check_number("eps2", eps2)
    rows, d = _rows(Z)
    labels = encode_labels(y, len(rows))[1].to(rows.device)
    with _within_precision():
        reduction = rate.coding_rate(rows, eps2, d) - rate.class_rate(rows, labels, eps2, d)
    return scalar_like(reduction, Z)


@contextmanager
def _within_precision() -> Iterator[None]:
    try:
        yield
    except torch.linalg.LinAlgError:
        raise ValueError(
            "The rows of Z are so long, for this eps2, that rounding hides the distortion. Scale "
            "them to unit length, or raise eps2."
        ) from None


def _rows(Z: Samples) -> tuple[Tensor, int]:
    """Return dense rows with Z's inner products, still attached to Z's graph, and Z's width."""
    checked, device = check_samples(Z, sparse=True, graph=True), working_device(None, Z)
    traced = isinstance(Z, Tensor) and not has_values(Z)
    rows = checked if traced else read_rows(checked, device, torch.float64)  # which refuses NaN
    if sp.issparse(rows):
        rows = _same_products(rows).to(device)
    elif isinstance(Z, Tensor):
        rows = (Z if Z.layout == torch.strided else Z.to_dense()).to(device).double()
    return cast(Tensor, rows), checked.shape[1]


def _same_products(rows: sp.csr_array) -> Tensor:
    if rows.shape[0] >= rows.shape[1]:
        return torch.from_numpy(rows.toarray())
    values, vectors = torch.linalg.eigh(torch.from_numpy((rows @ rows.T).toarray()))
    return vectors * values.clamp(min=0).sqrt()
