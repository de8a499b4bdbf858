"""Find rings: test each of the filter's groups for a second mode, take rings out, and repeat."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from ..batches import Batches, Floats, Indices, Mask, weighted_median
from ..evidence.direction import Aim, Lean, lean
from ..evidence.distance import distance, smoothed
from ..evidence.statistic import Kind, Null
from .deconvolution import Pools, Split
from .directions import Group, explore, sharpen
from .geometry import Cloud, in_line
from .modes import NEGLIGIBLE, SEARCH_GAIN, Doubts, second_mode
from .nulls import FEWEST_VOUCHING, Test
from .sources import Sources

MOST_PASSES = 8
MOST_TESTS = 6  # of groups that turn out to be no ring, in one pass
MANY_GROUPS = 4  # so many, and far apart, are the kinds of honest source
KNOWN_BAD_ODDS = 4.0  # the log odds that each known-bad member adds to a group's being a ring


@dataclass(frozen=True)
class Candidate:
    group: Group
    rest: Floats  # the weights of the sources that it was tested against
    split: Split
    members: Floats  # each source's chance of being in the second mode


def find_rings(
    sources: Sources, sample: Sources, weights: Floats, min_effect: float, max_bad_fraction: float
) -> tuple[list[Test], Floats]:
    """A test of all `sources` for each ring, and the sample's `weights` without the rings."""
    candidates, left = _peel(sample, weights, min_effect)
    if sample.source_weight @ ((weights - left) / (weights + 1e-12)) > max_bad_fraction:
        return [], weights  # no group is the honest majority, so they are how sources differ
    tests, everyone = [], weights
    for found in candidates:
        standing, harmful = _standing(sample, found, everyone, len(candidates) >= MANY_GROUPS)
        split = replace(found.split, certainty=found.split.certainty * standing)
        weights = weights * (1 - split.certainty * found.members)
        if harmful and split.certainty > NEGLIGIBLE:
            statistic = _lean(sources, sample, found.group, found.rest, min_effect)
            matters = _in_line(sources, sample, found.group, found.rest)
            statistic = replace(statistic, matters=matters)
            tests.append(Test(statistic, Null.MODE, split, found.group.parts))
    return tests, weights


def _peel(sample: Sources, weights: Floats, min_effect: float) -> tuple[list[Candidate], Floats]:
    """The groups that are likely or possibly separate, and the weights without the likely ones."""
    candidates: list[Candidate] = []
    for _ in range(MOST_PASSES):
        before, tested, doubtful = weights, np.zeros((0, len(weights))), []
        for group in _groups(sample, weights):
            inside = before * group.members
            is_taken = weights @ group.members < inside.sum() / 2
            is_tested = tested @ inside > np.maximum(inside.sum(), tested @ before) / 2
            if is_taken or is_tested.any():
                continue
            found = _examine(sample, weights, group, min_effect)
            if found and found.split.certainty > 1 / 2:
                candidates.append(found)
                weights = weights * (1 - found.members)
                continue
            doubtful += [found] if found and found.split.certainty > NEGLIGIBLE else []
            if len(tested := np.vstack([tested, group.members])) == MOST_TESTS:
                break
        if weights is before:
            return candidates + doubtful, weights
    return candidates, weights


def _groups(sample: Sources, weights: Floats) -> Iterable[Group]:
    """The filter's groups among the weighted sources, and the one that the known bad lead to."""
    fitted, dispersions = np.flatnonzero(weights >= weights.mean() / 2), []
    for c, batches in enumerate(sample.columns):
        centre = _centre(batches, weights)
        dispersions.append(distance(c, batches, centre, fitted, 0).typical)
    # Honest sources differ, so each further record tells less of what kind a source is.
    least = 1 / (8 * weighted_median(sample.records, sample.source_weight))
    precision = 1 / (1 / sample.records.clip(1e-9) + max(min(dispersions), least))

    pairs = zip(sample.columns, sample.searches, strict=True)
    spaces = [explore(batches, weights, precision, search) for batches, search in pairs]
    seeds = np.vstack([*(space.seeds for space in spaces), sample.known_bad])
    seeds = seeds[seeds @ weights > 0.1]
    return sharpen(spaces, seeds, weights, precision) if len(seeds) else ()


def _examine(sample: Sources, weights: Floats, group: Group, min_effect: float) -> Candidate | None:
    inside, rest = weights * group.members, weights * (1 - group.members)
    statistic = _lean(sample, sample, group, rest, min_effect)
    likelihood = statistic.likelihood(slice(None))
    pools = Pools.of(likelihood, weights)

    def doubts() -> Doubts:
        cloud = Cloud(sample.columns[statistic.column], rest)
        tight = cloud.tightness(inside)
        even, remote = tight * cloud.evenness(inside), tight * cloud.remoteness(inside)
        return Doubts(SEARCH_GAIN, cloud.may_curve, even, remote)

    if not (split := second_mode(pools, pools.smooth(), statistic, doubts)):
        return None
    odds = split.odds * split.ratio(likelihood) * _in_line(sample, sample, group, rest)
    members = 1 - 1 / (1 + odds)
    if (members[sample.trusted] > 0.8).sum() >= FEWEST_VOUCHING:
        return None
    listed = KNOWN_BAD_ODDS * (members[sample.known_bad] > 0.8).sum()
    certainty = float(special.expit(special.logit(split.certainty) + listed))
    return Candidate(group, rest, replace(split, certainty=certainty), members)


def _lean(sources: Sources, sample: Sources, group: Group, rest: Floats, min_effect: float) -> Lean:
    """No source has a say in the direction along which it is tested, so chance leaves no gap."""
    rows, aims = _sampled(sources, sample), []
    for c in np.flatnonzero(group.parts).tolist():
        batches, fitted = sources.columns[c], sample.columns[c]
        centre, own = _centre(fitted, rest), _centre(fitted, group.members)
        # A difference over the midpoint is nearer the log ratio, which is the best direction.
        direction = group.directions[c] * 2 * fitted.mean(fitted.capped_sizes) / (centre + own)
        direction -= direction @ centre
        means = batches.shares @ direction
        means[rows] -= group.own[c]
        aims.append(Aim(batches, centre, direction, means))
    fitted_rows = rows[rest >= rest.mean() / 4]
    return lean(Kind.RING, int(group.parts.argmax()), aims, fitted_rows, min_effect)


def _in_line(sources: Sources, sample: Sources, group: Group, rest: Floats) -> Mask:
    """The sources that could be members, by the column in which the group differs most."""
    main = int(group.parts.argmax())
    fitted, rows = sample.columns[main], _sampled(sources, sample)
    centre, own = _centre(fitted, rest), _centre(fitted, group.members)
    return in_line(sources.columns[main], centre, own, rows, group.members * fitted.capped_sizes)


def _sampled(sources: Sources, sample: Sources) -> Indices:
    return np.arange(len(sample.rows)) if sources is sample else sample.rows


def _centre(batches: Batches, weights: Floats) -> Floats:
    return smoothed(weights * batches.capped_sizes @ batches.shares)


def _standing(
    sample: Sources, found: Candidate, everyone: Floats, one_of_many: bool
) -> tuple[float, bool]:
    """The chance that a group is not one more kind of honest source, and if it may do harm."""
    others, parts = everyone * (1 - found.members), found.group.parts
    standing, harmful = 0.0, False
    for c in np.flatnonzero(parts > parts.max() / 4):
        batches, directional_score = sample.columns[c], sample.suspects[c]
        cloud = Cloud(batches, others)
        own = batches.mean(found.members * batches.capped_sizes + 1e-12)
        if not (one_of_many and cloud.has_kinds):
            standing = max(standing, cloud.standing(own, found.members.sum(), sample.amounts[c]))
        harmful |= directional_score is None or bool((own - cloud.centre) @ directional_score > 0)
    return standing, harmful
