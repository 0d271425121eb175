"""The ``state_dict`` of a module from an earlier release, which must still load."""

from typing import Any

import torch
from torch import Tensor, view_as_complex, view_as_real

from orthoclass._math.classifier.network import ClassifierNetwork
from orthoclass._math.module import Fitted
from orthoclass._math.networks.convolution import ClassResolvents, ConvLayer
from orthoclass._math.networks.multi_redunet import ClasswiseLayer
from orthoclass._math.networks.network import LayerStack
from orthoclass._math.precision import widest
from orthoclass._math.span import Basis


def migrate(stack: LayerStack, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    """Bring an earlier state and the module into one form. This is a pre-hook of loading.

    A layer whose αⱼ differ has other classes, and is left for torch to refuse.
    """
    for at, layer in list(stack.named_modules(prefix=prefix[:-1], remove_duplicate=False)):
        alphas = state.get(f"{at}.alphas")
        if alphas is None or not isinstance(layer, ClasswiseLayer | ConvLayer):
            continue
        if alphas.shape != layer.alphas.shape or not alphas.allclose(layer.alphas.to(alphas)):
            continue
        for b, part in enumerate(list(layer.classes)):
            Q = state.get(f"{at}.classes.{b}.Q")
            if isinstance(part, ClassResolvents) and Q is not None and len(Q) == len(part.M):
                layer.classes.add_module(str(b), ClassAxes(part, Q.shape[2]))
            if isinstance(layer, ClasswiseLayer):
                _restate_spans(layer, b, state, at)
                if (B := state.get(f"{at}.spans.{b}.B")) is not None:
                    _adopt_frame(stack, state.get(f"{prefix}frame.span.Q"), B.shape[1])
                    _adopt_spans(layer, b, state, at)


def require_guard(
    module: ClassifierNetwork, state: dict[str, Tensor], prefix: str, *_: Any
) -> None:
    """Refuse a classifier's state with no guard: it also lacks the tuning, which may differ."""
    if (
        module.guard is not None
        and f"{prefix}means" in state
        and f"{prefix}guard.mean" not in state
    ):
        raise ValueError(
            "This state_dict has no guard, and this module has one. If you had set module.guard to "
            "None, do so again. If it predates the guard, take the module from the estimator that "
            "was saved with it: one that is fitted again may be tuned otherwise, and a state_dict "
            "does not hold the tuning. Lacking that file, set module.guard = None, load, and "
            "check the outputs."
        )


def _restate_spans(layer: ClasswiseLayer, b: int, state: dict[str, Tensor], at: str) -> None:
    """Turn a batch's (k, s, r) bases Q into the B and U of `ClassSpans`."""
    if (Q := state.pop(f"{at}.spans.batches.{b}.Q", None)) is not None:
        Q = Q.to(widest(Q))
        Q = 1.5 * Q - 0.5 * Q @ Q.mT @ Q  # orthonormal beyond float32, as short residuals need
        state[f"{at}.spans.{b}.B"] = Q.flatten(0, 1)
        if layer.spans[b].U is not None:
            state[f"{at}.spans.{b}.U"] = torch.eye(Q.shape[1]).repeat(len(Q), 1, 1)


def _adopt_frame(stack: LayerStack, Q: Tensor | None, columns: int) -> None:
    """Make room for the frame Q in which the state's layers work, or drop the module's own."""
    own = getattr(stack.frame.span, "Q", None)
    if Q is None and columns == stack.n_features and not stack.outputs_span:
        stack.frame.span = None
    elif Q is not None and (own is None or own.shape != Q.shape):
        stack.frame.span = Basis(Q=Q.to(stack.sharpness.device, copy=True))


def _adopt_spans(layer: ClasswiseLayer, b: int, state: dict[str, Tensor], at: str) -> None:
    """Give a batch's bases and operators the state's shapes. An optimiser may hold them."""
    spans, B = layer.spans[b], state[f"{at}.spans.{b}.B"]
    if spans.frame_axes and not torch.equal(spans.B, B.to(spans.B)):
        spans.B, spans.frame_axes = spans.B.to(widest(spans.B)), False
    spans.s = len(B) // spans.k
    for path, part in (("spans", spans), ("classes", layer.classes[b])):
        for name, own in part.state_dict(keep_vars=True).items():
            if (shape := state.get(f"{at}.{path}.{b}.{name}", own).shape) != own.shape:
                own.data, own.grad = own.new_empty(shape), None


class ClassAxes(Fitted):
    """Stands in for `ClassResolvents`, with Sⱼ = I − Qⱼᴴ diag(1 − compression) Qⱼ.

    Training can take an eigenvalue above 1, for which I − MⱼᴴMⱼ has no Mⱼ. So this form is kept.
    Here p is a pair: the coordinates Qⱼvᴴ, and what the resolvent removes of them.
    """

    Q: Tensor  # (F, k, r, C, 2)
    compression: Tensor  # (F, k, r)
    expansion: Tensor  # class-wise only: the eigenvalues at the scale α

    def __init__(self, factors: ClassResolvents, r: int) -> None:
        """Make room for r axes, in the parameters of the factors: an optimiser may hold those."""
        F, k, _, C, _ = factors.M.shape
        super().__init__(Q=factors.M.new_zeros(F, k, r, C, 2))
        for name, tensor in (("compression", factors.M), ("expansion", factors.B)):
            if tensor is not None:
                tensor.data, tensor.grad = tensor.new_ones(F, k, r), None
                self.hold(**{name: tensor})
                setattr(self, name, tensor)  # which makes it a parameter, if it was one

    def project(self, v: Tensor) -> Tensor:
        """Return p."""
        p = (view_as_complex(self.Q).flatten(1, 2) @ v.mH).unflatten(1, self.Q.shape[1:3])
        return torch.stack([p, p * (1 - self.compression[..., None])])

    def squared_lengths(self, z: Tensor, p: Tensor) -> Tensor:
        """Return ‖Sⱼz‖², of shape (k, n)."""
        power, kept = view_as_real(p[0]).square().sum(dim=-1), self.compression[..., None] ** 2
        if self.Q.shape[2] == self.Q.shape[3]:  # a whole basis, so nothing need be subtracted
            return (power * kept).sum(dim=(0, 2))
        return z.square().sum(dim=1) - (power * (1 - kept)).sum(dim=(0, 2))

    def resolve(self, v: Tensor, p: Tensor, pi: Tensor) -> Tensor:
        """Return Σⱼ πⱼ v Sⱼ, for (k, n) weights pi."""
        removed = (p[1] * pi[:, None]).flatten(1, 2).mH @ view_as_complex(self.Q).flatten(1, 2)
        return v * pi.sum(dim=0)[:, None] - removed

    def expanded(self, p: Tensor) -> Tensor:
        """Return what takes the place of p for the resolvents at the scale α."""
        return torch.stack([p[0], p[0] * (1 - self.expansion[..., None])])
