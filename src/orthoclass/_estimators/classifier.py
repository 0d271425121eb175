"""A rate-reduction network that tunes itself, classifies, and explains its answers."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import scipy.sparse as sp
import torch
from numpy.typing import NDArray
from sklearn.base import ClassNamePrefixFeaturesOutMixin
from sklearn.utils import Bunch
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn

from orthoclass._estimators import arrays, base
from orthoclass._estimators.arrays import Checked, Labels, Output, Samples
from orthoclass._estimators.base import Estimator, Transformer
from orthoclass._estimators.checks import check_count, check_number, check_option, require_memory
from orthoclass._estimators.devices import Device, on_device, own_precision, steps_in_own_precision
from orthoclass._estimators.means import listed
from orthoclass._estimators.record import Record
from orthoclass._math.classifier import attribution
from orthoclass._math.classifier.geometry import GEOMETRIES
from orthoclass._math.classifier.guard import Guard
from orthoclass._math.classifier.memory import most_bytes
from orthoclass._math.classifier.network import ROOM, ClassifierNetwork
from orthoclass._math.classifier.tuning import Learnt, TrainingRows, learn
from orthoclass._math.module import released
from orthoclass._math.replicates import Numbers, find_replicates, joined
from orthoclass._math.rows import Rows, take
from orthoclass._math.span import Span
from orthoclass._saving.states import require_guard

if TYPE_CHECKING:
    import pandas as pd

ROW_COPIES = 10  # of a dense row, that the guard and the geometries hold at once
PRODUCT_ROOM = 16  # a block's products get 1/16 of its room, as smaller arrays are much quicker
LEAST_ROWS = 256  # in a block, for which it pays to read all the layers


@dataclass(eq=False, repr=False)
class ReduNetClassifier(base.Classifier, ClassNamePrefixFeaturesOutMixin, Transformer, Estimator):
    """Classify with a ReduNet that needs no tuning. It is this book's, and neither paper's.

    Give it the features as they are. It tries six geometries (unit rows, standardised columns,
    square roots, and three that stress the features which differ most between the classes), and
    blends their ridge regressions by how well they label held-out rows. Together with the cost of
    coding a sample by each class, that is a first membership. It steers layers that ascend the
    rate reduction. See :ref:`ch-beyond` for the method, and for when to prefer something else.

    A value far outside its column's training range, such as a code of −999, is drawn back towards
    the column's mean. A row that is unlike the training rows, as in other units, gets probabilities
    near the classes' shares: see `familiarity`. The work is in float64, and is cubic in the smaller
    of the numbers of samples and of features.

    Parameters
    ----------
    n_layers : int or "auto", default="auto"
        "auto" adds layers, up to 30, while each raises ΔR by more than 0.5%. With 0, the answer is
        the first membership.
    geometry : str, default="auto"
        "auto" blends all six. Or name the only one to use: "unit rows", "standardised", "roots",
        "many features", "some features" or "few features". With "unit rows", "roots" or "many
        features", multiplying a sample by a positive number changes nothing.
    class_weight : None, "balanced" or dict, default=None
        How much a mistake on a sample of each class counts. "balanced" aims at balanced accuracy:
        the probabilities are then as if all classes were equally common. A dict gives positive
        weights by label, and 1 to the classes that it lacks.
    device : str, torch.device or None, default=None
        Where to work. None follows the input, and "auto" is CUDA if there is one.

    Attributes
    ----------
    classes_ : ndarray of shape (k,)
        The sorted labels.
    geometries_ : pandas.DataFrame
        A row for each geometry, with its ``weight`` in the blend, and its ``accuracy`` on the
        held-out training rows. Those also tuned it, so cross-validate for a score to report.
    n_layers_ : int
        The depth.
    eps2_, eta_ : float
        The layers' ε² and η, for the columns that `transform` gives.
    rate_reduction_ : ndarray of shape (depth + 1,)
        ΔR of the training features, routed by their labels: on entry, and after each layer.
    ridge_ : float
        The penalty of the ridge regression in the first geometry.
    n_features_in_ : int
        The number of features, d.
    feature_names_in_ : ndarray of shape (d,)
        The column names, if X had any.

    Examples
    --------
    >>> from orthoclass import ReduNetClassifier, orthogonality
    >>> from orthoclass.datasets import load_dataset
    >>> tumours = load_dataset("khan_srbct")
    >>> X, y, new = tumours.X, tumours.y, tumours.is_test
    >>> model = ReduNetClassifier().fit(X[~new], y[~new])
    >>> model.score(X[new], y[new]) >= 0.95
    True
    >>> orthogonality(model.transform(X[~new]), y[~new]) < 0.05
    True
    >>> model.explain(X[new][:1]).features.shape
    (2308,)
    """

    n_layers: int | str = "auto"
    _: KW_ONLY
    geometry: str = "auto"
    class_weight: str | Mapping[Any, float] | None = None
    device: Device = None

    def fit(self, X: Samples, y: Labels, groups: Labels | None = None) -> Self:
        """Tune the membership, and build the layers.

        Parameters
        ----------
        X : array-like, sparse matrix or tensor of shape (m, d)
            The training samples.
        y : array-like of shape (m,)
            Their classes.
        groups : array-like of shape (m,), optional
            Each row's subject, if some have several rows. Tuning holds a subject's rows out
            together, as it does rows that are plainly replicates by their distances. Copies of a
            row, even rounded ones, count as one sample, and only raise their class's prior,
            unless the classes are "balanced".

        Returns
        -------
        self
        """
        if isinstance(self.n_layers, str):
            check_option("n_layers", self.n_layers, ("auto",), other="a whole number")
        else:
            check_count("n_layers", self.n_layers, least=0)
        n_layers = None if self.n_layers == "auto" else int(self.n_layers)
        check_option("geometry", self.geometry, ("auto", *GEOMETRIES))
        names = list(GEOMETRIES) if self.geometry == "auto" else [self.geometry]
        with self._fitting(X, y) as data:
            weights = _class_weights(self.class_weight, self.classes_).to(data.device)
            self._require_memory(data.X, data.device, n_layers, tuning=True)
            X = arrays.read_rows(data.X, data.device, torch.float64)
            if X.min() == X.max() == 0:
                raise ValueError("Every row of X is zero. Check that these are the right columns.")
            rows, subjects = _distinct_rows(X, data.labels.numpy(), groups)
            X = take(X, torch.from_numpy(rows).to(data.device))
            Y = nn.functional.one_hot(data.labels[rows]).to(data.device, torch.float64)
            counts = data.labels.bincount().to(Y)
            if self.class_weight == "balanced":
                counts, weights = Y.sum(dim=0), 1 / Y.sum(dim=0)
            guard, X = Guard.of(X, names, weights * counts / (weights @ counts))
            distinct = TrainingRows(X, Y, names)
            learnt = learn(distinct, subjects, counts, weights)
            self._build(distinct, rows, learnt, n_layers, guard)
        return self

    def predict_proba(self, X: Samples) -> Output:
        """Return the last layer's membership, of shape (n, k), with columns as in ``classes_``.

        It is calibrated on held-out training rows, weighted by ``class_weight``. In a small
        training set, rare classes get somewhat more than their share.
        """
        return arrays.like(self._by_blocks(X, lambda model, rows: model.last(rows)[1].exp()), X)

    def predict_log_proba(self, X: Samples) -> Output:
        """Return the logarithms of `predict_proba`, which are finite even where that is 0."""
        return arrays.like(self._by_blocks(X, lambda model, rows: model.last(rows)[1]), X)

    @torch.no_grad()
    @own_precision()
    def predict(self, X: Samples) -> NDArray[np.generic]:
        """Return the class with the largest `predict_proba`.

        It is quicker than that, since only the rows whose answer the layers could change go
        through them.
        """
        checked, model = self._prepare(X)
        log_pi = torch.cat([next(model.stages(rows))[1] for rows in self._blocks(checked, model)])
        if len(close := model.undecided(log_pi)):
            blocks = self._blocks(checked[close.cpu().numpy()], model)
            log_pi[close] = torch.cat([model.last(rows)[1] for rows in blocks])
        best = log_pi.exp().to(arrays.working_dtype(checked)).argmax(dim=1)
        return self.classes_[best.cpu().numpy()]

    def familiarity(self, X: Samples) -> Output:
        """Return how like the training rows each row is, from 0 to 1, with the shape (n,).

        It is 1 for ordinary rows. It falls if many cells lie far outside their columns' training
        ranges, if the row is farther from the training mean than is usual, or if it is unusually
        large or small. So a batch with over twice the spread, or much longer documents, can lower
        it too. The log-odds are this share of the model's, and the rest of the prior's: near 0,
        `predict` gives the class of the largest weighted size. It is always 1 in a model that was
        fitted before version 3 of the saved format.
        """
        return arrays.like(self._by_blocks(X, lambda model, rows: model.guarded(rows)[1][:, 0]), X)

    def transform(self, X: Samples) -> Output:
        """Return the last layer's features, of unit length.

        They have a column for each principal axis of the training set, up to 200 or two for each
        class, and one more.
        """
        return self._transformed(self._by_blocks(X, lambda model, rows: model.last(rows)[0]), X)

    def staged_transform(self, X: Samples) -> Iterator[Output]:
        """Yield, for each layer, what `transform` would give if the network ended there."""
        return self._staged(X, lambda z, _: z)

    def staged_membership(self, X: Samples) -> Iterator[Output]:
        """Yield each layer's membership, of shape (n, k). The last is `predict_proba`."""
        return self._staged(X, lambda _, log_pi: log_pi.exp())

    @own_precision()
    def to_module(self, trainable: bool = False) -> ClassifierNetwork:
        """Return a copy of the fitted model as a torch module.

        Parameters
        ----------
        trainable : bool, default=False
            Whether its linear weights and its operators are parameters, or else buffers.

        Returns
        -------
        torch.nn.Module
            It maps (…, d) samples to (…, k) class scores: the logarithms of `predict_proba`. Its
            ``layers`` are a ``torch.nn.Sequential``, which can be cut or extended. Set its
            ``guard`` to None to take every input as it is, as when training what feeds it.
        """
        check_is_fitted(self)
        (m, d), device = self._samples.shape, self._module.bias.device
        job = f"Dense bases for {m:,} samples of {d:,} features"
        require_memory(24 * min(m, d) * d, device, job, "Use the estimator on X.detach() instead.")
        module = released(self._module, trainable)
        for name, part in self._module.named_children():
            if isinstance(part, Span):
                module.add_module(name, part.written_out())
        module.register_load_state_dict_pre_hook(require_guard)
        return module

    @torch.no_grad()
    @own_precision()
    def explain(self, X: Samples) -> Bunch:
        """Say why one sample gets its class, and not the second most likely one.

        Parameters
        ----------
        X : array-like, sparse matrix or tensor of shape (1, d)
            The sample, as one row. A training sample is explained mostly by itself, so take a new
            one.

        Returns
        -------
        sklearn.utils.Bunch
            ``prediction`` and ``rival`` are the two classes. ``membership`` is a DataFrame with a
            row for the entry (0) and for each layer. ``log_odds`` is a Series of three parts,
            which add up to the last log-odds of the two classes: ``evidence``, ``layers`` and
            ``rest``, which holds what the classes' sizes and weights add. The Series ``samples``
            (by training row) and ``features`` (by name, or else by column number) each split the
            evidence, with the largest share first. A negative share speaks for the rival. Copies of
            a training row go by the first one's number. The evidence is that of the row with its
            wild cells drawn back, times its `familiarity`.
        """
        import pandas as pd

        checked, model = self._new_samples(X)[0], self._module
        if checked.shape[0] != 1:
            raise ValueError(f"explain takes one row, and got {checked.shape[0]}. Pass X[i:i + 1].")
        row = arrays.read_rows(checked, model.bias.device, torch.float64)
        log_pi = torch.cat([log_pi for _, log_pi in model.stages(row)]).cpu()
        j, rival = log_pi[-1].argsort(descending=True, stable=True)[:2].tolist()
        training = self._learnt, self._samples, self._Y
        shares = attribution.contributions(model, *training, row, j, rival)
        samples, features = (A.cpu().numpy() for A in shares)
        first, last = (log_pi[:, j] - log_pi[:, rival])[[0, -1]].tolist()
        parts = {"evidence": samples.sum(), "layers": last - first, "rest": first - samples.sum()}
        membership = pd.DataFrame(log_pi.exp().numpy(), columns=self.classes_)
        return Bunch(
            prediction=self.classes_[j],
            rival=self.classes_[rival],
            membership=membership.rename_axis("layer"),
            log_odds=pd.Series(parts),
            samples=pd.Series(samples, self._rows).sort_values(ascending=False, kind="stable"),
            features=pd.Series(features, self._names()).sort_values(ascending=False, kind="stable"),
        )

    @own_precision()
    def class_directions(self, n_directions: int = 1) -> "pd.DataFrame":
        """Return each class's leading directions, as unit vectors over the input's features.

        Direction 0 sets the class apart. It is what a typical change in each feature adds to the
        class's logit, less the mean over the classes, and summed over the geometries. Directions 1,
        2, … are the main axes along which the class's own unit rows vary.

        Parameters
        ----------
        n_directions : int, default=1
            How many for each class. A small class may have fewer.

        Returns
        -------
        pandas.DataFrame
            A row for each ``class`` and ``direction``, and a column for each feature.
        """
        import pandas as pd

        check_is_fitted(self)
        check_count("n_directions", n_directions)
        found = list(attribution.effects(self._module, self._samples)[:, None])
        for j in range(len(found)) if n_directions > 1 else ():
            members = take(self._samples, self._Y[:, j].nonzero()[:, 0])
            axes = attribution.spread_axes(self._module, members, n_directions - 1)
            found[j] = torch.cat([found[j], axes])
        tables = [pd.DataFrame(V.cpu().numpy(), columns=self._names()) for V in found]
        return pd.concat(tables, keys=self.classes_, names=["class", "direction"])

    def _require_memory(
        self, X: Checked, device: torch.device, n_layers: int | None, *, tuning: bool
    ) -> None:
        (m, d), k = X.shape, len(self.classes_)
        needed = most_bytes(m, d, k, X.nnz if sp.issparse(X) else None, n_layers, tuning=tuning)
        job = f"A classifier of {m:,} samples of {d:,} features in {k:,} classes"
        remedy = "Use fewer samples, or fewer layers." if tuning else "Load it on a larger machine."
        require_memory(needed, device, job, remedy)

    def _build(
        self,
        data: TrainingRows,
        rows: Numbers,
        learnt: Learnt,
        n_layers: int | None,
        guard: Guard | None,
    ) -> None:
        """Make the network from the distinct training rows, which had the numbers ``rows``."""
        import pandas as pd

        self._samples, self._Y, self._rows, self._learnt = data.X, data.Y, rows, learnt
        self._module = ClassifierNetwork(learnt, data, n_layers, guard)
        (m, k), self._n_features_out = data.Y.shape, learnt.axes.shape[1] + 1
        self.n_layers_ = len(self._module.reductions) - 1
        self.eps2_, self.eta_ = self._n_features_out / (ROOM * k), m / (ROOM * k)
        self.rate_reduction_ = np.array(self._module.reductions)
        table = {"weight": learnt.weights, "accuracy": learnt.accuracies}
        self.geometries_, self.ridge_ = pd.DataFrame(table, learnt.names, dtype=float), learnt.ridge

    def _write(self, record: Record) -> None:
        """Store the samples and all that was tuned, so that later ways of tuning change nothing."""
        learnt = vars(self._learnt)
        tensors = {name: value for name, value in learnt.items() if isinstance(value, Tensor)}
        plain = {name: value for name, value in learnt.items() if name not in tensors}
        record.header["fitted"] = {"n_layers": self.n_layers_, **plain}
        record.put_classes(self.classes_)
        record.put(samples=self._samples, labels=self._Y.argmax(dim=1), rows=self._rows, **tensors)
        if self._module.guard is not None:
            record.put(**self._module.guard.state_dict(prefix="guard."))

    def _read(self, record: Record) -> None:
        record = record if "scales" in record else _as_one_geometry(record, self.n_features_in_)
        fields = dict(record.header["fitted"])
        n_layers = fields.pop("n_layers")
        check_count("n_layers", n_layers, least=0)
        check_count("layers_geometry", fields["layers_geometry"], least=0)
        for name in ("ridge", "class_ridge", "cost_weight", "sharpness"):
            check_number(name, fields[name], zero="ridge" not in name)
        self.classes_, samples = record.classes(), record.rows("samples", self.n_features_in_)
        (m, d), k, g = samples.shape, len(self.classes_), len(fields["names"])
        device = self._device_on_loading()
        self._require_memory(samples, device, n_layers, tuning=False)
        shapes = {"scales": (g, d), "dual": (g, m, k), "bias": (k,), "axes": (m, None)}
        fields |= {name: record.tensor(name, *shape).to(device) for name, shape in shapes.items()}
        X = arrays.read_rows(samples, device, torch.float64)
        Y = nn.functional.one_hot(record.labels(m, k)).to(device, torch.float64)
        rows, learnt = record.array("rows", m, kinds="i"), Learnt(**fields)
        guard = (
            _stored_guard(record, learnt.names, d, k).to(device) if "guard.mean" in record else None
        )
        self._build(TrainingRows(X, Y, learnt.names), rows, learnt, n_layers, guard)

    def _names(self) -> NDArray[np.object_] | None:
        return getattr(self, "feature_names_in_", None)

    def _prepare(self, X: Samples) -> tuple[Checked, ClassifierNetwork]:
        checked, device = self._new_samples(X)
        if sp.issparse(self._samples) and isinstance(checked, Tensor) and checked.requires_grad:
            return checked, self.to_module().to(device)  # SciPy has no gradients
        return checked, on_device(self._module, device)

    def _blocks(self, X: Checked, model: ClassifierNetwork) -> Iterator[Rows]:
        """Yield the rows in blocks. A row meets each class through its samples, or a matrix."""
        (m, d), device = self._samples.shape, model.bias.device
        products = min(m, len(self.classes_) * d) + min(m, d)
        for_products = min(PRODUCT_ROOM * products, arrays.BLOCK_ENTRIES // LEAST_ROWS)
        width = max(for_products, 0 if sp.issparse(X) else ROW_COPIES * d)
        for rows in arrays.row_blocks(X.shape[0], width, device):
            yield arrays.read_rows(X, device, torch.float64, rows)

    @own_precision()
    def _by_blocks(
        self, X: Samples, function: Callable[[ClassifierNetwork, Rows], Tensor]
    ) -> Tensor:
        checked, model = self._prepare(X)
        dtype = arrays.working_dtype(checked)
        results = (function(model, rows).to(dtype) for rows in self._blocks(checked, model))
        return arrays.gathered(results, checked.shape[0], X)

    def _staged(self, X: Samples, pick: Callable[..., Tensor]) -> Iterator[Output]:
        checked, model = self._prepare(X)
        dtype = arrays.working_dtype(checked)
        layers = zip(*map(model.stages, self._blocks(checked, model)), strict=True)
        next(layers)  # the entry
        return steps_in_own_precision(
            arrays.like(torch.cat([pick(*stage).to(dtype) for stage in blocks]), X)
            for blocks in layers
        )


def _class_weights(given: object, classes: NDArray[np.generic]) -> Tensor:
    """Return each class's weight in a dict, or else ones. A fold may lack a class that it names."""
    if not isinstance(given, Mapping):
        if given is not None:
            check_option("class_weight", given, ("balanced",), other="None, a dict")
        given = {}
    for label, weight in given.items():
        check_number(f"class_weight[{label!r}]", weight)
    if (unknown := given.keys() - set(classes)) and set(classes) - given.keys():
        raise ValueError(
            f"class_weight names {unknown.pop()!r}, which is not in y. Use {listed(classes)}."
        )
    return torch.tensor([float(given.get(label, 1)) for label in classes], dtype=torch.float64)


def _distinct_rows(X: Rows, labels: Numbers, groups: Labels | None) -> tuple[Numbers, Numbers]:
    """Return the rows that are no copy of an earlier row of their class, and their subjects."""
    copies, replicates = find_replicates(X if sp.issparse(X) else X.cpu().numpy(), labels)
    rows = np.sort(np.unique([copies, labels], axis=1, return_index=True)[1])
    if groups is None:
        return rows, replicates[rows]
    named = _group_numbers(groups, len(labels))
    if np.ptp(named[rows]) == 0:
        raise ValueError("All rows are in one group, so none can be held out. Leave groups out.")
    subjects = joined(named, replicates)[rows]
    return rows, subjects if np.ptp(subjects) else named[rows]  # batches can share every subject


def _group_numbers(groups: Labels, m: int) -> Numbers:
    """Number the groups that the user gave for m rows."""
    import pandas as pd

    given = np.asarray(arrays.on_host(groups))
    if given.shape != (m,):
        raise ValueError(f"X has {m} rows but groups has shape {given.shape}: give one a row.")
    numbers: Numbers = pd.factorize(given)[0]
    if numbers.min() < 0:
        raise ValueError(f"The group of row {numbers.argmin()} is missing. Give it a name.")
    return numbers


def _stored_guard(record: Record, names: list[str], d: int, k: int) -> Guard:
    shapes = {"mean": [d], "limits": [2, d], "bounds": [2, d], "standard": [d]}
    shapes |= {"usual": [2, 3], "deviation": [3], "prior": [k]}
    buffers = {name: record.tensor(f"guard.{name}", *shape) for name, shape in shapes.items()}
    if min(buffers["deviation"].min(), buffers["prior"].min()) <= 0:
        raise ValueError("guard.deviation and guard.prior must be positive")
    return Guard(names, **buffers)


def _as_one_geometry(old: Record, d: int) -> Record:
    """Restate a record of format 1, whose model had only unit rows."""
    only = {"names": ["unit rows"], "weights": [1.0], "accuracies": [None], "layers_geometry": 0}
    fitted = old.header["fitted"] | only | {"sharpness": 1.0}
    record = Record(old.header | {"fitted": fitted}, dict(old.arrays), old.prefix)
    dual = old.array("dual", None, None)
    record.put(scales=np.ones((1, d)), dual=dual[None], rows=np.arange(len(dual)))
    return record
