"""Learn a window's population from a sample: its rings first, then the honest remainder."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .batches import Batches, Floats
from .centres import Centres, Cover
from .honest import Continuum, Scatter, fit_scatter
from .rings import Group, examine_group
from .window import Window

# The sources around a centre vouch for each other if they are a tenth of all, within these bounds.
FEWEST_PEERS = (2.5, 8)
# This many trusted sources in a group make it honest; one could be a mistake in the list.
WITNESSES = 3
# Log odds that each known-bad member adds to a group's being a ring.
KNOWN_BAD_ODDS = 2.0
# One ring may take several centres: those that are this much nearer each other than the mean.
CLOSE = 0.6
# Log odds from which a group is taken out of the honest sources, and below which it is forgotten.
CONFIRMED, NEGLIGIBLE = 0.5, -4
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


def learn_population(
    sample: Window, rough: Sequence[Scatter], weights: Floats, max_bad_fraction: float
) -> Population:
    """`weights` leave out the sources that are known to be copies."""
    search = _RingSearch(sample, rough, weights)
    search.run(max_bad_fraction)
    weights = np.where(sample.trusted, 1, search.weights * ~sample.known_bad)
    honest: list[Scatter | Continuum] = []
    covers = []
    for column, batches in enumerate(sample.columns):
        cover, centres = search.cover(column, weights), search.covers[column]
        single = cover.refit(rough[column].centres, np.ones(1))
        overall = rough[column]
        if (weights < ~sample.known_bad).any() or len(centres.shares) > 1:
            overall = fit_scatter(batches, weights, single.distributions, single.shares)
        keep = weights @ centres.members >= np.clip(weights.sum() / 10, *FEWEST_PEERS)
        keep |= sample.trusted @ centres.members > WITNESSES - 0.5
        if keep.sum() > 1 and search.has_majority:
            centres = cover.refit(centres.distributions[keep], centres.shares[keep])
            near = fit_scatter(batches, weights, centres.distributions, centres.shares)
            honest.append(Continuum(near, overall, centres.dispersion))
        else:
            centres = centres if not search.has_majority else single
            honest.append(overall)
        covers.append(centres)
    return Population(tuple(search.groups), tuple(rough), tuple(honest), tuple(covers), weights)


class _RingSearch:
    """Covers the sources with centres, takes out those that are rings, and covers the rest anew."""

    def __init__(self, sample: Window, rough: Sequence[Scatter], weights: Floats) -> None:
        self.sample, self.rough, self.weights = sample, rough, weights
        self.records = independent_records(rough, sample.columns)
        heads = np.max([batches.heads for batches in sample.columns], axis=0)
        self.heads = heads / heads.sum()
        self.groups: list[Group] = []
        self.covers = self._grow()
        self.has_majority = True

    def cover(self, column: int, weights: Floats) -> Cover:
        batches = self.sample.columns[column]
        independent = Batches(batches.shares, self.records[:, column], batches.votes)
        return Cover(independent, weights, self.rough[column].centres[0])

    def run(self, max_bad_fraction: float) -> None:
        everyone, whole = self.weights, self.covers
        for _ in range(MOST_PASSES):
            known = len(self.groups)
            doubtful = self._take_rings()
            if self.heads @ (everyone - self.weights) > max_bad_fraction:
                # So many separate groups that none is the honest one: they are how sources differ.
                self.groups = [replace(group, clear=0) for group in self.groups]
                self.weights, self.covers = everyone, whole
                self.has_majority = False
                return
            if len(self.groups) == known:
                break
            self.covers = self._grow()
        self.groups += doubtful

    def _grow(self) -> list[Centres]:
        columns = range(len(self.sample.columns))
        return [self.cover(c, self.weights).grow(self.sample.known_bad) for c in columns]

    def _take_rings(self) -> list[Group]:
        """Test each centre, the outermost first. Return the groups that stay in doubt."""
        before, doubtful = self.weights, []
        for members in _candidates(self.covers):
            if self.weights @ members < before @ members / 2:
                continue  # a ring that was just taken out
            group = self._examine(members)
            if group and len(self.covers) > 1 and group.bump.gain > 1:
                # One column's centre chose the members, so the others have not yet had their say.
                group = self._examine(self._members(group))
            if not group:
                continue
            members = self._members(group)
            if (members[self.sample.trusted] > 0.8).sum() >= WITNESSES or self._is_majority(
                members
            ):
                continue
            group = group.strengthened(
                KNOWN_BAD_ODDS * (members[self.sample.known_bad] > 0.8).sum()
            )
            if group.log_odds > CONFIRMED:
                self.groups.append(group)
                self.weights = self.weights * (1 - members)
            elif group.log_odds > NEGLIGIBLE:
                doubtful.append(group)
        return doubtful

    def _examine(self, members: Floats) -> Group | None:
        if self._is_majority(members):
            return None
        return examine_group(self.sample.columns, self.records, self.covers, self.weights, members)

    def _members(self, group: Group) -> Floats:
        odds = group.odds(self.sample.columns, self.records)
        return odds / (1 + odds)

    def _is_majority(self, members: Floats) -> bool:
        return self.heads @ (self.weights * members) > 0.5


def _candidates(covers: Sequence[Centres]) -> list[Floats]:
    """The members of each centre and of those close to it, the furthest from the mean first."""
    found: list[tuple[float, Floats]] = []
    for centres in covers:
        roots = np.sqrt(centres.distributions)
        out = np.linalg.norm(roots - np.sqrt(centres.mean), axis=1)
        close = np.linalg.norm(roots - roots[:, None], axis=2) <= CLOSE * np.minimum.outer(out, out)
        for group in np.unique(close, axis=0):
            if not group.all():
                found.append((out[group].mean(), centres.members @ group))
    return [members for _, members in sorted(found, key=lambda pair: -pair[0])]
