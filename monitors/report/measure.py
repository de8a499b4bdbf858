"""What the flagged sources did to a column, told by one figure."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..counts.alphabet import OTHER, RARE
from ..results import Profile
from .figures import amount, amounts_range, share, share_range
from .names import name

VISIBLE_DISTANCE = 0.02  # under this, reported and genuine bars look the same
PLAIN_KINDS = ("category", "number")
_COMPARISONS = {
    "context": "Each record beside the others on the same item",
    "lockstep": "Ids that a source repeats, or keeps sharing with others",
}


def varies(profile: Profile) -> bool:
    return len(profile.cells) > 1 and any(profile.naive)


def flags_moved(profile: Profile) -> float:
    """The total-variation distance by which the flagged sources moved a column; 0 if unknown."""
    if not any(profile.unflagged):
        return 0.0
    return round(float(np.abs(np.subtract(profile.naive, profile.unflagged)).sum()) / 2, 9)


@dataclass(frozen=True)
class Measure:
    """The figure that best tells what happened to a column: its mean, or one cell's share."""

    column: str
    cell: str | None

    @classmethod
    def of(cls, profile: Profile) -> "Measure":
        """The mean of numbers, unless it hides a change that a cell shows."""
        mean, cell = cls(profile.name, None), cls.inflated(profile)
        if not (means := mean.read(profile)):
            return cell
        if (unflagged := mean.unflagged(profile)) is not None:
            means = means[0], unflagged
        unmoved = len({mean.write(figure, profile) for figure in means}) == 1
        return (
            cell
            if unmoved and (flags_moved(profile) or profile.distance) > VISIBLE_DISTANCE
            else mean
        )

    @classmethod
    def inflated(cls, profile: Profile) -> "Measure":
        """The cell that the flagged sources raised most, or else that is most above genuine."""
        without = profile.unflagged if flags_moved(profile) else profile.genuine
        return cls(profile.name, profile.cells[np.subtract(profile.naive, without).argmax()])

    def __str__(self) -> str:
        if self.cell is None:
            return f"Mean {name(self.column)}"
        return f"Share of {name(self.column)} “{name(self.cell)}”"

    def read(self, profile: Profile) -> tuple[float, float] | None:
        """The reported and the genuine figure, if the profile has them."""
        if profile.name != self.column:
            return None
        if self.cell in profile.cells:
            at = profile.cells.index(self.cell)
            return profile.naive[at], profile.genuine[at]
        if self.cell is None and profile.naive_amounts and profile.genuine_amounts:
            return profile.naive_amounts.mean, profile.genuine_amounts.mean
        unpooled = profile.kind == "category" and not {OTHER, RARE} & set(profile.cells)
        return (0, 0) if self.cell is not None and unpooled else None

    def unflagged(self, profile: Profile) -> float | None:
        """The reported figure without the flagged sources, if they changed the column."""
        if not flags_moved(profile):
            return None
        if self.cell is None:
            return profile.unflagged_mean
        return dict(zip(profile.cells, profile.unflagged, strict=True)).get(self.cell)

    def interval(self, profile: Profile) -> str:
        """Where the truth of the genuine figure lies; empty if the profile does not say."""
        if self.cell is None:
            return amounts_range(profile, None)
        return (
            share_range(profile, profile.cells.index(self.cell))
            if self.cell in profile.cells
            else ""
        )

    def write(self, figure: float, profile: Profile) -> str:
        like = profile.genuine_amounts
        return amount(figure, like) if self.cell is None and like else share(figure)


def headlines(profiles: Sequence[Profile]) -> list[tuple[Measure, Profile]]:
    """Two figures from the first profiles, in the user's own columns if there are any."""
    plain = [profile for profile in profiles if profile.kind in PLAIN_KINDS] or profiles[:1]
    found = {pick(p): p for pick in (Measure.of, Measure.inflated) for p in plain}
    return list(found.items())[:2]


def effect(profile: Profile) -> str:
    """Such as `Mean rating 4.31 as reported, 3.92 genuine (3.85 to 3.97)`."""
    if profile.kind in _COMPARISONS:
        return _COMPARISONS[profile.kind]
    measure = Measure.of(profile)
    reported, genuine = (measure.write(x, profile) for x in measure.read(profile) or ())
    within = f" ({interval})" if (interval := measure.interval(profile)) else ""
    if (unflagged := measure.unflagged(profile)) is not None:
        genuine = f"{measure.write(unflagged, profile)} without the flagged, {genuine}"
    return f"{measure} {reported} as reported, {genuine} genuine{within}"
