"""ReduNet and Multi-ReduNet as scikit-learn transformers.

Their `fit` is in flat_network.py. Their `transform` is in network_base.py: it runs
`LayerStack.features`, whose layers are `JointLayer` or `ClasswiseLayer`.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import cast

from torch import Tensor

from orthoclass._estimators.arrays import layer_blocks
from orthoclass._estimators.checks import check_option
from orthoclass._estimators.flat_network import FlatNetwork
from orthoclass._math.networks import multi_redunet
from orthoclass._math.networks.redunet import JointLayer
from orthoclass._math.networks.training import Ascent
from orthoclass._math.resolvent import WOODBURY
from orthoclass._math.rows import Rows


class ReduNet(FlatNetwork):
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
        and returns the (n, K) weights. If m < d, z has the columns of ``output="span"``.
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
    _classwise = False

    def _safe_step(self, m: int, d: int) -> float:
        return 1.0

    def _entries(self, sizes: list[int], r: int) -> float:
        layer = sum(r * (m_j if m_j <= WOODBURY * r else r) for m_j in [*sizes, sum(sizes)])
        return self._settings.n_layers * layer + 3 * sum(sizes) * r + 3 * r * r

    def _train(self, Z: Rows, r: int) -> None:
        def build(Z: Tensor) -> JointLayer:
            if self._fits_classifiers:
                self._fit_classifier(Z)
            return JointLayer(Z[:, :r], self._rule)

        self._first, depths = cast(Tensor, Z), range(self._settings.n_layers)
        layers, self._last = Ascent(self._route, layer_blocks).train(self._first, build, depths)
        self._stack.layers.extend(layers)

    def _training_stages(self, start: int) -> Iterator[Tensor]:
        L = self._settings.n_layers
        depth, Z = (L - 1, self._last) if start >= L - 1 else (0, self._first)
        stages = Ascent(self._route, layer_blocks).stages(Z, self._layers, depth)
        return islice(stages, start - depth, None)

    def _route(self, depth: int, Z: Tensor) -> Tensor | None:
        classifiers = self._stack.classifiers
        return classifiers[depth](self._frame.vectors(Z)).to(Z) if classifiers else None


@dataclass(eq=False, repr=False)
class MultiReduNet(FlatNetwork):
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
    _classwise = True

    normalize: str = field(default="each", kw_only=True)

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

    def _train(self, Z: Rows, r: int) -> None:
        L, each = self._settings.n_layers, self._settings.normalize == "each"
        self._training = multi_redunet.Training(Z, r, self._rule, L, each)
        self._stack.layers.extend(self._training.layers)
        for features in islice(self._training.stages(0), L if self._fits_classifiers else 0):
            self._fit_classifier(features)

    def _training_stages(self, start: int) -> Iterator[Tensor]:
        return self._training.stages(start)
