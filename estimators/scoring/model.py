"""The model of one window, fitted to a sample of its sources, and what it says of any source."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..batches import BLOCK_CELLS, Batches, Floats, Indices, Mask
from .candidates import Candidate, leading_columns
from .clusters import Clusters
from .copies import NO_EVIDENCE, Templates, fit_templates
from .distances import total_variation
from .outliers import Continuum, Harm, Scatter, fit_harm, fit_honest, fit_rough
from .ranking import Ranking, fit_ranking
from .rings import RingSearch, independent_records
from .sources import Sources

# A sampled source is left out of the fit as a copy once its evidence is this strong.
COPY_EVIDENCE = 3.0
# The weight of a source that is left out; above zero, so that no sum of weights is zero.
LEFT_OUT = 1e-6
# Numbers that scoring holds for each source, besides its counts.
SCRATCH_CELLS = 200


@dataclass(frozen=True)
class ColumnModel:
    rough: Scatter  # about one centre, before rings were known
    templates: Templates | None  # none in a column with a suspect direction
    clusters: Clusters  # of the honest sources
    honest: Scatter | Continuum | Harm
    ranking: Ranking


@dataclass(frozen=True)
class SourceEvidence:
    """What the model says of each source."""

    outlier: Floats  # [columns, sources] log likelihood ratios
    copy: Floats  # [columns, sources] log likelihood ratios
    original: Indices  # [sources], equal for copies of the same thing
    ring_odds: Floats  # [rings, sources], if the ring is real
    distance: Floats  # [columns, sources], for ranking only


@dataclass(frozen=True)
class WindowModel:
    columns: tuple[ColumnModel, ...]
    rings: tuple[Candidate, ...]
    min_effect: float

    def evidence(self, sources: Sources) -> SourceEvidence:
        """One pass over all distinct sources, a block at a time."""
        distinct, which = sources.distinct()
        count = len(distinct) * (sources.cells + SCRATCH_CELLS) // BLOCK_CELLS + 1
        # A source is not compared with its own template, unless another has the very same counts.
        rows = np.where(np.bincount(which) > 1, -1 - distinct, distinct)
        blocks = [
            self._block(sources.take(distinct[block]).columns, rows[block])
            for block in np.array_split(np.arange(len(distinct)), count)
        ]
        fields = (np.concatenate(field, axis=-1) for field in zip(*blocks, strict=True))
        return SourceEvidence(*(field.take(which, axis=-1) for field in fields))

    def _block(
        self, columns: Sequence[Batches], rows: Indices
    ) -> tuple[Floats, Floats, Indices, Floats, Floats]:
        outlier, distance = np.zeros((2, len(columns), len(rows)))
        for c, (model, batches) in enumerate(zip(self.columns, columns, strict=True)):
            found = model.honest.evidence(batches) * (batches.sizes > 0)
            matters = _matters(batches, model.clusters.mean, self.min_effect)
            outlier[c] = np.where(matters, found, np.minimum(found, 0))
            distance[c] = model.ranking.distance(batches)
        copy, original = _copies([model.templates for model in self.columns], columns, rows)
        records = independent_records([model.rough for model in self.columns], columns)
        ring_odds = np.reshape(
            [ring.odds(columns, records) for ring in self.rings], (-1, len(rows))
        )
        return outlier, copy, original, ring_odds, distance


def fit_model(sample: Sources, min_effect: float, max_bad_fraction: float) -> WindowModel:
    # 1. One robust centre for each column, and how records clump.
    usable = np.where(sample.known_bad, LEFT_OUT, 1)
    rough = [fit_rough(batches, usable) for batches in sample.columns]

    # 2. Copies, which would otherwise pass for a tight honest cluster.
    templates = [
        fit_templates(batches, sample.rows, scatter, max_bad_fraction) if suspect is None else None
        for batches, scatter, suspect in zip(sample.columns, rough, sample.suspects, strict=True)
    ]
    is_copy = _copies(templates, sample.columns, sample.rows)[0].max(axis=0) > COPY_EVIDENCE

    # 3. Rings, which may show in several columns at once.
    search = RingSearch(sample, rough, np.where(is_copy & ~sample.trusted, LEFT_OUT, 1))
    search.run()

    # 4. How the sources that are left differ.
    weights = np.where(sample.trusted, 1, search.weights * ~sample.known_bad)
    columns = []
    for c, (batches, suspect) in enumerate(zip(sample.columns, sample.suspects, strict=True)):
        clustering = search.clustering(c, weights)
        scatter, clusters = fit_honest(
            batches, clustering, search.clusters[c], rough[c], sample.trusted
        )
        honest = scatter if suspect is None else fit_harm(batches, weights, rough[c], suspect)
        ranking = fit_ranking(batches, suspect)
        columns.append(ColumnModel(rough[c], templates[c], clusters, honest, ranking))
    rings = [ring for ring in search.candidates if _is_accused(ring, sample, columns, min_effect)]
    return WindowModel(tuple(columns), tuple(rings), min_effect)


def _copies(
    templates: Sequence[Templates | None], columns: Sequence[Batches], rows: Indices
) -> tuple[Floats, Indices]:
    evidence = np.full((len(columns), len(rows)), NO_EVIDENCE)
    originals = np.zeros(evidence.shape, np.intp)
    for c, column_templates in enumerate(templates):
        if column_templates:
            evidence[c], originals[c] = column_templates.evidence(columns[c], rows)
    best = evidence.argmax(axis=0)
    return evidence, originals[best, np.arange(len(best))] * len(columns) + best


def _is_accused(
    ring: Candidate, sample: Sources, models: Sequence[ColumnModel], min_effect: float
) -> bool:
    """Whether a column that sets the ring apart shows a shift that matters and may do harm."""
    for c in leading_columns(ring.parts):
        batches, harm = sample.columns[c], sample.suspects[c]
        shift = batches.mean((ring.members + 1e-12) * batches.votes) - models[c].clusters.mean
        if np.abs(shift).sum() / 2 >= min_effect and (harm is None or shift @ harm > 0):
            return True
    return False


def _matters(batches: Batches, centre: Floats, min_effect: float) -> Mask:
    """Whether each source is `min_effect` away, allowing for the distance that sampling adds."""
    seen, sampling = total_variation(batches, centre)
    return seen**2 >= min_effect**2 + np.minimum(sampling, 3 * min_effect) ** 2
