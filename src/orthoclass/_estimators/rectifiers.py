"""Iterative and discontinuous class rectification as scikit-learn transformers."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass

import torch
from sklearn.utils.validation import check_is_fitted

from orthoclass._estimators.arrays import Output, Samples, check_samples, like
from orthoclass._estimators.checks import check_count, check_number, check_option
from orthoclass._estimators.rectifier_base import Rectifier
from orthoclass._estimators.rectifier_fit import Schedule
from orthoclass._math.rectification.fitted_map import Rectification
from orthoclass._math.rectification.rotation import cone_turn, graded_turn

# The rounds have stalled if the last one is not this much better than the best before it.
LEAST_GAIN = 0.02


@dataclass(eq=False, repr=False)
class ICR(Rectifier):
    """Iterative class rectification: make the class means orthogonal by graded rotations.

    A round takes the classes one by one, and turns each mean away from the span of those before
    it. Every sample turns too, by an angle that depends on where it lies and not on its label, so
    the same map serves new data. The map is continuous and invertible. Apart from the lift, it
    keeps every length, and only the alignment touches what lies off the span of the means.

    It is meant for features whose classes are already compact, such as a trained embedding's.

    Parameters
    ----------
    n_iter : int, default=5
        The most rounds. On compact classes each divides the means' cosines by about ten.
    tol : float, default=0.0
        Stop after the first round that leaves the means' mean absolute cosine below this.
    align : bool, default=True
        End with an orthogonal change of basis that puts the mean of ``classes_[j]`` on axis j.
    lift : "auto" or False, default="auto"
        With "auto", means that are linearly dependent or nearly so (a simplex, centred data, two
        opposite classes) first gain a dimension: one constant vector is added to every sample.
        `fit` then runs the paper's method too, and drops the lift if it did worse on the training
        rows (see :ref:`ch-dependent-means`). Other data is not affected. False never lifts.
    device : str or torch.device, optional
        Where to compute. None follows the input, and "auto" means CUDA if there is one.

    Attributes
    ----------
    classes_ : ndarray of shape (k,)
        The sorted labels.
    n_iter_ : int
        The number of rounds run.
    orthogonality_ : ndarray of shape (``n_iter_`` + 1,)
        `orthogonality` of the training features: of the input, and then after each round.
    compactness_ : ndarray of shape (``n_iter_`` + 1,)
        Their `compactness`, likewise.
    lift_ : ndarray of shape (d,) or None
        The vector added to every sample, if there is one.
    n_features_in_ : int
        The number of features, d.
    feature_names_in_ : ndarray of shape (d,)
        The column names, if X had any.

    See Also
    --------
    DCR : One round, by a map that is not continuous.

    References
    ----------
    "One-Hot Encoding Strikes Back: Fully Orthogonal Coordinate-Aligned Class Representations",
    Algorithms 1 to 3.

    Examples
    --------
    >>> import numpy as np
    >>> from orthoclass import ICR
    >>> X = np.array([[5, 1, 0], [5, -1, 0], [3, 4, 1], [3, 4, -1]])
    >>> y = ["cat", "cat", "dog", "dog"]
    >>> icr = ICR().fit(X, y)
    >>> icr.orthogonality_[[0, -1]].round(3).tolist()
    [0.6, 0.0]
    >>> icr.get_feature_names_out().tolist()
    ['cat', 'dog', 'rest0']
    >>> np.allclose(icr.inverse_transform(icr.transform(X)), X)
    True
    """

    _turn = graded_turn

    n_iter: int = 5
    _: KW_ONLY
    tol: float = 0.0
    align: bool = True
    lift: str | bool = "auto"
    device: str | torch.device | None = None

    def _schedule(self) -> Schedule:
        check_count("n_iter", self.n_iter)
        check_number("tol", self.tol, zero=True)
        return Schedule(graded_turn, int(self.n_iter), self.tol)

    def _advice(self) -> str:
        earlier, last = self.orthogonality_[1:-1], self.orthogonality_[-1]
        if len(earlier) and last > (1 - LEAST_GAIN) * earlier.min():
            remedy = f"Round {self.n_iter_} gained little or nothing, so more may not help. Use"
        else:
            remedy = "Raise n_iter, or use"
        return (
            "When classes are wide for the angles between them, a mean follows its turn only in "
            f"part. {remedy} features in which the classes are more compact and further apart."
        )

    def staged_transform(self, X: Samples) -> Iterator[Output]:
        """Yield the features after each round. The last are those of `transform`.

        Parameters
        ----------
        X : array-like, sparse matrix or tensor of shape (n, d)
            The samples.

        Yields
        ------
        ndarray or tensor of shape (n, d)
            One array a round, all on the axes of the final result.
        """
        check_is_fitted(self)
        for count in range(1, self.n_iter_ + 1):
            rounds = {name: getattr(self._map, name) for name in ("frames", "pivots", "angles")}
            yield self._variant(**{name: T[:count] for name, T in rounds.items()}).transform(X)

    def inverse_transform(self, X: Samples) -> Output:
        """Return the samples that `transform` maps to X.

        Parameters
        ----------
        X : array-like, sparse matrix or tensor of shape (n, d)
            Rectified features, with their columns in the order that `transform` gives.

        Returns
        -------
        ndarray or tensor of shape (n, d)
            The samples, in the input's space.
        """
        check_is_fitted(self)
        checked = check_samples(X, sparse=True, graph=True)
        if checked.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {checked.shape[1]} features, but ICR is expecting {self.n_features_in_}. "
                "Pass all the columns that transform gave."
            )
        names, columns = list(self.get_feature_names_out()), list(getattr(X, "columns", []))
        if columns != names and set(columns) == set(names):
            raise ValueError(
                "X has the output's columns in another order. "
                "Pass X[model.get_feature_names_out()]."
            )
        return like(self._by_blocks(Rectification.inverse_transform, checked, X), X)


@dataclass(eq=False, repr=False)
class DCR(Rectifier):
    """Discontinuous class rectification: turn a cone around each class mean, once.

    The classes are taken in the order of `ICR`. At each step the samples inside a cone around the
    mean turn rigidly until it is orthogonal to the means before it, and all others stay. That is
    exact when each cone holds its class and nothing else. The price is a tear along the cone's
    edge: close samples can end far apart, and the map has no inverse.

    Parameters
    ----------
    robust : bool, default=False
        Take each step's angle from those samples of the class that lie inside the cone, so that
        strays do not bias it. The bulk of the class then ends nearer its axis, while the mean of
        the whole class, strays included, may end further from it.
    align : bool, default=True
        End with an orthogonal change of basis that puts the mean of ``classes_[j]`` on axis j.
    lift : "auto" or False, default="auto"
        With "auto", means that are linearly dependent or nearly so first gain a dimension, as in
        `ICR`. False is the paper's method.
    device : str or torch.device, optional
        Where to compute. None follows the input, and "auto" means CUDA if there is one.

    Attributes
    ----------
    classes_ : ndarray of shape (k,)
        The sorted labels.
    n_iter_ : int
        The number of rounds run, which is 1.
    orthogonality_ : ndarray of shape (2,)
        `orthogonality` of the training features, before and after.
    compactness_ : ndarray of shape (2,)
        Their `compactness`, likewise.
    lift_ : ndarray of shape (d,) or None
        The vector added to every sample, if there is one.
    n_features_in_ : int
        The number of features, d.
    feature_names_in_ : ndarray of shape (d,)
        The column names, if X had any.

    See Also
    --------
    ICR : Several rounds, by a continuous and invertible map.

    Notes
    -----
    Rounding can decide the side of a sample that lies on a cone's edge, so a few rows may differ
    between float32 and float64, or between devices.

    References
    ----------
    "One-Hot Encoding Strikes Back: Fully Orthogonal Coordinate-Aligned Class Representations",
    Algorithm 4.

    Examples
    --------
    >>> from orthoclass import DCR
    >>> X = [[5, 1, 0], [5, -1, 0], [3, 4, 1], [3, 4, -1]]
    >>> dcr = DCR().fit(X, ["cat", "cat", "dog", "dog"])
    >>> abs(dcr.transform([[3, 4, 0]])).round(6).tolist()
    [[0.0, 5.0, 0.0]]
    >>> abs(dcr.remove([[5, 0, 0], [3, 4, 0]], "dog")).round(2).tolist()  # the means coincide
    [[2.45, 0.0, 0.0], [2.45, 0.0, 0.0]]
    >>> abs(dcr.remove([[5, 0, 0], [3, 4, 0]], "dog", blind=False)).round(2).tolist()
    [[5.0, 0.0, 0.0], [0.0, 0.0, 0.0]]
    """

    _turn = cone_turn

    _: KW_ONLY
    robust: bool = False
    align: bool = True
    lift: str | bool = "auto"
    device: str | torch.device | None = None

    def _schedule(self) -> Schedule:
        check_option("robust", self.robust, (False, True))
        return Schedule(cone_turn, robust=self.robust)

    def _advice(self) -> str:
        return (
            "When classes are wide for the angles between them, a cone misses samples of its class "
            "and catches others. Use ICR, or features in which the classes are more compact."
        )
