"""The coordinates that a network works in, and the way back from them."""

import torch
from torch import Tensor, nn

from orthoclass._math.rows import Rows, dense, reciprocal
from orthoclass._math.span import OFF_SPAN, Basis, Span, row_span


class Frame(nn.Module):
    """The training span's r coordinates and the length off it; with no span, the input's own.

    Every layer moves a sample along the span or rescales it, so a sample that starts as x is
    always scale · x + shift, with the shift in the span.
    """

    def __init__(self, span: Span | Basis | None) -> None:
        super().__init__()
        self.span = span

    @classmethod
    def of(cls, X: Rows, device: torch.device, *, fine: bool) -> tuple["Frame", Tensor]:
        """Return the frame of the span of X, and X in that frame."""
        span, P = row_span(X, device, fine=fine)
        return cls(span), torch.nn.functional.pad(P, (0, 1))

    def encode(self, x: Rows, device: torch.device) -> Tensor:
        """Return the rows x in this frame."""
        if self.span is None:
            return dense(x, device)
        z = self.span.encode(x)
        least = 1e-10 * z.norm(dim=1, keepdim=True)  # `decode` divides by the length off the span
        return torch.cat([z[:, :-1], z[:, -1:].maximum(least)], dim=1)

    def decode(self, x: Rows, z0: Tensor, z: Tensor) -> Tensor:
        """Return in the input's coordinates what has become z, of rows x that started as z₀."""
        if self.span is None:
            return z
        scale = z[:, -1:] * reciprocal(z0[:, -1:])  # the part off the span has only been rescaled
        shift = self.vectors(z - scale * z0)
        return shift.addcmul(scale.to(shift), dense(x, shift.device).to(shift))

    def vectors(self, z: Tensor) -> Tensor:
        """Return rows that lie in the span in the input's coordinates."""
        return z if self.span is None else self.span.combine(z[:, :-1])


def without_noise(z0: Tensor, z: Tensor) -> Tensor:
    """Return z with exactly 0 off the span, in the rows that started in it up to rounding."""
    return torch.cat([z[:, :-1], z[:, -1:] * (z0[:, -1:] ** 2 > OFF_SPAN)], dim=1)
