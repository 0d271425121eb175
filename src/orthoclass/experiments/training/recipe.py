"""All that decides a training run, apart from its data."""

from dataclasses import dataclass, field
from typing import Any

from torch import Tensor, nn

from orthoclass._estimators.checks import check_count, check_number, check_option
from orthoclass.experiments.training.perceptron import Perceptron
from orthoclass.experiments.training.resnet import HEADS, ResNet9
from orthoclass.losses import CIDERLoss, MCR2Loss, OPLLoss


def _setting(default: Any, meaning: str) -> Any:
    return field(default=default, metadata={"help": meaning})


@dataclass(frozen=True)
class Recipe:
    """The notebook ``train`` explains the recipe. The defaults are those of its short run."""

    loss: str = _setting("opl", "Or cider, mcr2, or none for the cross-entropy alone.")
    form: str = _setting("authors", "The loss as in its authors' code, or as in the paper.")
    lam: float = _setting(1.0, "The weight of that loss.")
    momentum: float | None = _setting(None, "Of CIDER's prototypes; by default, the form's.")
    width: int = _setting(8, "The channels of the first convolution; the full network has 64.")
    n_features: int = _setting(64, "The size d of the embedding.")
    head: str = _setting("auto", "Or linear, relu, mlp or mlp_relu; auto follows the loss.")
    hidden: int = _setting(0, "The units in the hidden layer of an mlp head; 0 for 8 × width.")
    epochs: int = _setting(2, "Of the whole network.")
    head_epochs: int = _setting(0, "Further epochs of the head alone, with no augmentation.")
    batch_size: int = _setting(128, "The images in a step.")
    learning_rate: float = _setting(0.01, "AdamW's, at its peak.")
    muon_rate: float = _setting(0.0, "Muon's, for the convolutions; 0 leaves them to AdamW.")
    weight_decay: float = _setting(0.05, "AdamW's.")
    shift: float = _setting(0.125, "The largest random shift, as a share of the image's side.")
    flip: bool = _setting(True, "Mirror each image in every other epoch; not for digits or text.")
    precision: str = _setting("auto", "Or float32, bfloat16 or float16; auto follows the hardware.")
    seed: int = _setting(0, "Of the first weights, the batches and the shifts.")

    def __post_init__(self) -> None:
        check_option("loss", self.loss, ("opl", "cider", "mcr2", "none"))
        check_option("form", self.form, ("authors", "paper"))
        check_option("head", self.head, ("auto", *HEADS))
        check_option("flip", self.flip, (True, False))
        check_option("precision", self.precision, ("auto", "float32", "bfloat16", "float16"))
        counts = {"width": 1, "n_features": 1, "epochs": 1, "batch_size": 2}
        for name, least in (counts | {"hidden": 0, "head_epochs": 0, "seed": 0}).items():
            check_count(name, getattr(self, name), least=least)
        for name in ("lam", "learning_rate", "muon_rate", "weight_decay", "shift"):
            check_number(name, getattr(self, name), zero=name not in ("lam", "learning_rate"))
        self.penalty(2)  # which checks the momentum
        if self.shift > 0.5:
            raise ValueError(
                f"shift={self.shift!r} is not valid. Give a share of the image's side, up to 0.5."
            )

    @property
    def cross_entropy(self) -> bool:
        """Whether the cross-entropy shapes the embedding. If not, the classifier only looks on."""
        return self.loss in ("opl", "none") or (self.loss, self.form) == ("cider", "paper")

    def network(self, channels: int, k: int) -> ResNet9:
        """Return an untrained network for images of k classes."""
        return ResNet9(channels, k, self.width, self.n_features, self._head, self._hidden)

    def perceptron(self, X: Tensor, k: int) -> Perceptron:
        """Return an untrained head for the features X."""
        return Perceptron(X, k, self._hidden, self.n_features, relu="relu" in self._head)

    @property
    def _hidden(self) -> int:
        return self.hidden or 8 * self.width

    @property
    def _head(self) -> str:
        usual = "relu" if self.loss in ("opl", "none") else "mlp"
        return usual if self.head == "auto" else self.head

    def penalty(self, k: int) -> nn.Module:
        """Return the loss on the embedding, for k classes."""
        if self.loss == "none":
            return _NoPenalty()
        if self.loss == "mcr2":
            return MCR2Loss(eps2=0.5)
        if self.loss == "opl":
            gamma, dispersion = (1.0, "abs_mean") if self.form == "paper" else (0.5, "mean_abs")
            return OPLLoss(gamma, dispersion=dispersion)
        if self.form == "paper":
            temperature, weight, momentum, update = 1.0, 1.0, 0.5, "batch"
        else:
            temperature, update = 0.1, "sample"
            weight, momentum = (2 / 0.7, 0.95) if k <= 10 else (1 / 0.7, 0.5)
        momentum = momentum if self.momentum is None else self.momentum
        return CIDERLoss(
            k, self.n_features,
            temperature=temperature, weight=weight, momentum=momentum, update=update,
        )  # fmt: skip


class _NoPenalty(nn.Module):
    def forward(self, features: Tensor, labels: Tensor) -> Tensor:
        return features.new_zeros(())
