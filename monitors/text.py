"""Users' text, made harmless where it is shown."""

import re

import pyarrow as pa
import pyarrow.compute as pc

# Control characters, line separators and the marks that reverse the direction of text.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str, width: int = 400) -> str:
    r"""One line that cannot drive a terminal.

    >>> print(printable("a\x1b[2J"))
    a\x1b[2J
    """
    shown = _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text[: width + 1])
    return shown if len(shown) <= width else shown[: width - 1] + "…"


def defuse_formulas(cells: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Put an apostrophe before text that a spreadsheet would run. Plain numbers stay."""
    risky = pc.match_substring_regex(cells, r"^[=+\-@\t\r]")
    if not pc.any(risky).as_py():
        return cells
    number = pc.match_substring_regex(cells, r"^[+-]\d*[.,]?\d+([eE][+-]?\d+)?$")
    return pc.if_else(pc.and_not(risky, number), pc.binary_join_element_wise("'", cells, ""), cells)
