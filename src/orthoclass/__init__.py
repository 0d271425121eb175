"""Representations in which classes are orthogonal."""

import importlib
import typing

__version__ = "0.5.1"

__all__ = [
    "DCR",
    "ICR",
    "ConvReduNet",
    "ImputeScale",
    "MultiReduNet",
    "NearestSubspace",
    "ReduNet",
    "ReduNetClassifier",
    "Rocchio",
    "UnitHead",
    "coding_rate",
    "compactness",
    "graded_rotation",
    "load",
    "orthogonality",
    "rate_reduction",
    "save",
]

if typing.TYPE_CHECKING:
    from orthoclass._public import *
else:

    def __getattr__(name: str) -> object:
        """Import the public names at their first use, since `orthoclass --help` needs no torch."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        public = importlib.import_module("orthoclass._public")
        for key in __all__:
            globals()[key] = value = getattr(public, key)
            value.__module__ = __name__  # a pickle names its module, and only this one is public
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*__all__, *globals()})
