"""Reading written dates. Arrow's strptime has no fractions of a second, and takes 30 February."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...monitors.counting.coded import encode
from ...monitors.errors import ConfigError

SECOND = 1_000_000
UNREADABLE = np.iinfo(np.int64).min

_MAX_DATE_BYTES = 100  # the wordiest spelling has about 60
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_DIRECTIVES = {
    "Y": r"(?P<year>\d{4})",
    "y": r"(?P<short_year>\d\d)",
    "m": r"(?P<month>\d\d?)",
    "d": r"(?P<day>\d\d?)",
    "f": r"(?P<fraction>\d{1,6})\d*",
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
_CLOCK = r"(?:(?:t|,? +|:|_)%H:%M(?::%S(?:[.,]%f)?)? *+(?:%p)?)? *+%z"
_UNAMBIGUOUS = [
    rf"%Y[-/.]%m[-/.]%d{_CLOCK}",
    rf"(?:%a,? +)?%d(?:st|nd|rd|th|\.)?[-/ ]*%b[-/, ]*%Y{_CLOCK}",
    rf"(?:%a,? +)?%b[-/ ]+%d(?:st|nd|rd|th)?[-/, ]+%Y{_CLOCK}",
    r"(?:%a +)?%b +%d +%H:%M:%S +%z *%Y",
    r"%Y%m%dt%H%M%S(?:\.%f)?%z",
    r"%Y-%m-%d[t ]%H%z",
]
DATE_ORDERS = {
    "day-first": rf"%d[-/.]%m[-/.]%Y{_CLOCK}",
    "month-first": rf"%m[-/.]%d[-/.]%Y{_CLOCK}",
}
_WORDS = {
    "month_name": {name.encode(): number for number, name in enumerate(_MONTHS, 1)},
    "half": {b"a": 1, b"p": 2},
    "sign": {b"+": 1, b"-": -1},
}
_TO_SHAPE = bytes.maketrans(b"123456789", b"0" * 9).lower()


class Shapes:
    """Texts without nulls, grouped by their shape: the text in lower case with 0 for each digit.

    A column has few shapes. So only those meet a regular expression, which tells where each part
    of the date stands, and then the digits are read from there in all texts at once.
    """

    def __init__(self, text: pa.StringArray) -> None:
        _, offsets, data = text.buffers()
        self._bytes = np.frombuffer(data, np.uint8)
        self._starts = np.frombuffer(offsets, np.int32)[text.offset :][: len(text)]
        zeroed = pa.py_buffer(data.to_pybytes().translate(_TO_SHAPE))
        buffers = [None, offsets, zeroed]
        shapes = encode(pa.Array.from_buffers(pa.binary(), len(text), buffers, offset=text.offset))
        self._shapes, self._codes = shapes.dictionary, shapes.indices.to_numpy().astype(np.intp)

    def match(self, pattern: str) -> np.ndarray:
        """For each text, whether its shape holds the regular expression."""
        return np.asarray(pc.match_substring_regex(self._shapes, pattern))[self._codes]

    def read_dates(self, time_format: str | None) -> np.ndarray:
        """Microseconds since 1970, or `UNREADABLE`. Unambiguous spellings are always read."""
        spellings = [_spelling(time_format), *_UNAMBIGUOUS] if time_format else _UNAMBIGUOUS
        patterns = [_compile(spelling) for spelling in spellings]
        found = [_first_match(patterns, shape) for shape in self._shapes.to_pylist()]

        def number(name: str, absent: int = 0, digits: int = 0) -> np.ndarray:
            return self._number([parts.get(name, (0, 0)) for parts in found], absent, digits)

        def word(name: str) -> np.ndarray:
            return np.array([parts.get(name, 0) for parts in found], np.int8)[self._codes]

        year = number("year", -1)
        year = np.where(year < 0, 1969 + (number("short_year") - 69) % 100, year)
        month = np.where(named := word("month_name"), named, number("month", 1))
        months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
        days = months.astype("datetime64[D]") + (number("day", 1) - 1)
        hour, minute, second = number("hour"), number("minute"), number("second")
        half, zone = word("half"), number("zone_hour") * 60 + number("zone_minute")
        valid = np.array([bool(parts) for parts in found], bool)[self._codes]
        valid &= (month >= 1) & (month <= 12) & (days.astype("datetime64[M]") == months)
        valid &= (hour * 60 + minute <= 24 * 60) & (minute < 60) & (second <= 60) & (zone < 24 * 60)

        hour = np.where(half, hour % 12 + 12 * (half - 1), hour)
        minutes = (days.astype(np.int64) * 24 + hour) * 60 + minute - word("sign") * zone
        micros = (minutes * 60 + second) * SECOND + number("fraction", digits=6)
        return np.where(valid, micros, UNREADABLE)

    def _number(self, spans: list[tuple[int, int]], absent: int, digits: int) -> np.ndarray:
        """The number within each shape's span, with zeros put after it up to so many digits."""
        first, stop = np.array(spans, np.int32).reshape(-1, 2).T
        widths = stop - first
        values = np.where(widths, 0, absent).astype(np.int32)[self._codes]
        if widths.any():
            starts, row_widths = self._starts + first[self._codes], widths[self._codes]
            for place in range(widths.max()):
                digit = self._bytes.take(starts + place, mode="clip") - ord("0")
                values = np.where(place < row_widths, 10 * values + digit, values)
        return values * 10 ** (digits - widths)[self._codes] if digits else values


def _spelling(time_format: str) -> str:
    """Like strptime, it takes any run of spaces for one."""
    pattern = re.sub(r"\d", "0", re.escape(" ".join(time_format.split()))).replace(r"\ ", " +")
    return DATE_ORDERS.get(time_format, pattern)


def _compile(spelling: str) -> re.Pattern[bytes]:
    letters = re.findall("%(.?)", spelling)
    parts = [_DIRECTIVES.get(letter) for letter in letters if letter != "%"]
    if None in parts or len(set(parts)) < len(parts) or not {"d", "Y"} & set(letters):
        known = " ".join(f"%{letter}" for letter in _DIRECTIVES)
        raise ConfigError(
            "time_format must be day-first, month-first, epoch, spreadsheet, or a date written "
            f"with these, each at most once: {known}"
        )
    return re.compile(re.sub("%(.)", lambda found: _DIRECTIVES[found[1]], spelling).encode(), re.I)


def _first_match(patterns: list[re.Pattern[bytes]], shape: bytes) -> dict:
    """For each part of the date, the span of its digits or the number that its word means."""
    spaced = shape.replace("\xa0".encode(), b"  ").replace("\u202f".encode(), b"   ")
    for pattern in patterns if len(shape) <= _MAX_DATE_BYTES else ():
        if found := pattern.fullmatch(spaced):
            return {
                name: _WORDS[name][text] if name in _WORDS else found.span(name)
                for name, text in found.groupdict().items()
                if text
            }
    return {}
