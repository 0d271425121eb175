"""Representations in which classes are orthogonal."""

from orthoclass._classifier import ReduNetClassifier
from orthoclass._functions import coding_rate, rate_reduction
from orthoclass._geometry import compactness, graded_rotation, orthogonality
from orthoclass._io import load, save
from orthoclass._networks import MultiReduNet, ReduNet
from orthoclass._rectifiers import DCR, ICR
from orthoclass._rocchio import Rocchio
from orthoclass._subspace import NearestSubspace

__version__ = "0.1.0"

__all__ = [
    "DCR",
    "ICR",
    "MultiReduNet",
    "NearestSubspace",
    "ReduNet",
    "ReduNetClassifier",
    "Rocchio",
    "coding_rate",
    "compactness",
    "graded_rotation",
    "load",
    "orthogonality",
    "rate_reduction",
    "save",
]
