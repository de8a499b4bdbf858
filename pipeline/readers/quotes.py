"""Which bytes of a CSV text lie within quotes, found without a loop over the text."""

from collections.abc import Iterable, Sequence

import numpy as np

MAX_QUOTED_BYTES = 16 << 20

_QUOTE, _LF, _CR = b'"\n\r'


class Quotes:
    """The quoted fields of a text that ends in a newline. None reaches past one of `file_starts`.

    Only odd runs of quote marks count. One at the start of a field opens or closes. One elsewhere
    closes, or is an inch mark in an unquoted field. Those are Arrow's rules, by which a stray quote
    swallows every record up to the next. So here a quote opens only if it is closed on its own
    line, or at the end of a field.
    """

    def __init__(self, text: np.ndarray, separator: str, file_starts: Iterable[int] = ()) -> None:
        marks = np.flatnonzero(text == _QUOTE)
        runs = np.flatnonzero(np.diff(marks, prepend=-2) > 1)
        lengths = np.diff(runs, append=len(marks))
        odd = lengths & 1 == 1
        self._starts = starts = marks[runs[odd]]

        is_edge = np.isin(np.arange(256), [ord(separator), _LF, _CR])
        starts_field, ends_field = is_edge[text[starts - 1]], is_edge[text[starts + lengths[odd]]]
        line_end = _next(np.flatnonzero((text == _LF) | (text == _CR)), starts)
        reach = np.minimum(_next([*file_starts, len(text)], starts), starts + MAX_QUOTED_BYTES)
        closer = np.append(starts[1:], len(text))
        closed = (closer < line_end) | (np.append(ends_field[1:], False) & (closer < reach))

        # A run that does not toggle leaves us outside, so count the toggles since the last such.
        toggles = starts_field & closed
        seen = np.cumsum(toggles)
        since = seen - np.maximum.accumulate(np.where(toggles, 0, seen))
        self._inside = np.append(False, since & 1 == 1)
        self.unclosed = starts[starts_field & ~closed & ~self._inside[:-1]]
        """The offsets of the stray quotes."""
        self.undecided = np.intersect1d(self.unclosed[-1:], starts[-1:])
        """That of the last, if more text could yet close it."""

    def outside(self, offsets: np.ndarray) -> np.ndarray:
        """Those of the offsets that no quoted field covers."""
        return offsets[~self._inside[np.searchsorted(self._starts, offsets)]]


def surely_closed(data: bytes | bytearray, separator: str, end: int) -> bool:
    """The quick test: the last quote mark before `end` is not one that could open a field."""
    last = data.rfind(b'"', 0, end)
    return last < 0 or (last > 0 and data[last - 1] not in (ord(separator), _QUOTE, _LF, _CR))


def _next(bounds: Sequence[int] | np.ndarray, offsets: np.ndarray) -> np.ndarray:
    return np.asarray(bounds)[np.searchsorted(bounds, offsets, side="right")]
