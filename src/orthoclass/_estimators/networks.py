"""ReduNet and Multi-ReduNet as scikit-learn transformers."""

from collections.abc import Iterator
from functools import partial
from itertools import accumulate, islice
from typing import cast

import scipy.sparse as sp
import torch
from torch import Tensor

from orthoclass._estimators.checks import check_option
from orthoclass._estimators.devices import Device
from orthoclass._estimators.network_base import Network
from orthoclass._estimators.network_settings import MembershipOption
from orthoclass._math.networks.class_spans import DenseSpans
from orthoclass._math.networks.frame import Frame
from orthoclass._math.networks.multi_redunet import ClasswiseLayer, train_class, train_spectrum
from orthoclass._math.networks.redunet import JointLayer
from orthoclass._math.networks.sparse_spans import SparseSpans
from orthoclass._math.rows import Rows


class ReduNet(Network):
    """A network whose layers are steps of gradient ascent on the rate reduction.

    Each layer expands all samples and compresses each towards the classes that it seems to
    belong to. The result is the algorithm's own, up to rounding, but the work is done in the span
    of the training samples when there are fewer samples (m) than features (d).

    Parameters
    ----------
    n_layers : int, default=5
        The depth L.
    eta : float or "auto", default="auto"
        The step η. What matters is ηα, with α = d / (m ε²): ``"auto"`` makes it 1, and above 2
        the layers can diverge and `fit` warns. The Multi-ReduNet paper uses 0.05.
    eps2 : float, default=0.1
        The squared distortion ε².
    lam : float, default=500.0
        The sharpness λ of the membership's softmax.
    membership : {"balanced", "paper"}, classifier or function, default="balanced"
        ``"paper"`` is the softmax of −λ αⱼ ‖Sⱼz‖, whose αⱼ favours large classes, and
        ``"balanced"`` leaves that factor out. A scikit-learn classifier with ``predict_proba`` is
        cloned for each layer and fitted to its training features, as dense vectors in the input's
        coordinates; a random forest gives the paper's ReduNet-RF. A function ``f(z, residuals)``
        takes two tensors, the features in orthonormal coordinates and the (n, K) lengths ‖Sⱼz‖,
        and returns the (n, K) weights.
    output : {"input", "span"}, default="input"
        ``"input"`` gives d columns. ``"span"`` gives r + 1: coordinates on arbitrary axes of the
        training span, whose numerical rank is r, and the length off it. Inner products with
        training features are the same in both; those between two new samples are not.
    device : str, torch.device or None, default=None
        Where to work. None follows the input; ``"auto"`` is CUDA if there is one, else the CPU.

    Attributes
    ----------
    classes_ : ndarray of shape (K,)
        The sorted labels.
    eta_ : float
        The step that was used.
    alpha_ : float
        d / (m ε²).
    n_features_in_ : int
        d.

    References
    ----------
    Chan, Yu, You, Qi, Wright and Ma, "ReduNet: a white-box deep network from the principle of
    maximizing rate reduction", Journal of Machine Learning Research 23, 2022.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from orthoclass import ReduNet
    >>> X, y = load_digits(return_X_y=True)
    >>> net = ReduNet().fit(X[:1000], y[:1000])
    >>> net.transform(X[1000:]).shape
    (797, 64)
    >>> net.rates()["rate_reduction"].is_monotonic_increasing
    True
    """

    _too_large_a_step = "the layers can diverge"
    _takes_sparse_rows = False

    def __init__(
        self,
        n_layers: int = 5,
        *,
        eta: float | str = "auto",
        eps2: float = 0.1,
        lam: float = 500.0,
        membership: MembershipOption = "balanced",
        output: str = "input",
        device: Device = None,
    ) -> None:
        self.n_layers = n_layers
        self.eta = eta
        self.eps2 = eps2
        self.lam = lam
        self.membership = membership
        self.output = output
        self.device = device

    def _safe_step(self, m: int, d: int) -> float:
        return 1.0

    def _entries(self, sizes: list[int], r: int) -> float:
        layer = sum(r * (m_j if m_j <= 0.6 * r else r) for m_j in [*sizes, sum(sizes)])
        return self._settings.n_layers * layer + 3 * sum(sizes) * r + 3 * r * r

    def _train(self, Z: Rows, fit_classifiers: bool) -> Frame:
        self._first = Z
        for layer in range(self._settings.n_layers):
            if layer:
                Z = self._through(layer - 1, Z)
            self._layers.append(
                JointLayer(Z if self._frame.span is None else Z[:, :-1], self._rule)
            )
            if fit_classifiers:
                self._fit_classifier(Z)
        self._last = Z  # no layer needs the output, so it is computed only on request
        return self._frame

    def _training_stages(self, start: int) -> Iterator[Tensor]:
        L = self._settings.n_layers
        depth, Z = (L - 1, self._last) if start >= L - 1 else (0, self._first)
        for layer in range(depth, L):
            if layer >= start:
                yield Z.clone()
            Z = self._through(layer, Z)
        yield Z

    @torch.no_grad()
    def _through(self, layer: int, Z: Tensor) -> Tensor:
        """Take training features through one layer."""
        after = torch.empty_like(Z)
        for rows in self._row_blocks(len(Z), Z.device):
            pi = self._classified(layer, partial(self._frame.vectors, Z[rows]), like=Z)
            after[rows] = self._layers[layer](Z[rows], pi)
        return after


class MultiReduNet(Network):
    """ReduNet with its objective split by class: each class is trained on its own.

    Training routes samples by their labels. `transform` has no labels, and mixes the classes'
    updates by the membership, so `training_features` differs from `transform` of the same rows.

    Parameters
    ----------
    n_layers : int, default=5
        The depth L.
    eta : float or "auto", default="auto"
        The step η. What matters is ηα, with α = d / (m ε²): ``"auto"`` makes it 1, or 0.1 with
        more samples (m) than features (d). Above 2, `fit` warns. The paper uses 0.05.
    eps2 : float, default=0.1
        The squared distortion ε².
    lam : float, default=500.0
        The sharpness λ of the membership's softmax.
    membership : {"balanced", "paper"}, classifier or function, default="balanced"
        As in `ReduNet`.
    output : {"input", "span"}, default="input"
        As in `ReduNet`.
    device : str, torch.device or None, default=None
        As in `ReduNet`.
    normalize : {"each", "last"}, default="each"
        Scale the features to unit length after each layer, or only after the last. The second is
        Multi-ReduNet-LastNorm, whose training has a closed form and costs the same at any depth.

    Attributes
    ----------
    classes_ : ndarray of shape (K,)
        The sorted labels.
    eta_ : float
        The step that was used.
    alpha_ : float
        d / (m ε²).
    n_features_in_ : int
        d.

    References
    ----------
    Li and Chu, "Multi-ReduNet: interpretable class-wise decomposition of ReduNet".

    Examples
    --------
    >>> from orthoclass import MultiReduNet
    >>> from orthoclass.datasets import load_dataset
    >>> tumours = load_dataset("khan_srbct")
    >>> net = MultiReduNet(normalize="last", output="span").fit(tumours.X[:63], tumours.y[:63])
    >>> net.transform(tumours.X[63:]).shape
    (20, 64)
    """

    _too_large_a_step = "the layers overshoot, and magnify each class's weakest directions"
    _takes_sparse_rows = True

    def __init__(
        self,
        n_layers: int = 5,
        *,
        eta: float | str = "auto",
        eps2: float = 0.1,
        lam: float = 500.0,
        membership: MembershipOption = "balanced",
        output: str = "input",
        device: Device = None,
        normalize: str = "each",
    ) -> None:
        self.n_layers = n_layers
        self.eta = eta
        self.eps2 = eps2
        self.lam = lam
        self.membership = membership
        self.output = output
        self.device = device
        self.normalize = normalize

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_option("normalize", self.normalize, ("each", "last"))

    def _safe_step(self, m: int, d: int) -> float:
        return 0.1 if m > d else 1.0

    def _entries(self, sizes: list[int], r: int) -> float:
        ranks = [min(m_j, r) for m_j in sizes]
        square = sum(r_j**2 for r_j in ranks)
        layer = 2 * (square if self._settings.normalize == "each" else sum(ranks))
        return self._settings.n_layers * layer + 8 * square + 4 * sum(sizes) * min(sum(ranks), r)

    def _train(self, Z: Rows, fit_classifiers: bool) -> Frame | SparseSpans:
        rule, L, each = self._rule, self._settings.n_layers, self._settings.normalize == "each"
        self._spans: DenseSpans | SparseSpans
        if sp.issparse(Z):
            self._spans, self._first = SparseSpans.of(Z, rule, turn=not each)
        else:
            off = int(self._frame.span is not None)
            Z = Z[:, : Z.shape[1] - off]
            self._spans, self._first = DenseSpans.of(Z, rule, off, turn=not each)
        train = train_class if each else train_spectrum
        trained = [
            train(Y, rule.alpha, rule.alphas_of(batch), rule.step, L)
            for Y, batch in zip(self._first, rule.batches, strict=True)
        ]
        for classes in zip(*trained, strict=True):
            self._layers.append(ClasswiseLayer(self._spans, list(classes), rule, each))
        if fit_classifiers:
            for features in islice(self._training_stages(0), L):
                self._fit_classifier(features)
        return self._spans if isinstance(self._spans, SparseSpans) else self._frame

    def _training_stages(self, start: int) -> Iterator[Tensor]:
        layers = cast(list[ClasswiseLayer], self._layers)
        stages = accumulate(layers, lambda rows, layer: layer.replay(rows), initial=self._first)
        rows = torch.cat([batch.rows.flatten() for batch in self._rule.batches])
        places = rows.argsort()[-len(self._labels) :]  # the padding, numbered −1, comes first
        for batches in islice(stages, start, None):
            vectors = (self._spans.vectors(b, Y).flatten(0, 1) for b, Y in enumerate(batches))
            yield torch.cat(list(vectors))[places]
