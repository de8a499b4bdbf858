"""The quick way through JSON Lines whose objects are flat and all laid out alike, as logs are.

Arrow's CSV reader cuts such lines at their commas three times faster than its JSON reader parses
them, and only the distinct pieces need checking. Any other block is left to the JSON reader.
"""

import re
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from ...monitors.counting.coded import recode
from .blocks import literal

_SCALAR = r'"[^"\\\x00-\x1f]*"|-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?|true|false|null'
_MEMBER = re.compile(rf'(\{{? *"([^"\\]*)" *: *)(?:{_SCALAR})( *\}}?)'.encode())


def parse_flat(data: bytes | bytearray, keys: Sequence[str]) -> list[pa.Array] | None:
    """The values of the keys as written, or None. The first line must be a JSON object."""
    pieces = bytes(data[: data.find(b"\n")]).rstrip(b"\r").split(b",")
    members = [member for piece in pieces if (member := _MEMBER.fullmatch(piece))]
    places = {member[2].decode(errors="replace"): at for at, member in enumerate(members)}
    if len(members) < len(pieces) or not places.keys() >= set(keys):
        return None
    names = [str(at) for at in range(len(members))]
    try:
        table = csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
            csv.ParseOptions(quote_char=False, ignore_empty_lines=False),
            csv.ConvertOptions(column_types=dict.fromkeys(names, pa.dictionary("int32", "binary"))),
        )
    except pa.ArrowInvalid:
        return None
    columns = table.combine_chunks().to_batches()[0].columns
    for column, member in zip(columns, members, strict=True):
        layout = f"^{literal(member[1])}(?:{_SCALAR}){literal(member[3])}$"
        if not pc.all(pc.match_substring_regex(column.dictionary, layout)).as_py():
            return None
    return [_values(columns[places[key]], members[places[key]]) for key in keys]


def _values(column: pa.DictionaryArray, member: re.Match[bytes]) -> pa.Array:
    def unwrap(pieces: pa.Array) -> pa.Array:
        scalars = pc.binary_slice(pieces, len(member[1]), -len(member[3]) or 2**31)
        bare = pc.if_else(pc.equal(scalars, b"null"), None, scalars)
        return pc.if_else(pc.starts_with(scalars, '"'), pc.binary_slice(scalars, 1, -1), bare)

    return recode(column, unwrap)
