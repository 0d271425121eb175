"""ResNet-9, with a chosen width and size of embedding."""

from collections.abc import Mapping
from typing import Self

from torch import Tensor, nn

from orthoclass.experiments.training.winograd import Convolution

# Each head is a linear map, after a hidden layer if "mlp", and before a ReLU if "relu".
HEADS = ("linear", "relu", "mlp", "mlp_relu")


class ResNet9(nn.Module):
    """Eight convolutions in four stages, a head that gives the embedding, and a classifier.

    The stages have 1, 2, 4 and 8 times ``width`` channels; the usual network has a width of 64.
    Images are (n, height, width, channels), from 0 to 255, and at least 8 × 8.
    """

    def __init__(
        self, channels: int, n_classes: int, width: int, n_features: int, head: str, hidden: int
    ) -> None:
        super().__init__()
        w = width
        self.body = nn.Sequential(
            _convolution(channels, w),
            _convolution(w, 2 * w, pool=True),
            _Residual(2 * w),
            _convolution(2 * w, 4 * w, pool=True),
            _convolution(4 * w, 8 * w, pool=True),
            _Residual(8 * w),
        )
        layers: list[nn.Module] = [nn.Linear(hidden if "mlp" in head else 8 * w, n_features)]
        if "mlp" in head:
            layers[:0] = nn.Linear(8 * w, hidden), nn.BatchNorm1d(hidden), nn.ReLU()
        if "relu" in head:
            layers += nn.BatchNorm1d(n_features), nn.ReLU()
        self.head = nn.Sequential(*layers) if len(layers) > 1 else layers[0]
        self.classifier = nn.Linear(n_features, n_classes)

    @classmethod
    def from_state(cls, state: Mapping[str, Tensor]) -> Self:
        """Return the trained network of a ``state_dict``, whose shapes tell its size and head."""
        width, channels = state["body.0.0.weight"].shape[:2]
        k, n_features = state["classifier.weight"].shape
        last_layers = {"": "linear", "1.": "relu", "3.": "mlp", "4.": "mlp_relu"}
        *_, head = (name for at, name in last_layers.items() if f"head.{at}weight" in state)
        hidden = len(state["head.0.weight"]) if "mlp" in head else 0
        network = cls(channels, k, width, n_features, head, hidden)
        network.load_state_dict(state)
        return network.eval()

    def pooled(self, images: Tensor) -> Tensor:
        """Return what the head is given: the largest value of each of the last channels."""
        pixels = images.permute(0, 3, 1, 2).float()  # channels stay last in memory
        return self.body((pixels - 128) / 64).amax(dim=(2, 3))

    def forward(self, images: Tensor) -> Tensor:
        """Return the embedding, which is not scaled to unit length."""
        return self.head(self.pooled(images))


class _Residual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(*(_convolution(channels, channels) for _ in range(2)))

    def forward(self, x: Tensor) -> Tensor:
        return x + self.branch(x)


def _convolution(inputs: int, outputs: int, pool: bool = False) -> nn.Module:
    """Pooling comes first, which leaves a quarter of the values to normalise."""
    return nn.Sequential(
        Convolution(inputs, outputs),
        nn.MaxPool2d(2) if pool else nn.Identity(),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )
