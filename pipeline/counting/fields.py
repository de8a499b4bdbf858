"""The meaning of a field as a name, a category or a number, whatever format it came in."""

import pyarrow as pa
import pyarrow.compute as pc

from ...monitors.counting.coded import encode, recode
from ..readers.batch import TEXT_TYPES

_NO_TEXT = pa.scalar(None, pa.string())
_NO_NUMBER = ["na", "n/a", "#n/a", "nan", "null", "none", "nil", "-", "\\n"]
_UTF8 = (
    r"^(?:[\x00-\x7f]|(?:[\xc2-\xdf]|\xe0[\xa0-\xbf]|[\xe1-\xec\xee\xef][\x80-\xbf]|\xed[\x80-\x9f]"
    r"|(?:\xf0[\x90-\xbf]|[\xf1-\xf3][\x80-\xbf]|\xf4[\x80-\x8f])[\x80-\xbf])[\x80-\xbf])*$"
)

_EXPONENT = r"([eE][+-]?\d+)?"
_GROUP = r"[ '\x{a0}\x{202f}\x{2019}]"
POINT_NUMBER = rf"^[+-]?(\d+\.?\d*|\.\d+|[1-9]\d{{0,2}}((,|{_GROUP})\d{{3}})+(\.\d+)?){_EXPONENT}$"
COMMA_NUMBER = rf"^[+-]?(\d+|[1-9]\d{{0,2}}((\.|{_GROUP})\d{{3}})+)(,\d+)?{_EXPONENT}$"


def is_utf8(values: pa.Array) -> pa.Array:
    """False for what is not text. Arrow does not check the strings of a Parquet file."""
    raw = values.cast(pa.large_binary())
    try:
        raw.cast(pa.large_string())
    except pa.ArrowInvalid:
        return pc.match_substring_regex(raw, _UTF8).fill_null(True)
    return pa.repeat(True, len(values))


def as_text(values: pa.Array) -> pa.Array:
    """Text without the spaces around it; null where nothing is left or it is not text."""
    if pa.types.is_floating(values.type):
        values = _whole_or_not(values)
    elif values.type in TEXT_TYPES and (readable := is_utf8(values)).false_count:
        values = pc.if_else(readable, values, None)
    text = pc.utf8_trim_whitespace(values.cast(pa.string()))
    return pc.if_else(pc.equal(pc.binary_length(text), 0), _NO_TEXT, text)


def as_names(column: pa.Array) -> pa.DictionaryArray:
    """Ids stay exactly as written: `007` is not `7`, and `NA` is a name."""
    return recode(encode(column), as_text)


def as_categories(column: pa.Array) -> pa.DictionaryArray:
    """`5` and `5.0` are one category, as are `TRUE` and `true`."""

    def canonical(values: pa.Array) -> pa.Array:
        text = pc.replace_substring_regex(as_text(values), r"^(-?\d+)[.,]0+$", r"\1")
        truth = pc.is_in(text, pa.array(["True", "TRUE", "False", "FALSE"]))
        return pc.if_else(truth, pc.ascii_lower(text), text)

    return recode(encode(column), canonical)


def as_numbers(values: pa.Array, decimal: str | None) -> tuple[pa.Array, pa.Array]:
    """The finite numbers, and beside them the text of what is neither a number nor missing.

    `decimal` decides only the spellings that could be read both ways, such as `1,234`.
    """
    if pa.types.is_integer(values.type) or values.type == pa.float64():
        numbers = values.cast(pa.float64(), safe=False)
    else:
        numbers = _parse_numbers(as_text(values), decimal)
    finite = pc.is_finite(numbers).fill_null(False)
    odd = as_text(values.filter(pc.invert(finite)))
    odd = pc.if_else(pc.is_in(pc.ascii_lower(odd), pa.array(_NO_NUMBER)), _NO_TEXT, odd)
    labels = pc.replace_with_mask(pa.nulls(len(values), pa.string()), pc.invert(finite), odd)
    return pc.if_else(finite, pc.add(numbers, 0.0), None), labels  # adding 0 turns -0 into 0


def _parse_numbers(text: pa.Array, decimal: str | None) -> pa.Array:
    if decimal != ",":
        try:
            return text.cast(pa.float64())
        except pa.ArrowInvalid:
            pass
    text = pc.replace_substring(pc.utf8_normalize(text, "NFKC"), "\N{MINUS SIGN}", "-")
    point = pc.match_substring_regex(text, POINT_NUMBER)
    comma = pc.match_substring_regex(text, COMMA_NUMBER)
    by_point = pc.if_else(point, pc.replace_substring_regex(text, f",|{_GROUP}", ""), _NO_TEXT)
    by_comma = pc.replace_substring(pc.replace_substring_regex(text, rf"\.|{_GROUP}", ""), ",", ".")
    by_comma = pc.if_else(comma, by_comma, _NO_TEXT)
    if decimal is None:
        unsure = pc.and_(pc.and_(point, comma), pc.match_substring(text, ","))
        return pc.if_else(unsure, _NO_TEXT, pc.coalesce(by_point, by_comma)).cast(pa.float64())
    readings = (by_comma, by_point) if decimal == "," else (by_point, by_comma)
    return pc.coalesce(*readings).cast(pa.float64())


def _whole_or_not(numbers: pa.Array) -> pa.Array:
    """Floats as text, whole ones like integers: a missing value makes pandas turn ids to floats."""
    whole = pc.and_(pc.equal(pc.trunc(numbers), numbers), pc.less(pc.abs(numbers), 2.0**63))
    integers = pc.if_else(whole, numbers, None).cast(pa.int64(), safe=False).cast(pa.string())
    return pc.if_else(pc.is_nan(numbers), _NO_TEXT, pc.coalesce(integers, numbers.cast("string")))
