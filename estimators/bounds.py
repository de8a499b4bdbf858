"""The talk's limits on total-variation error, and the data that an accuracy needs."""

from dataclasses import dataclass
from math import ceil, hypot, log, pi, sqrt
from statistics import NormalDist

from .batches import MAX_BAD_FRACTION, MAX_COUNT, WHOLE_SOURCE, check_bad_fraction, check_whole

MIN_ACCURACY = 1e-6
# With fewer sources, a variance across them says too little for the filter to act on.
MIN_SOURCES = 20


@dataclass(frozen=True)
class Plan:
    """How much data an accuracy needs."""

    records: int  # per source
    sources: int  # honest and bad together
    expected_error: float  # with those
    least_records: int  # with fewer per source, no method reaches the accuracy
    least_sources: int  # nor with fewer sources of `records` each, even told which are bad


def statistical_limit(
    categories: int, sources: int, records: int, bad_fraction: float = 0
) -> float:
    """The error of an oracle that knows the bad sources, on the hardest distribution.

    This is sqrt((k - 1) / (2 pi s)) for s honest records, exact as s grows.

    >>> round(statistical_limit(categories=20, sources=1000, records=100), 4)
    0.0055
    """
    check_bad_fraction(bad_fraction)
    for name, count in ("categories", categories), ("sources", sources), ("records", records):
        check_whole(name, count, 1, MAX_COUNT)
    return min(sqrt((categories - 1) / (2 * pi * sources * records * (1 - bad_fraction))), 1)


def adversarial_limit(records: int, bad_fraction: float) -> float:
    """The error that no method avoids, however many sources: Qiao and Valiant's b / sqrt(8n).

    >>> round(adversarial_limit(records=1000, bad_fraction=0.1), 4)
    0.0011
    """
    check_bad_fraction(bad_fraction)
    check_whole("records", records, 1, MAX_COUNT)
    return bad_fraction / sqrt(8 * records)


def attack_error(records: int, bad_fraction: float) -> float:
    """The error to expect from the worst attack, given very many sources.

    This is the talk's rate, b sqrt(log(1 / b) / n), with the constant 1 of its own example.
    Near b = 1/2 mimicry costs more than that: it moves the median batch to the honest ones'
    1 / (2 - 2b) quantile. The larger of the two is a planning figure, not a theorem.

    >>> round(attack_error(records=1000, bad_fraction=0.1), 4)
    0.0048
    """
    if adversarial_limit(records, bad_fraction) == 0:
        return 0.0
    rate = bad_fraction * sqrt(-log(bad_fraction))
    mimicry = NormalDist().inv_cdf(0.5 / (1 - bad_fraction)) / 2
    return max(rate, mimicry) / sqrt(records)


def plan_collection(
    accuracy: float,
    categories: int,
    *,
    max_bad_fraction: float = MAX_BAD_FRACTION,
    records: int | None = None,
) -> Plan:
    """The sources, and unless given the records for each, that bring the error to `accuracy`.

    >>> plan = plan_collection(0.01, categories=20, max_bad_fraction=0.1)
    >>> plan.records, plan.sources
    (461, 146)
    """
    if not MIN_ACCURACY <= accuracy < 1:
        raise ValueError(
            f"accuracy is {accuracy}, but must be a total-variation distance of at least "
            f"{MIN_ACCURACY:g} and below 1"
        )
    check_whole("categories", categories, 2, MAX_COUNT)
    needed = (attack_error(1, max_bad_fraction) / accuracy) ** 2
    least_records = max(ceil((adversarial_limit(1, max_bad_fraction) / accuracy) ** 2), 1)
    if records is None:
        records = max(ceil(2 * needed), WHOLE_SOURCE)  # half the squared error for each cause
    attack = attack_error(records, max_bad_fraction)
    if attack >= accuracy:
        raise ValueError(
            f"with {records:,} records per source, bad sources can cause an error of {attack:.2g} "
            f"however many sources there are; an accuracy of {accuracy:g} needs at least "
            f"{ceil(needed):,} records per source"
        )
    one_source = (categories - 1) / (2 * pi * records * (1 - max_bad_fraction))
    sources = max(ceil(one_source / (accuracy**2 - attack**2)), MIN_SOURCES)
    error = hypot(attack, sqrt(one_source / sources))
    return Plan(records, sources, error, least_records, ceil(one_source / accuracy**2))
