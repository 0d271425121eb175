"""Which rows are held out together, so that no row is judged by a model that has seen its like."""

import numpy as np
import torch
from torch import Tensor

from orthoclass._math.classifier.geometry import Centred, scaled
from orthoclass._math.replicates import Numbers
from orthoclass._math.rows import squared_lengths

FOLDS = 5
ENOUGH = 500  # held-out rows, or 20 for each class if that is more: further folds are skipped


def training_sets(rows: Centred, labels: Numbers, groups: Numbers) -> list[Tensor]:
    """Return a mask of the training rows for each fold. A group is never split.

    Each class's groups are dealt out in turn. The rows are shuffled from an order of their own, by
    distance from the centre, so the folds depend neither on the order of the rows and columns nor
    on the names of the classes.
    """
    device, mean = rows.mean.device, rows.pending * rows.standard
    squares = squared_lengths(scaled(rows.Z, rows.standard), device)
    distance = (squares - 2 * rows.times(mean * rows.standard)[:, 0]).cpu().numpy()  # + a constant
    shuffled = np.random.RandomState(0).permutation(distance.argsort(kind="stable"))
    turn = np.unique(labels[shuffled], return_index=True)[1]  # of each class
    order = shuffled[turn[labels[shuffled]].argsort(kind="stable")]
    _, first, group = np.unique(groups[order], return_index=True, return_inverse=True)
    fold = (first.argsort().argsort() % FOLDS)[group][order.argsort()]
    enough = max(ENOUGH, 20 * len(turn))
    needed = [n for n in np.unique(fold) if (fold < n).sum() < enough]
    return [torch.from_numpy(fold != n).to(device) for n in needed]
