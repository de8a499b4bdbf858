"""Whether a column holds numbers, categories or many-valued ids, judging by a sample."""

import re
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...monitors.config import Config, Value, ValueKind
from ...monitors.counting.counts import Counts
from .fields import as_categories, as_numbers

_MOSTLY = 0.8  # of the values present; the rest of a number column is kept as text
_MANY_VALUES, _MANY_VALUES_SHARE = 500, 0.1  # an id has more distinct values than both
_FEW_VALUES = 12
_RAGGED = 0.7  # log of a frequent integer's count over its neighbours'; amounts stay well below
_NAMES_A_CODE = re.compile(r"(^|[\W_])(?i:id|code|zip|sku|ip)$|[a-z]I[dD]$")


def with_kinds(config: Config, kind_of: Callable[[Value], ValueKind | None]) -> Config:
    """The config with `kind_of` asked about each column whose kind it neither gives nor implies."""
    values = [v.model_copy(update={"kind": _declared_kind(v) or kind_of(v)}) for v in config.values]
    return config.model_copy(update={"values": tuple(values)})


def with_counted_kinds(config: Config, counts: Counts) -> Config:
    """Where no sample was to be had, a column is counted as numbers, which loses no text."""
    if all(value.kind for value in config.values):
        return config
    numeric = counts["column"].filter(counts["number"].is_valid()).unique().to_pylist()
    return with_kinds(config, lambda value: "number" if value.name in numeric else "category")


def infer_kind(value: Value, sample: pa.Array, decimal: str | None) -> ValueKind:
    """A column with no value in the sample is a number column, which also keeps any text."""
    coded = as_categories(sample).drop_null()
    text = coded.dictionary
    numbers, labels = (part.take(coded.indices).drop_null() for part in as_numbers(text, decimal))
    numeric = len(numbers) >= _MOSTLY * (len(numbers) + len(labels))
    if numeric and (value.suspect or not _are_codes(value.name, text, numbers.to_numpy())):
        return "number"
    return "id" if len(text) > max(_MANY_VALUES, _MANY_VALUES_SHARE * len(coded)) else "category"


def _declared_kind(value: Value) -> ValueKind | None:
    if value.kind:
        return value.kind
    if value.order or value.hour_of or value.position_in_window:
        return "category"
    return "number" if value.delay or value.resolution else None


def _are_codes(name: str, text: pa.Array, numbers: np.ndarray) -> bool:
    """Whether integers name things, like `os` 19 or status 404, rather than measure them."""
    if not len(numbers) or (numbers % 1).any() or numbers.min() < 0:
        return False
    padded = pc.any(pc.match_substring_regex(text, r"^0\d")).as_py()
    if padded or _NAMES_A_CODE.search(name) or np.median(numbers) >= 1e12:
        return True
    values, counts = np.unique(numbers[numbers < 2**53].astype(np.int64), return_counts=True)
    steps = (values - values[0]) // max(1, np.gcd.reduce(values - values[0]))
    if len(values) <= _FEW_VALUES:  # a scale has few gaps, though a stray value may lie far off
        common = steps[counts >= counts.sum() / 1_000]
        return bool(np.ptp(common) > 3 * len(common))
    bulk = np.quantile(steps, 0.9, weights=counts, method="inverted_cdf")
    if bulk > 10 * len(values):  # too thinly spread to be a list of codes
        return False
    commonest = np.argsort(-counts[1:], kind="stable")[:10] + 1
    count_of = dict(zip(steps, counts, strict=True))
    around = [[count_of.get(step + by, 0) for by in (-1, 0, 1)] for step in steps[commonest]]
    bumps = np.abs(np.diff(np.log(np.add(around, 5)), 2))[:, 0] / 2  # 5 damps small counts' noise
    return bool(np.average(bumps, weights=counts[commonest]) > _RAGGED)
