"""The meaning of a field as a name or a category, whatever format it came in."""

import unicodedata
from collections.abc import Callable, Sequence
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from ...monitors.counts.coded import encode, recode
from ..io.batch import TEXT_TYPES, is_utf8

NO_TEXT = pa.scalar(None, pa.string())

_COMBINING = r"[\p{M}\x{1100}-\x{11ff}]"  # accents, and the parts of Korean syllables
_TICKS_IN_A_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}


def as_text(values: pa.Array) -> pa.Array:
    """Text without the spaces around it; null where nothing is left or it is not text."""
    if pa.types.is_duration(values.type):
        values = _whole_or_not(as_seconds(values))
    elif pa.types.is_floating(values.type):
        values = _whole_or_not(values)
    elif pa.types.is_decimal(values.type):
        values = _without_padding(values)
    elif values.type in TEXT_TYPES and (readable := is_utf8(values)).false_count:
        values = pc.if_else(readable, values, None)
    text = pc.utf8_trim_whitespace(values.cast(pa.string()))
    if pc.string_is_ascii(text).false_count:
        text = change_matching(text, _COMBINING, _composed)
    return pc.if_else(pc.equal(pc.binary_length(text), 0), NO_TEXT, text)


def as_names(column: pa.Array) -> pa.DictionaryArray:
    """Ids stay as written: `007` is not `7`, and `NA` is a name."""
    return recode(encode(column), as_text)


def as_categories(
    column: pa.Array, decimal: str | None = None, order: Sequence[str] = ()
) -> pa.DictionaryArray:
    """`5` and `5.0` are one category, as are `TRUE` and `true`.

    A category that `order` lists, in whichever letter case, is spelled as it is there.
    """

    def spelled(values: pa.Array) -> pa.Array:
        text = _canonical(values, decimal)
        if not order:
            return text
        listed = _canonical(names := pa.array(order, pa.string()), decimal)
        in_any_case = pc.index_in(pc.utf8_lower(text), pc.utf8_lower(listed))
        return pc.coalesce(names.take(pc.coalesce(pc.index_in(text, listed), in_any_case)), text)

    return recode(encode(column), spelled)


def as_seconds(durations: pa.Array) -> pa.Array:
    ticks = durations.cast(pa.int64()).cast(pa.float64(), safe=False)
    return pc.divide(ticks, _TICKS_IN_A_SECOND[durations.type.unit])


def change_matching(
    text: pa.Array, pattern: str, change: Callable[[pa.Array], pa.Array]
) -> pa.Array:
    """Apply a slow change only to the texts in which the regular expression is found."""
    which = pc.match_substring_regex(text, pattern).fill_null(False)
    if not which.true_count:
        return text
    return pc.replace_with_mask(text, which, change(text.filter(which)))


def _canonical(values: pa.Array, decimal: str | None) -> pa.Array:
    """`1.000` may be a thousand, so it becomes `1` only if the point is the decimal mark."""
    zeros = r"^(-?\d+)(\.00?|\.0000+" + (f"|[{decimal}]0+)$" if decimal else ")$")
    without_zeros = partial(pc.replace_substring_regex, pattern=zeros, replacement=r"\1")
    text = change_matching(as_text(values), zeros, without_zeros)
    truth = pc.is_in(text, pa.array(["True", "TRUE", "False", "FALSE"]))
    return pc.if_else(truth, pc.ascii_lower(text), text)


def _composed(text: pa.Array) -> pa.Array:
    """Older releases of Arrow decompose when asked to compose."""
    return pa.array([unicodedata.normalize("NFC", each) for each in text.to_pylist()], pa.string())


def _whole_or_not(numbers: pa.Array) -> pa.Array:
    """Floats as text, whole ones like integers: a missing value makes pandas turn ids to floats."""
    whole = pc.and_(pc.equal(pc.trunc(numbers), numbers), pc.less(pc.abs(numbers), 2.0**63))
    integers = pc.if_else(whole, numbers, None).cast(pa.int64(), safe=False).cast(pa.string())
    return pc.if_else(pc.is_nan(numbers), NO_TEXT, pc.coalesce(integers, numbers.cast("string")))


def _without_padding(decimals: pa.Array) -> pa.Array:
    """A warehouse's NUMERIC has nine places, with which Arrow writes 0 as `0E-9`."""
    text = pc.replace_substring_regex(decimals.cast(pa.string()), r"^0(\.0*)?E.*", "0")
    return pc.replace_substring_regex(text, r"(?:\.0*|(\.\d*[1-9])0*)(E.*|)$", r"\1\2")
