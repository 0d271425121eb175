"""What ICR and DCR share: `fit`, `transform`, `remove`, the module and the record."""

import copy
import warnings
from abc import abstractmethod
from collections.abc import Callable, Hashable, Iterable
from typing import ClassVar, Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from sklearn.base import OneToOneFeatureMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn

from orthoclass._estimators import arrays
from orthoclass._estimators.arrays import Checked, Labels, Output, Samples
from orthoclass._estimators.base import Estimator, Transformer
from orthoclass._estimators.checks import check_option
from orthoclass._estimators.devices import on_device, own_precision
from orthoclass._estimators.means import listed
from orthoclass._estimators.record import Record
from orthoclass._estimators.rectifier_fit import Outcome, Schedule, rectify
from orthoclass._math import geometry
from orthoclass._math.module import released
from orthoclass._math.rectification.fitted_map import Rectification
from orthoclass._math.rectification.lift import nearly_dependent
from orthoclass._math.rectification.removal import eraser
from orthoclass._math.rectification.rotation import Turn
from orthoclass._math.rows import dense

# The means are far from orthogonal if |cos| is above these, on average or for the worst pair.
FAR_ON_AVERAGE, FAR_AT_WORST = 0.01, 0.2


class Rectifier(OneToOneFeatureMixin, Transformer, Estimator):
    """Rounds of turns in the span of the means. A method says how far a point turns."""

    align: bool
    lift: str | bool
    device: str | torch.device | None
    _turn: ClassVar[Turn]

    @abstractmethod
    def _schedule(self) -> Schedule:
        """Check the method's own parameters, and return them."""

    @abstractmethod
    def _advice(self) -> str:
        """Say why independent means ended far from orthogonal, and what to do."""

    def fit(self, X: Samples, y: Labels) -> Self:
        """Find the rotations that make the class means orthogonal.

        Parameters
        ----------
        X : array-like, sparse matrix or tensor of shape (n, d)
            The training features, with d at least the number of classes k. They are read in
            blocks, so a memory map need not fit in memory: two arrays of n × k must.
        y : array-like or tensor of shape (n,)
            Their classes.

        Returns
        -------
        self
            The fitted transformer.

        Warns
        -----
        sklearn.exceptions.ConvergenceWarning
            If the means end with a mean absolute cosine above 0.01, or any one above 0.2.
        """
        schedule = self._schedule()
        check_option("align", self.align, (True, False))
        check_option("lift", self.lift, ("auto", False))
        with self._fitting(X, y) as data:
            found = rectify(data, schedule, may_lift=bool(self.lift))
            tensors = found.tensors if self.align else found.tensors | {"axes": None}
            self._adopt(tensors, np.array(found.orthogonality), np.array(found.compactness))
            self._moments = found.moments if self.align else {}
            if found.orthogonality[-1] >= schedule.tol:
                self._warn_if_far(found)
        return self

    def transform(self, X: Samples) -> Output:
        """Rectify samples, each on its own, by the rotations that `fit` found.

        Parameters
        ----------
        X : array-like, sparse matrix or tensor of shape (n, d)
            The samples. A tensor that requires gradients keeps its graph.

        Returns
        -------
        ndarray or tensor of shape (n, d)
            With ``align=True``, column j < k is the coordinate of ``classes_[j]``, and the other
            columns hold what lies off the span of the means.
        """
        checked, _ = self._new_samples(X)
        return self._transformed(self._by_blocks(Rectification.transform, checked, X), X)

    def remove(self, X: Samples, classes: object, *, blind: bool = True) -> Output:
        """Return `transform` of X with some classes hidden from linear probes.

        Their coordinates become zero. The other class coordinates change as little as they can
        (in the mean square) so that each removed class has the same mean as all other training
        samples together. A linear model with a convex loss, trained on those samples to tell it
        from all the rest, then does no better than a constant. A non-linear model can still find
        it, and so can a linear one that sets it against a single class: see :ref:`ch-removal`.

        Parameters
        ----------
        X : array-like, sparse matrix or tensor of shape (n, d)
            The samples, not yet transformed.
        classes : label or collection of labels
            Members of ``classes_``.
        blind : bool, default=True
            False only zeroes the coordinates, as the paper does. That changes no other column,
            and leaves the classes easy to find.

        Returns
        -------
        ndarray or tensor of shape (n, d)
            The features, in the container that `transform` would use.
        """
        check_is_fitted(self)
        check_option("blind", blind, (True, False))
        if self._map.axes is None:
            raise ValueError(
                "remove needs a coordinate for each class, and align=False gives none. "
                "Fit with align=True."
            )
        axes, positions = self._map.axes, _positions(classes, self.classes_)
        chosen = torch.tensor(positions, dtype=torch.int64, device=axes.device)
        if blind and not self._moments:
            raise ValueError(
                "This map was first saved in format 1, which lacks the class means that remove "
                "needs to hide a class from linear probes. Fit it again, or pass blind=False to "
                "only zero the coordinates, as the paper does."
            )
        if blind and positions:
            P = eraser(self._moments["centred_means"][chosen], self._moments["second_moment"])
            axes = P.T @ axes
        return self._variant(axes=axes.index_fill(0, chosen, 0)).transform(X)

    def to_module(self, trainable: bool = False) -> nn.Module:
        """Return a copy of the fitted map as a torch module, whose ``forward`` is `transform`.

        It takes a tensor of shape (…, d), and holds only vectors and k × k matrices. DCR's
        gradient is that of the rigid turn on the sample's side of each cone's edge.

        Parameters
        ----------
        trainable : bool, default=False
            Make parameters of the steps' angles, the class axes and the lift. Training them
            does not keep the means orthogonal. The planes of the steps stay as they were fitted.

        Returns
        -------
        torch.nn.Module
            Its tensors are float64, on the device of the fit, until ``.to`` moves them.
        """
        check_is_fitted(self)
        return released(self._map, trainable)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> NDArray[np.object_]:
        """Return the names of the output's columns.

        Parameters
        ----------
        input_features : array-like of str, optional
            The input's names, which must agree with those seen in `fit`.

        Returns
        -------
        ndarray of str, of shape (d,)
            With ``align=True``, the classes as text and then ``rest0``, ``rest1``, …, with
            underscores in front if a class has such a name. Otherwise the input's names.
        """
        check_is_fitted(self)
        names = super().get_feature_names_out(input_features)
        if self._map.axes is None:
            return names
        classes = [str(label) for label in self.classes_]
        rest = [f"rest{j}" for j in range(len(names) - len(classes))]
        while not set(classes).isdisjoint(rest):
            rest = [f"_{name}" for name in rest]
        return np.array(classes + rest, dtype=object)

    def _adopt(
        self,
        tensors: dict[str, Tensor | None],
        orthogonality: NDArray[np.float64],
        compactness: NDArray[np.float64],
    ) -> None:
        """Set the fitted attributes, after a fit or from a record."""
        self._map = Rectification(type(self)._turn, **tensors)
        self.n_iter_ = len(self._map.angles)
        self.lift_ = None if self._map.lift is None else self._map.lift.cpu().numpy().copy()
        self.orthogonality_, self.compactness_ = orthogonality, compactness

    def _write(self, record: Record) -> None:
        """Store the map itself: the samples are not needed."""
        record.put_classes(self.classes_)
        record.put(**self._tensors(), **self._moments)
        record.put(orthogonality=self.orthogonality_, compactness=self.compactness_)

    def _read(self, record: Record) -> None:
        self.classes_ = record.classes()
        k, d = len(self.classes_), self.n_features_in_
        n = len(record.array("angles", None, k))
        shapes = {"mirrors": (k, d), "mirror_weights": (k, d), "angles": (n, k)}
        tensors = {name: record.tensor(name, *shape) for name, shape in shapes.items()}
        tensors |= {name: record.tensor(name, n, k, k) for name in ("frames", "pivots")}
        lift = record.tensor("lift", d) if "lift" in record else None
        axes = record.tensor("axes", k, k) if "axes" in record else None
        history = [record.array(name, n + 1) for name in ("orthogonality", "compactness")]
        self._adopt({**tensors, "lift": lift, "axes": axes}, *history)
        moments = ("centred_means", "second_moment") if "centred_means" in record else ()
        self._moments = {name: record.tensor(name, k, k) for name in moments}

    def _tensors(self) -> dict[str, Tensor]:
        """Return what defines the map, under its names in a record."""
        return {name: tensor for name, tensor in self._map.named_buffers() if name != "basis"}

    def _variant(self, **changes: Tensor) -> Self:
        """Return a copy with an altered map, whose `transform` still follows ``set_output``."""
        variant = copy.copy(self)
        variant._map = Rectification(self._map.turn, **self._tensors() | changes)
        return variant

    @own_precision()
    def _by_blocks(
        self, function: Callable[[Rectification, Tensor], Tensor], checked: Checked, X: Samples
    ) -> Tensor:
        (n, d), device = checked.shape, self._device_for(X)
        fitted = on_device(self._map, device)
        slices = arrays.row_blocks(n, d, device)
        blocks = (dense(arrays.read_rows(checked, device, rows=rows), device) for rows in slices)
        return arrays.gathered((function(fitted, block) for block in blocks), n, X)

    def _warn_if_far(self, found: Outcome) -> None:
        cosines, initial = geometry.pair_cosines(found.final_means), found.initial_means
        mean, worst = self.orthogonality_[-1], cosines.max().item()
        if mean <= FAR_ON_AVERAGE and worst <= FAR_AT_WORST:
            return
        first, second = self.classes_[sorted(divmod(int(cosines.argmax()), len(initial)))].tolist()
        if not self.lift and nearly_dependent(initial):
            why = (
                "The means are linearly dependent or nearly so, and no rotation inside their span "
                "adds a dimension. Use lift='auto'."
            )
        elif self.lift_ is None and nearly_dependent(initial):
            why = (
                "The means are linearly dependent or nearly so, and the lift was left out because "
                "it did worse on these rows. Use features in which the classes are further apart."
            )
        elif torch.linalg.svdvals(geometry.unit(initial))[-1] < 1e-4:
            why = (
                "The means lack a dimension that the lift cannot supply (three on one line, say). "
                "Merge similar classes, or use richer features."
            )
        else:
            why = self._advice()
        warnings.warn(
            f"{type(self).__name__} left the class means far from orthogonal: their mean |cos| is "
            f"{mean:.2g} (it was {self.orthogonality_[0]:.2g}), and {worst:.2g} for classes "
            f"{first!r} and {second!r}. {why}",
            ConvergenceWarning,
            stacklevel=3,
        )


def _positions(chosen: object, classes: NDArray[np.generic]) -> list[int]:
    """Return where one label, or each of a collection, stands among the classes."""
    several = np.iterable(chosen) and not isinstance(chosen, str | bytes)
    position = {label: j for j, label in enumerate(classes.tolist())}
    boolean = any(isinstance(label, bool) for label in position)
    positions = []
    for label in chosen if several and isinstance(chosen, Iterable) else [chosen]:
        label = label.item() if isinstance(label, Tensor | np.ndarray | np.generic) else label
        if isinstance(label, bool) and not boolean:  # it would pass for the class 0 or 1
            raise ValueError(f"{label} is not a class. For a mask, pass classes_[mask].")
        if not isinstance(label, Hashable) or label not in position:
            raise ValueError(f"{label!r} is not a class. Choose from {listed(classes)}.")
        positions.append(position[label])
    return positions
