"""Representations in which classes are orthogonal."""

from orthoclass._functions import coding_rate, rate_reduction

__version__ = "0.1.0"

__all__ = [
    "coding_rate",
    "rate_reduction",
]
