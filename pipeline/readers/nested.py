"""Fields of dicts, which may be nested: `user.id` is `record["user"]["id"]`."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from .batch import Batch, Origin
from .names import matches

NOT_AN_OBJECT = "not a JSON object"
MAX_NESTING = 64
RECORDS_SEARCHED = 32  # for the spelling of the keys; a key not among them is taken as typed

Path = tuple[str, ...]


def keys_of(records: Sequence[Any]) -> dict[str, Path]:
    """The dotted name and the path of every key in the records."""
    return {".".join(path): path for record in records for path in _walk(record, ())}


def find_paths(records: Sequence[Any], fields: Sequence[str]) -> list[Path]:
    known = keys_of(records[:RECORDS_SEARCHED])
    names = list(known)
    found = [matches(field, names) for field in fields]
    return [
        known[names[at[0]]] if at else tuple(field.split("."))
        for field, at in zip(fields, found, strict=True)
    ]


def pluck(records: Sequence[Any], path: Path) -> list[Any]:
    values = list(records)
    for key in path:
        values = [value.get(key) if isinstance(value, dict) else None for value in values]
    return values


def batch_of_dicts(records: Sequence[Any], fields: Sequence[str], origin: Origin) -> Batch:
    """Whatever is not a dict is malformed."""
    is_dict = np.array([isinstance(record, dict) for record in records], bool)
    dicts = [record for record in records if isinstance(record, dict)]
    columns = []
    for field, path in zip(fields, find_paths(dicts, fields), strict=True):
        values = pluck(dicts, path)
        if ".".join(path) != field:  # the first records' spelling must not hide the others'
            as_typed = pluck(dicts, tuple(field.split(".")))
            values = [v if own is None else own for v, own in zip(values, as_typed, strict=True)]
        columns.append(to_array(values))
    malformed = {NOT_AN_OBJECT: np.flatnonzero(~is_dict)}
    return Batch(pa.record_batch(columns, list(fields)), origin, np.flatnonzero(is_dict), malformed)


def to_array(values: list[Any]) -> pa.Array:
    """Values in their common Arrow type or, if they have none, as text."""
    try:
        array = pa.array(values, from_pandas=True)
        if isinstance(array, pa.Array) and not pa.types.is_nested(array.type):
            return array
    except (pa.ArrowException, OverflowError, UnicodeError):
        pass
    return pa.array(map(_as_bytes, values), pa.binary())


def _as_bytes(value: Any) -> bytes | None:
    if value is None or isinstance(value, bytes):
        return value
    if isinstance(value, float) and value != value:
        return None
    nested = isinstance(value, Mapping | list | tuple | bool)
    text = json.dumps(value, default=str, skipkeys=True) if nested else str(value)
    return text.encode(errors="surrogatepass")


def _walk(record: Any, path: Path) -> Iterator[Path]:
    if isinstance(record, dict) and len(path) < MAX_NESTING:
        for key, value in record.items():
            if isinstance(key, str):
                yield (*path, key)
                yield from _walk(value, (*path, key))
