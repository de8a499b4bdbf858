"""Rings of sources in lockstep. Histograms show that a source has partners, but not who."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from ...estimators.scoring.scores import SourceScores
from ..comparing.comparisons import Comparison, hash_numbers, text_hashes
from ..comparing.plan import ids
from ..config import Config
from ..counting.counts import Counts
from ..counting.tally import Ints, rows_of


def partner_links(counts: Counts, source: Ints, names: pa.Array, config: Config) -> Ints:
    """[2, links]: a source, and one of its closest partners."""
    columns = [Comparison.PARTNERS.column(name) for name in ids(config)]
    if not columns:
        return np.zeros((2, 0), np.int64)
    rows = np.concatenate([rows_of(counts, column) for column in columns])
    hashes = counts["number"].take(rows).dictionary_decode()
    return np.stack([source[rows], pc.index_in(hashes, pa.array(hash_numbers(text_hashes(names))))])


def with_gangs(scores: SourceScores, links: Ints) -> Ints:
    """Each source's ring, numbered from the largest; 0 for none.

    A gang is the flagged sources that partners link. It is a ring of its own, unless it is the
    largest gang in one of the model's rings: then it joins that.
    """
    links = links[:, scores.flagged[links].all(axis=0)]
    if not links.size:
        return scores.ring
    graph = sparse.coo_array((np.ones(links.shape[1]), links), (len(scores.ring),) * 2)
    gangs, gang = sparse.csgraph.connected_components(graph, directed=False)

    known = len(scores.rings) + 1
    ringed = np.flatnonzero(scores.ring)
    overlap = sparse.csr_array(
        (np.ones(len(ringed)), (gang[ringed], scores.ring[ringed])), (gangs, known)
    )
    ring_of = overlap.argmax(axis=1)
    keeps = (ring_of > 0) & (overlap.argmax(axis=0)[ring_of] == np.arange(gangs))
    ring_of = np.where(keeps, ring_of, known + np.arange(gangs))
    label = np.where(np.bincount(gang)[gang] > 1, ring_of[gang], scores.ring)

    sizes = np.bincount(label)
    sizes[0] = 0
    labels = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes > 1)]
    number = np.zeros(len(sizes), np.intp)
    number[labels] = np.arange(len(labels)) + 1
    return number[label]
