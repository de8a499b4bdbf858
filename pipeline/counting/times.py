"""Times as people and programs write them, to microseconds since 1970 UTC."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...monitors.counting.coded import codes, encode
from ...monitors.errors import ConfigError
from .fields import as_text

SECOND = 1_000_000
UNREADABLE = np.iinfo(np.int64).min
EARLIEST, LATEST = np.array(["1900", "2200"], "datetime64[us]").astype(np.int64).tolist()

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_DIRECTIVES = {
    "Y": r"(?P<year>\d{4})",
    "y": r"(?P<short_year>\d\d)",
    "m": r"(?P<month>\d\d?)",
    "d": r"(?P<day>\d\d?)",
    "f": r"(?P<fraction>\d+)",
    "M": r"(?P<minute>\d\d?)",
    "S": r"(?P<second>\d\d?)",
    "p": r"(?P<half>[ap])\.?m\.?",
    "%": "%",
    **dict.fromkeys("HI", r"(?P<hour>\d\d?)"),
    **dict.fromkeys("bB", rf"(?P<month_name>{'|'.join(_MONTHS)})[a-z]*\.?"),
    **dict.fromkeys("aA", r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*"),
    **dict.fromkeys(
        "zZ", r"(?:z|utc|gmt)?(?:(?P<sign>[+-])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?"
    ),
}
_CLOCK = r"(?:(?:t|,? +|:|_)%H:%M(?::%S(?:[.,]%f)?)? *(?:%p)?)? *%z"
_UNAMBIGUOUS = [
    rf"%Y[-/.]%m[-/.]%d{_CLOCK}",
    rf"(?:%a,? +)?%d(?:st|nd|rd|th|\.)?[-/ ]*%b[-/, ]*%Y{_CLOCK}",
    rf"(?:%a,? +)?%b[-/ ]+%d(?:st|nd|rd|th)?[-/, ]+%Y{_CLOCK}",
    r"(?:%a +)?%b +%d +%H:%M:%S +%z *%Y",
    r"%Y%m%dt%H%M%S(?:\.%f)?%z",
]
DATE_ORDERS = {
    "day-first": rf"%d[-/.]%m[-/.]%Y{_CLOCK}",
    "month-first": rf"%m[-/.]%d[-/.]%Y{_CLOCK}",
}
_SPREADSHEET_1970 = 25_569  # a spreadsheet counts days from the end of 1899
_RETRIED_ROWS = 8_192  # at a time, when a few odd values spoil the quick conversion of a column


def parse_times(column: pa.Array, time_format: str | None = None) -> np.ndarray:
    """`UNREADABLE` where a value is no time.

    ISO 8601, epoch numbers and spellings with a month's name need no format. `time_format` is
    `day-first`, `month-first`, `epoch`, `spreadsheet` or a strptime format.

    >>> parse_times(pa.array(["1970-01-01T01:00:01+01:00", "2", "Jan 1, 1970 0:00:03"])) // SECOND
    array([1, 2, 3])
    """
    if pa.types.is_dictionary(column.type):
        return np.append(parse_times(column.dictionary, time_format), UNREADABLE)[codes(column)]
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        return _micros(column)
    if time_format in (None, "epoch") and _is_number(column.type):
        return _from_epoch(column)
    if time_format is None and (quick := _convert_alike(column)) is not None:
        return quick
    distinct = encode(column)
    times = _parse_text(as_text(distinct.dictionary), time_format)
    return np.append(times, UNREADABLE)[codes(distinct)]


def _convert_alike(column: pa.Array) -> np.ndarray | None:
    """Arrow's own conversion, if the first value is ISO 8601 or a number."""
    for kind in (pa.timestamp("us"), pa.timestamp("us", "UTC"), pa.int64(), pa.float64()):
        try:
            column[:1].cast(pa.string()).cast(kind)
        except pa.ArrowException:
            continue
        try:
            return parse_times(column.cast(pa.string()).cast(kind))
        except pa.ArrowInvalid:
            if len(column) <= _RETRIED_ROWS:
                return None
            starts = range(0, len(column), _RETRIED_ROWS)
            return np.concatenate([parse_times(column.slice(at, _RETRIED_ROWS)) for at in starts])
    return None


def _parse_text(text: pa.Array, time_format: str | None) -> np.ndarray:
    text = pc.utf8_lower(pc.replace_substring_regex(text, r"[\x{a0}\x{202f}]", " "))
    times = np.full(len(text), UNREADABLE)
    spellings = _UNAMBIGUOUS
    if time_format in (None, "epoch", "spreadsheet"):
        numeric = pc.match_substring_regex(text, r"^-?\d+([.,]\d*)?(e\+?\d+)?$").fill_null(False)
        numbers = pc.replace_substring(text.filter(numeric), ",", ".").cast(pa.float64())
        if time_format == "spreadsheet":
            numbers = pa.array(np.round((numbers.to_numpy() - _SPREADSHEET_1970) * 86_400))
        times[numeric.to_numpy(zero_copy_only=False)] = _from_epoch(numbers)
    elif time_format:
        spellings = [DATE_ORDERS.get(time_format) or re.escape(time_format), *spellings]
    for spelling in spellings:
        if len(left := np.flatnonzero(times == UNREADABLE)):
            times[left] = _from_parts(pc.extract_regex(text.take(left), _pattern(spelling)))
    return times


def _pattern(spelling: str) -> str:
    letters = re.findall("%(.?)", spelling.replace("%%", ""))
    once = len(set(letters)) == len(letters)
    if not (once and "d" in letters and set(letters) <= set(_DIRECTIVES)):
        known = " ".join(f"%{letter}" for letter in _DIRECTIVES)
        raise ConfigError(
            "time_format must be day-first, month-first, epoch, spreadsheet, or a date written "
            f"with these, each at most once: {known}"
        )
    return "(?i)^" + re.sub("%(.)", lambda found: _DIRECTIVES[found[1]], spelling) + "$"


def _from_parts(parts: pa.StructArray) -> np.ndarray:
    """Unlike strptime, this refuses 30 February."""

    def text(name: str) -> pa.Array:
        if parts.type.get_field_index(name) < 0:
            return pa.repeat("", len(parts))
        return pc.struct_field(parts, name).fill_null("")

    def number(name: str) -> np.ndarray:
        return pc.utf8_lpad(text(name), 1, "0").cast(pa.int64()).to_numpy()

    def choice(name: str, options: list[str]) -> np.ndarray:
        return pc.index_in(text(name), pa.array(options)).fill_null(-1).to_numpy()

    year = number("year")
    year = np.where(choice("year", [""]) == 0, 1969 + (number("short_year") - 69) % 100, year)
    month = number("month") + choice("month_name", _MONTHS) + 1
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (number("day") - 1)
    hour, minute, second = number("hour"), number("minute"), number("second")
    valid = (days.astype("datetime64[M]") == months) & (month >= 1) & (month <= 12)
    valid &= (hour * 60 + minute <= 24 * 60) & (minute < 60) & (second <= 60)

    half = choice("half", ["a", "p"])
    hour = np.where(half < 0, hour, hour % 12 + 12 * half)
    zone = number("zone_hour") * 60 + number("zone_minute")
    minute = minute + np.where(choice("sign", ["-"]) == 0, zone, -zone)
    micros = pc.utf8_slice_codeunits(pc.utf8_rpad(text("fraction"), 6, "0"), 0, 6)
    seconds = ((days.astype(np.int64) * 24 + hour) * 60 + minute) * 60 + second
    return np.where(valid, seconds * SECOND + micros.cast(pa.int64()).to_numpy(), UNREADABLE)


def _from_epoch(column: pa.Array) -> np.ndarray:
    """Each number's size tells its unit: 1e11 is the year 5138 in seconds and 1973 in ms."""
    numbers = column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    unit = np.searchsorted([1e11, 1e14, 1e17], np.abs(numbers), side="right")
    micros = np.clip(numbers * np.array([1e6, 1e3, 1, 1e-3])[unit], EARLIEST - 1, LATEST)
    times = np.where(np.isnan(micros), UNREADABLE, micros.round()).astype(np.int64)
    if column.type == pa.int64():  # a float cannot hold nanoseconds, and could round up
        return np.where(np.abs(numbers) >= 1e17, column.fill_null(0).to_numpy() // 1_000, times)
    return times


def _micros(column: pa.Array) -> np.ndarray:
    times = column.cast(pa.timestamp("us", getattr(column.type, "tz", None)), safe=False)
    micros = times.view(pa.int64())
    return (micros.fill_null(UNREADABLE) if micros.null_count else micros).to_numpy()


def _is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind)
