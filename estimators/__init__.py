"""Robust learning from batches: arrays in, results out."""

from .batches import MAX_BAD_FRACTION
from .certificate import Certificate
from .distribution import estimate_distribution
from .filter import Estimate, filter_batches
from .fitting import fit_density
from .intervals import interval_distance
from .piecewise import Density
from .scores import Column, Kind, Ring, SourceScores, Spread
from .scoring import score_sources
from .subsets import MAX_CATEGORIES, Method

__all__ = [
    "MAX_BAD_FRACTION",
    "MAX_CATEGORIES",
    "Certificate",
    "Column",
    "Density",
    "Estimate",
    "Kind",
    "Method",
    "Ring",
    "SourceScores",
    "Spread",
    "estimate_distribution",
    "filter_batches",
    "fit_density",
    "interval_distance",
    "score_sources",
]
