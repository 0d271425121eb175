"""The public names, which the package imports when the first of them is used."""

from orthoclass._estimators.classifier import ReduNetClassifier
from orthoclass._estimators.convolutional import ConvReduNet
from orthoclass._estimators.geometry import compactness, graded_rotation, orthogonality
from orthoclass._estimators.nearest_subspace import NearestSubspace
from orthoclass._estimators.networks import MultiReduNet, ReduNet
from orthoclass._estimators.preprocessing import ImputeScale, UnitHead
from orthoclass._estimators.rates import coding_rate, rate_reduction
from orthoclass._estimators.rectifiers import DCR, ICR
from orthoclass._estimators.rocchio import Rocchio
from orthoclass._saving.archive import load, save
