"""Find a sample's rings: cluster it, test each cluster, take rings out, and cluster the rest."""

from collections.abc import Sequence

import numpy as np

from ..batches import MAX_BAD_FRACTION, Batches, Floats
from .candidates import PILE, Candidate, examine_group
from .clusters import Clustering, Clusters
from .outliers import Scatter
from .sources import WITNESSES, Sources

# Log odds that each known-bad member adds to a group's being a ring.
KNOWN_BAD_ODDS = 4.0
# Log odds that a group loses per share of the sources already taken out as rings, over the share
# that could still be: a population that keeps falling apart is likelier one of many honest kinds.
FRAGMENTED_ODDS, LEAST_ROOM = 1.5, 0.03
# One ring may take several clusters: those that are this much nearer each other than the mean.
CLOSE = 0.6
# Log odds from which a candidate is: taken out of the honest sources; not tested again from another
# cluster; checked for bridges; kept as doubtful; worth a second aim.
CONFIRMED, TESTED, PLAUSIBLE, NEGLIGIBLE, HOPELESS = 1, -2, -4, -8, -12
# This many nearest pairs of a group's clusters and others must have a dip between them. It must
# gain a quarter of what the group's own did, or this much for each plain member of the smaller.
BRIDGES, GAIN_PER_SOURCE = 3, 0.15
# Each pass can find as many rings as a column has clusters.
MOST_PASSES = 6


def independent_records(scatters: Sequence[Scatter], columns: Sequence[Batches]) -> Floats:
    """[columns, sources]."""
    pairs = zip(scatters, columns, strict=True)
    return np.array([scatter.independent(batches.sizes) for scatter, batches in pairs])


class RingSearch:
    """After `run`, these hold what was found.

    Attributes:
        candidates: The rings, and the groups that stay in doubt.
        weights: Each source's chance of being in no ring, times the weight that it came with.
        clusters: For each column, of the sources as so weighted.
    """

    def __init__(self, sample: Sources, rough: Sequence[Scatter], weights: Floats) -> None:
        self.sample, self.rough, self.weights = sample, rough, weights
        self.records = independent_records(rough, sample.columns)
        self.candidates: list[Candidate] = []
        self.clusters = self._grow([None] * len(rough))

    def run(self) -> None:
        everyone, whole = self.weights, self.clusters
        for _ in range(MOST_PASSES):
            known = len(self.candidates)
            doubtful = self._take_rings()
            if self.sample.heads @ (everyone - self.weights) > MAX_BAD_FRACTION:
                # So many separate groups that none is the honest one: they are how sources differ.
                self.weights, self.candidates, self.clusters = everyone, [], whole
                return
            if len(self.candidates) == known:
                break
            self.clusters = self._grow(self.clusters)
        self.candidates += doubtful

    def clustering(self, column: int, weights: Floats) -> Clustering:
        batches = self.sample.columns[column]
        independent = Batches(batches.shares, self.records[column], batches.votes)
        return Clustering(independent, weights, self.rough[column].centres[0])

    def _grow(self, earlier: Sequence[Clusters | None]) -> list[Clusters]:
        hint = self.sample.known_bad
        return [self.clustering(c, self.weights).grow(hint, old) for c, old in enumerate(earlier)]

    def _take_rings(self) -> list[Candidate]:
        """Test each cluster, the outermost first. Return the candidates that stay in doubt."""
        before, untested, doubtful = self.weights, self.weights, []
        for group in _groups(self.clusters):
            if untested @ group < before @ group / 2:
                continue  # another cluster has led to these sources
            found = self._examine_jointly(group)
            if not found or self._is_honest(found):
                continue
            found = found.strengthened(self._prior_log_odds(found.members))
            if found.log_odds > TESTED:
                untested = untested * (1 - found.members)
            if found.log_odds > CONFIRMED:
                self.candidates.append(found)
                self.weights = self.weights * (1 - found.members)
            elif found.log_odds > NEGLIGIBLE:
                doubtful.append(found)
        return doubtful

    def _examine_jointly(self, group: Floats) -> Candidate | None:
        """One column's cluster chose the group, so aim again once the others have had a say."""
        found = self._examine(group)
        if not found or len(self.clusters) == 1 or found.log_odds < HOPELESS:
            return found
        joint = self._examine(found.members) or found
        return joint.strengthened(max(found.log_odds - joint.log_odds, 0))

    def _examine(self, group: Floats) -> Candidate | None:
        if self._is_majority(group):
            return None
        return examine_group(self.sample.columns, self.records, self.clusters, self.weights, group)

    def _is_honest(self, found: Candidate) -> bool:
        if (found.members[self.sample.trusted] > 0.8).sum() >= WITNESSES:
            return True
        if self._is_majority(found.members):
            return True
        return found.log_odds > PLAUSIBLE and self._is_bridged(found)

    def _is_majority(self, group: Floats) -> bool:
        return bool(self.sample.heads @ (self.weights * (group - 0.5)) > 0)

    def _is_bridged(self, found: Candidate) -> bool:
        """Whether no dip parts the group from the rest where their clusters come nearest.

        A line from the mean may cross empty space that a curved continuum goes around.
        """
        clusters = self.clusters[found.parts.argmax()]
        inside = clusters.members @ (self.weights * (found.members - 0.5)) > 0
        if not 0 < inside.sum() < len(inside) - 1:
            return False
        pairs = np.argwhere(np.outer(inside, ~inside))
        rest = clusters.shares * ~inside / (clusters.shares @ ~inside)
        # A gap much wider than the rest's own clusters lie apart needs no closer look.
        pairs = pairs[clusters.apart[*pairs.T] < 2 * rest @ clusters.apart @ rest]
        for pair in pairs[np.argsort(clusters.apart[*pairs.T])[:BRIDGES]]:
            near, far = clusters.members[pair]
            weights, side = self.weights * (near + far), near / (near + far + 1e-12)
            plain = min(weights @ (near > 0.9), weights @ (far > 0.9))
            if plain < min(self.weights @ near, self.weights @ far) / 10:
                continue  # records too few to show a dip between these two, or its absence
            gap = examine_group(self.sample.columns, self.records, self.clusters, weights, side)
            needed = min(found.modes.over_unimodal / 4, GAIN_PER_SOURCE * plain)
            if not gap or gap.modes.over_unimodal < needed or gap.modes.rise < PILE:
                return True
        return False

    def _prior_log_odds(self, members: Floats) -> float:
        """What the known-bad list, and the rings found so far, say of one more."""
        heads = self.sample.heads
        taken = heads @ (1 - self.weights)
        room = float(MAX_BAD_FRACTION - taken - heads @ (self.weights * members))
        listed = (members[self.sample.known_bad] > 0.8).sum()
        return float(KNOWN_BAD_ODDS * listed - FRAGMENTED_ODDS * taken / max(room, LEAST_ROOM))


def _groups(columns: Sequence[Clusters]) -> list[Floats]:
    """The members of each cluster and of those close to it, the furthest from the mean first."""
    found: list[tuple[float, Floats]] = []
    for clusters in (clusters for clusters in columns if len(clusters.shares) > 1):
        out = np.linalg.norm(np.sqrt(clusters.centres) - np.sqrt(clusters.mean), axis=1)
        for close in np.unique(clusters.apart <= CLOSE * np.minimum.outer(out, out), axis=0):
            if not close.all():
                found.append((out[close].mean(), np.minimum(close @ clusters.members, 1)))
    return [members for _, members in sorted(found, key=lambda pair: -pair[0])]
