"""The genuine distribution over categories."""

from typing import Any

from .batches import MAX_BAD_FRACTION
from .filter import Estimate, filter_batches
from .subsets import Method


def estimate_distribution(
    counts: Any,
    *,
    max_bad_fraction: float = MAX_BAD_FRACTION,
    method: Method = "fast",
    ordered: bool = False,
) -> Estimate:
    """Estimate the genuine distribution from counts[sources, categories]."""
    return filter_batches(counts, max_bad_fraction=max_bad_fraction, method=method, ordered=ordered)
