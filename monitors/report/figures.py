"""Numbers and times as they are shown."""

import math
import re

from ..results import Amounts, Profile
from ..windows import ALL_TIME, Window, iso


def share(fraction: float) -> str:
    """A percentage that is 0% or 100% only when exactly so.

    >>> share(0.0384), share(0.0001), share(1)
    ('3.8%', '<0.1%', '100%')
    """
    if fraction < 1e-9 or fraction > 1 - 1e-9:
        return f"{fraction:.0%}"
    return "<0.1%" if fraction < 0.001 else ">99.9%" if fraction > 0.999 else f"{fraction:.1%}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def rounded(number: float, width: float) -> str:
    """A number down to the third digit of `width`."""
    decimals = 2 - math.floor(math.log10(min(width, 1e15)))
    if decimals > 8 or abs(number) >= 1e12:
        return f"{number:.6g}"
    return f"{number:z,.{max(decimals, 0)}f}"


def figure(number: float, span: float) -> str:
    """A number of any size, with two digits of the `span` that it is compared with, if any.

    >>> figure(12345.6, 500), figure(1013.254, 0.5), figure(0.012345, 0), figure(3e20, 1)
    ('12,346', '1,013.25', '0.0123', '3e+20')
    """
    text = rounded(number, 10 * span if span > 0 else abs(number) or 1)
    return re.sub(r"\.0*$|(\.\d*[1-9])0+$", r"\1", text)


def amount(number: float, like: Amounts) -> str:
    """A number with the digits that matter in a distribution `like` this one."""
    return rounded(number, like.quantiles[95] - like.quantiles[5] or abs(like.mean) or 1)


def share_range(profile: Profile, cell: int) -> str:
    """The interval of a genuine share. Results of format 1 have none."""
    if not profile.genuine_low:
        return ""
    return f"{share(profile.genuine_low[cell])} to {share(profile.genuine_high[cell])}"


def amounts_range(profile: Profile, percentile: int | None) -> str:
    """The interval of a genuine percentile, or else of the mean."""
    if not (profile.genuine_amounts_interval and (like := profile.genuine_amounts)):
        return ""
    ends = (
        e.mean if percentile is None else e.quantiles[percentile]
        for e in profile.genuine_amounts_interval
    )
    return " to ".join(amount(end, like) for end in ends)


def moment(seconds: int) -> str:
    return iso(seconds).replace("T", " ").removesuffix("Z").removesuffix(":00")


def period(window: Window) -> str:
    """A window, without what its end repeats of its start.

    >>> period(Window(3600, 7200))
    '1970-01-01 01:00 to 02:00 UTC'
    """
    if window == ALL_TIME:
        return "All records"
    start, end = moment(window.start), moment(window.end)
    return f"{start} to {end.removeprefix(start[:11])} UTC"
