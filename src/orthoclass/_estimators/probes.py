"""Whether a network that was built again on loading gives the output of the one that was saved.

It does exactly, unless the rounding has changed: another processor, number of threads or release
of torch. Stored layers would not help there, since new rows pass through the same unstable steps.
"""

import warnings
from collections.abc import Callable

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from orthoclass._estimators.arrays import row_blocks
from orthoclass._estimators.record import Record
from orthoclass._math.networks.layer import Layer
from orthoclass._math.networks.membership import membership
from orthoclass._math.networks.network import LayerStack
from orthoclass._math.rows import Rows, unit_rows

N_PROBES = 32
TOLERANCE = {torch.float32: 1e-3, torch.float64: 1e-6}  # for features of unit length


def chosen(m: int) -> Tensor:
    """Return the numbers of the training rows that become probes, evenly spaced."""
    return torch.arange(N_PROBES) * m // N_PROBES


@torch.no_grad()
def digests(rows: Rows, network: Callable[[Rows], Tensor], width: int) -> Tensor:
    """Return a number for each of the chosen rows, which changes about as much as its features.

    The rows are first distorted, from a little to a lot: rows unlike the training set go astray
    soonest. One row needs ``width`` numbers on its way through the network.
    """
    strengths, pattern = torch.arange(1, N_PROBES + 1)[:, None] / 4, _pattern(rows.shape[1])
    if sp.issparse(rows):
        rows = sp.csr_array(rows + rows.multiply(pattern.numpy()).multiply(strengths.numpy()))
    else:
        rows = rows + rows * pattern.to(rows) * strengths.to(rows)
    features = (network(rows[block]).flatten(1) for block in row_blocks(N_PROBES, width))
    return torch.cat([Z.cpu().double() @ _pattern(Z.shape[1]) for Z in features]).nan_to_num(0)


def by_softmax(stack: LayerStack, rows: Rows) -> Tensor:
    """Return the rows' features under the softmax, so that no membership of the user's is run."""
    x = unit_rows(rows)
    z = z0 = stack.enter(x)
    for layer in stack.layers:
        assert isinstance(layer, Layer)
        z = layer(z, membership(layer.residuals(z), layer.sharpness))
    return stack.leave(x, z0, z)


def check(record: Record, found: Tensor, dtype: torch.dtype, name: str) -> None:
    """Warn if these digests are not the saved network's."""
    moved = min(2, float((found - record.tensor("probes", N_PROBES)).abs().max()))
    if moved > TOLERANCE[dtype]:
        warnings.warn(
            f"This {name} cannot give the output that it gave when it was saved: features of unit "
            f"length have moved by about {moved:.1g}. Unless its membership is a function that is "
            "random or has changed, its layers magnify rounding errors, which depend on the "
            "processor, the number of threads and the release of torch. Load it where it was "
            "fitted; or fit it again, with any steps after it, on float64 data and with a smaller "
            "eta or fewer layers.",
            RuntimeWarning,
            stacklevel=2,
        )


def _pattern(d: int) -> Tensor:
    """Return sin k² for k = 1, …, d: like noise, but the same in every release."""
    return torch.from_numpy(np.sin(np.arange(1.0, d + 1) ** 2))
