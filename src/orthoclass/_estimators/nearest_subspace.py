"""The nearest-subspace classifier."""

from typing import Self

import numpy as np
import scipy.sparse as sp
import torch
from numpy.typing import NDArray
from sklearn.utils import Tags

from orthoclass._estimators import arrays
from orthoclass._estimators.arrays import Labels, Output, Samples
from orthoclass._estimators.base import Classifier, Estimator
from orthoclass._estimators.checks import check_count, check_option
from orthoclass._estimators.devices import on_device, own_precision
from orthoclass._estimators.record import Record
from orthoclass._math.subspace import Subspaces


class NearestSubspace(Classifier, Estimator):
    """Give each sample the class whose principal subspace is nearest.

    Parameters
    ----------
    n_components : int, default=10
        The dimension of each subspace. A class gets fewer if its samples span fewer, and never
        all d, which would put every sample in it.
    center : bool, default=True
        Whether each subspace passes through its class's mean, or through the origin. The text of
        the Multi-ReduNet paper has the defaults; its released code has 5 components, uncentred.

    Attributes
    ----------
    classes_ : ndarray of shape (K,)
        The sorted labels.
    n_features_in_ : int
        d.

    Examples
    --------
    >>> from orthoclass import NearestSubspace
    >>> X, y = [[1, 0], [2, 0], [0, 1], [0, 2]], ["flat", "flat", "upright", "upright"]
    >>> NearestSubspace(1, center=False).fit(X, y).predict([[-5, 1]]).tolist()
    ['flat']
    """

    def __init__(self, n_components: int = 10, *, center: bool = True) -> None:
        self.n_components = n_components
        self.center = center

    def fit(self, X: Samples, y: Labels) -> Self:
        """Find each class's subspace, from X of shape (m, d) and its m labels."""
        check_count("n_components", self.n_components, least=0)
        check_option("center", self.center, (True, False))
        with self._fitting(X, y) as (checked, _, labels, device):
            k = min(self.n_components, checked.shape[1] - 1)
            if k == 0 and not self.center:
                raise ValueError(
                    f"With n_components={self.n_components} and {checked.shape[1]} feature(s), "
                    "every class's subspace is the origin alone. Use center=True."
                )
            rows = arrays.read_rows(checked, device, torch.float64)
            self._subspaces = Subspaces.of(rows, labels, k, bool(self.center), device)
        return self

    def decision_function(self, X: Samples) -> Output:
        """Return minus the squared distance to each subspace, of shape (n, K).

        With two classes it is the second column less the first, as scikit-learn has it.
        """
        D = self._distances(X)
        scores = D[:, 0] - D[:, 1] if D.shape[1] == 2 else -D
        return arrays.like(scores.to(arrays.working_dtype(arrays.check_samples(X, sparse=True))), X)

    @torch.no_grad()
    def predict(self, X: Samples) -> NDArray[np.generic]:
        """Return the class of the nearest subspace, for each row of X."""
        nearest = self._distances(X).argmin(dim=1).cpu().numpy()
        return np.asarray(self.classes_[nearest])

    @own_precision()
    def _distances(self, X: Samples) -> torch.Tensor:
        checked, device = self._new_samples(X)
        subspaces, (n, d) = on_device(self._subspaces, device), checked.shape
        width = 4 * (len(subspaces.owners) + len(self.classes_)) + (
            0 if sp.issparse(checked) else d
        )
        blocks = arrays.row_blocks(n, width, device)
        found = (subspaces(arrays.read_rows(checked, device, torch.float64, i)) for i in blocks)
        distances = arrays.gathered(found, n, X)
        if not distances.max().isfinite():
            raise ValueError(
                "The squared distances overflow. Divide X and the training rows by one large "
                "number, or leave out the rows with huge values."
            )
        return distances

    def _write(self, record: Record) -> None:
        record.put_classes(self.classes_)
        record.put(
            origins=self._subspaces.origins,
            components=self._subspaces.components,
            ranks=self._subspaces.owners.bincount(minlength=len(self.classes_)),
        )

    def _read(self, record: Record) -> None:
        self.classes_ = record.classes()
        k, d = len(self.classes_), self.n_features_in_
        ranks = record.array("ranks", k, kinds="i").tolist()
        self._subspaces = Subspaces(
            origins=record.tensor("origins", k, d).clone(),
            components=record.tensor("components", sum(ranks), d).clone(),
            owners=torch.from_numpy(np.repeat(np.arange(k), ranks)),
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # round blobs in a plane are not lines
        return tags
