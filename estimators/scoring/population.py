"""Learn a window's population from a sample: its rings first, then the honest remainder."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..batches import MAX_BAD_FRACTION, Batches, Floats, Mask
from .centres import Centres, Cover, smoothed
from .contrast import WILD
from .honest import Continuum, Scatter, fit_scatter
from .rings import PILE, Group, examine_group
from .window import Window

# The sources around a centre vouch for each other if they are a tenth of all, within these bounds.
FEWEST_PEERS = (2.5, 8)
# This many trusted sources in a group make it honest; one could be a mistake in the list.
WITNESSES = 3
# Log odds that each known-bad member adds to a group's being a ring.
KNOWN_BAD_ODDS = 4.0
# Log odds that a group loses per share of the sources already taken out as rings, over the share
# that could still be: a population that keeps falling apart is likelier one of many honest kinds.
FRAGMENTED_ODDS, LEAST_ROOM = 1.5, 0.03
# One ring may take several centres: those that are this much nearer each other than the mean.
CLOSE = 0.6
# Log odds from which a group is taken out of the honest sources, and below which it is forgotten.
CONFIRMED, NEGLIGIBLE = 1, -8
# This many nearest pairs of a group's centres and others must have a valley between them. It must
# gain a quarter of what the group's own did, or this much for each plain member of the smaller.
BRIDGES, GAIN_PER_SOURCE = 3, 0.15
# Each pass can find as many rings as a column has centres.
MOST_PASSES = 6


@dataclass(frozen=True)
class Population:
    """What a sample showed. Each tuple but `groups` has an entry for each column."""

    groups: tuple[Group, ...]
    rough: tuple[Scatter, ...]  # about the filter's estimate, before rings were known
    honest: tuple[Scatter | Continuum, ...]
    covers: tuple[Centres, ...]
    weights: Floats  # each sampled source's chance of being in no ring


def independent_records(scatters: Sequence[Scatter], columns: Sequence[Batches]) -> Floats:
    """[sources, columns]."""
    pairs = zip(scatters, columns, strict=True)
    return np.column_stack([scatter.independent(batches.sizes) for scatter, batches in pairs])


def learn_population(sample: Window, rough: Sequence[Scatter], weights: Floats) -> Population:
    """`weights` leave out the sources that are known to be copies."""
    search = _RingSearch(sample, rough, weights)
    search.run()
    weights = np.where(sample.trusted, 1, search.weights * ~sample.known_bad)
    fits = [
        _fit_honest(search.cover(c, weights), search.covers[c], scatter, batches, sample.trusted)
        for c, (batches, scatter) in enumerate(zip(sample.columns, rough, strict=True))
    ]
    honest, covers = zip(*fits, strict=True)
    return Population(tuple(search.groups), tuple(rough), honest, covers, weights)


def _fit_honest(
    cover: Cover, centres: Centres, rough: Scatter, batches: Batches, trusted: Mask
) -> tuple[Scatter | Continuum, Centres]:
    """The scatter of the sources that `cover` weighs, about those centres that enough share."""
    weights = cover.weights
    if len(centres.shares) == 1 and weights[batches.sizes > 0].min() == 1:
        return rough, centres  # nothing has been learned since
    pooled = smoothed((weights * batches.votes) @ batches.shares)[None]
    keep = weights @ centres.members >= np.clip(weights.sum() / 10, *FEWEST_PEERS)
    keep |= trusted @ centres.members > WITNESSES - 0.5
    if centres.typical_distance(pooled[0], weights) > WILD:
        return fit_scatter(batches, weights, pooled, np.ones(1)), centres
    single = cover.refit(rough.centres, np.ones(1))
    overall = fit_scatter(batches, weights, single.distributions, single.shares)
    if keep.sum() < 2:
        return overall, single
    centres = cover.refit(centres.distributions[keep], centres.shares[keep])
    near = fit_scatter(batches, weights, centres.distributions, centres.shares)
    return Continuum(near, overall, centres.dispersion), centres


class _RingSearch:
    """Covers the sources with centres, takes out those that are rings, and covers the rest anew."""

    def __init__(self, sample: Window, rough: Sequence[Scatter], weights: Floats) -> None:
        self.sample, self.rough, self.weights = sample, rough, weights
        self.records = independent_records(rough, sample.columns)
        self.heads = sample.heads
        self.groups: list[Group] = []
        self.covers = self._grow([None] * len(rough))

    def cover(self, column: int, weights: Floats) -> Cover:
        batches = self.sample.columns[column]
        independent = Batches(batches.shares, self.records[:, column], batches.votes)
        return Cover(independent, weights, self.rough[column].centres[0])

    def run(self) -> None:
        everyone, whole = self.weights, self.covers
        for _ in range(MOST_PASSES):
            known = len(self.groups)
            doubtful = self._take_rings()
            if self.heads @ (everyone - self.weights) > MAX_BAD_FRACTION:
                # So many separate groups that none is the honest one: they are how sources differ.
                self.weights, self.groups, self.covers = everyone, [], whole
                return
            if len(self.groups) == known:
                break
            self.covers = self._grow(self.covers)
        self.groups += doubtful

    def _grow(self, earlier: Sequence[Centres | None]) -> list[Centres]:
        hint = self.sample.known_bad
        return [self.cover(c, self.weights).grow(hint, old) for c, old in enumerate(earlier)]

    def _take_rings(self) -> list[Group]:
        """Test each centre, the outermost first. Return the groups that stay in doubt."""
        before, untested, doubtful = self.weights, self.weights, []
        for members in _candidates(self.covers):
            if untested @ members < before @ members / 2:
                continue  # a group that another centre has led to
            group = self._examine_jointly(members)
            if not group:
                continue
            members = self._members(group)
            vouched = (members[self.sample.trusted] > 0.8).sum() >= WITNESSES
            if vouched or self._is_majority(members):
                continue
            if group.log_odds > NEGLIGIBLE / 2 and self._is_bridged(group, members):
                continue
            listed = (members[self.sample.known_bad] > 0.8).sum()
            taken = self.heads @ (1 - self.weights)
            room = MAX_BAD_FRACTION - taken - self.heads @ (self.weights * members)
            crowding = FRAGMENTED_ODDS * taken / max(float(room), LEAST_ROOM)
            group = group.strengthened(KNOWN_BAD_ODDS * listed - crowding)
            if group.log_odds > NEGLIGIBLE / 4:
                untested = untested * (1 - members)
            if group.log_odds > CONFIRMED:
                self.groups.append(group)
                self.weights = self.weights * (1 - members)
            elif group.log_odds > NEGLIGIBLE:
                doubtful.append(group)
        return doubtful

    def _examine_jointly(self, members: Floats) -> Group | None:
        """One column's centre chose the members, so aim again once the others have had a say."""
        group = self._examine(members)
        if not group or len(self.covers) == 1 or group.log_odds < 2 * NEGLIGIBLE:
            return group
        joint = self._examine(self._members(group)) or group
        return joint.strengthened(max(group.log_odds - joint.log_odds, 0))

    def _examine(self, members: Floats) -> Group | None:
        if self._is_majority(members):
            return None
        return examine_group(self.sample.columns, self.records, self.covers, self.weights, members)

    def _is_bridged(self, group: Group, members: Floats) -> bool:
        """Whether no valley parts the group from the rest where their centres come nearest.

        A line from the mean may cross empty space that a curved continuum goes around.
        """
        centres = self.covers[group.parts.argmax()]
        inside = (self.weights * (members - 0.5)) @ centres.members > 0
        if not 0 < inside.sum() < len(inside) - 1:
            return False
        pairs = np.argwhere(np.outer(inside, ~inside))
        rest = centres.shares * ~inside / (centres.shares @ ~inside)
        # A gap much wider than the rest's own centres lie apart needs no closer look.
        pairs = pairs[centres.apart[*pairs.T] < 2 * rest @ centres.apart @ rest]
        for pair in pairs[np.argsort(centres.apart[*pairs.T])[:BRIDGES]]:
            near, far = centres.members.T[pair]
            weights, side = self.weights * (near + far), near / (near + far + 1e-12)
            plain = min(weights @ (near > 0.9), weights @ (far > 0.9))
            if plain < min(self.weights @ near, self.weights @ far) / 10:
                continue  # records too few to show a valley between these two, or its absence
            gap = examine_group(self.sample.columns, self.records, self.covers, weights, side)
            needed = min(group.bump.gain / 4, GAIN_PER_SOURCE * plain)
            if not gap or gap.bump.gain < needed or gap.bump.rise < PILE:
                return True
        return False

    def _members(self, group: Group) -> Floats:
        return group.members(self.sample.columns, self.records)

    def _is_majority(self, members: Floats) -> bool:
        return bool(self.heads @ (self.weights * (members - 0.5)) > 0)


def _candidates(covers: Sequence[Centres]) -> list[Floats]:
    """The members of each centre and of those close to it, the furthest from the mean first."""
    found: list[tuple[float, Floats]] = []
    for centres in covers:
        out = np.linalg.norm(np.sqrt(centres.distributions) - np.sqrt(centres.mean), axis=1)
        for group in np.unique(centres.apart <= CLOSE * np.minimum.outer(out, out), axis=0):
            if not group.all():
                found.append((out[group].mean(), (centres.members @ group).clip(max=1)))
    return [members for _, members in sorted(found, key=lambda pair: -pair[0])]
