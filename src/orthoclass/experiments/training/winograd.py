"""A 3 × 3 convolution with a quarter of the multiplications, for CPUs that train in float32.

This is Winograd's F(4 × 4, 3 × 3) (A. Lavin and S. Gray, "Fast algorithms for convolutional neural
networks", CVPR 2016). A 4 × 4 tile of the output is Aᵀ[(G w Gᵀ) ⊙ (Bᵀ x B)]A, for the 6 × 6 tile x
of the input under it: 36 products in place of 144. The sum over the input's channels makes those
36 matrix products. Torch's own convolution does not use this on a CPU.
"""

from collections.abc import Iterator
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

# The transforms for the points 0, ±1, ±2 and infinity.
AT = Tensor([[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]])
G = Tensor([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
BT = Tensor(
    [
        [4, 0, -5, 0, 1, 0],
        [0, -4, -4, 1, 1, 0],
        [0, 4, -4, -1, 1, 0],
        [0, -2, -1, 2, 1, 0],
        [0, 2, -1, -2, 1, 0],
        [0, 4, 0, -5, 0, 1],
    ]
)
LEAST_CHANNELS = 64  # with fewer, transforming the tiles costs what the products save


class Convolution(nn.Conv2d):
    """A 3 × 3 convolution that keeps the image's size, by Winograd's method where that pays."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 3, padding=1, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        plain_cpu = x.is_cpu and x.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
        whole_tiles = x.shape[2] % 4 == x.shape[3] % 4 == 0
        if plain_cpu and whole_tiles and self.in_channels >= LEAST_CHANNELS:
            return _Winograd.apply(x.permute(0, 2, 3, 1), self.weight).permute(0, 3, 1, 2)
        return super().forward(x)


class _Winograd(torch.autograd.Function):
    """Images are (n, height, width, channels), and w is (outputs, inputs, 3, 3)."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, w: Tensor) -> Tensor:
        ctx.save_for_backward(x, w)
        U, y = _filters(w), x.new_empty(*x.shape[:3], len(w))
        for x_block, y_block in _blocks(x, y):
            _write(_input_tiles(x_block) @ U, y_block)
        return y

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor, Tensor]:
        """dx is dy convolved with the reversed filters. And ⟨dy, y⟩ = ⟨dx, x⟩ gives dw."""
        x, w = ctx.saved_tensors
        U = _filters(w.flip(2, 3).transpose(0, 1))
        dx, dU = x.new_empty(x.shape), torch.zeros_like(U)
        for x_block, dy_block, dx_block in _blocks(x, dy, dx):
            V = _input_tiles(dy_block)
            _write(V @ U, dx_block)
            M = _both_sides(AT.T, _tiles(x_block, 4))
            dU.baddbmm_(V.mT, M.view(36, -1, x.shape[3]))
        dw = _both_sides(G.T, dU).flip(0).view(3, 3, *w.shape[:2])
        return dx, dw.permute(2, 3, 0, 1)


def _blocks(x: Tensor, *others: Tensor) -> Iterator[tuple[Tensor, ...]]:
    """Split the batch, so that a block's tiles take no more of the cache than the filters do."""
    _, height, width, channels = x.shape
    images = (channels * 16 // (height * width)) | 1  # strides of 2ⁿ would collide in the cache
    return zip(*(batch.split(images) for batch in (x, *others)), strict=True)


def _filters(w: Tensor) -> Tensor:
    """Return G w Gᵀ, of shape (36, inputs, outputs)."""
    return _both_sides(G, w.permute(2, 3, 1, 0)).view(36, w.shape[1], len(w))


def _input_tiles(x: Tensor) -> Tensor:
    """Return Bᵀ x B for every tile, of shape (36, tiles, channels)."""
    tiles = _tiles(F.pad(x, (0, 0, 1, 1, 1, 1)), 6)
    return _both_sides(BT, tiles).view(36, -1, x.shape[3])


def _write(M: Tensor, y: Tensor) -> None:
    """Put Aᵀ M A in each tile of y."""
    tiles = _tiles(y, 4)
    tiles.copy_(_both_sides(AT, M).view(tiles.shape))


def _tiles(x: Tensor, side: int) -> Tensor:
    """View the tiles that start at every fourth pixel: (side, side, n, down, across, channels)."""
    return x.unfold(1, side, 4).unfold(2, side, 4).permute(4, 5, 0, 1, 2, 3)


def _both_sides(T: Tensor, X: Tensor) -> Tensor:
    """Return T X Tᵀ as (entries, squares), for squares X whose entries come first."""
    p, q = T.shape
    left = (T @ X.reshape(q, -1)).view(p, q, -1)
    return torch.bmm(T.expand(p, p, q), left).view(p * p, -1)
