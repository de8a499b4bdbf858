"""Sources that send too little to judge in one window, judged by their recent windows together."""

import numpy as np
import pyarrow as pa

from ...estimators.batches import Floats, Indices, Mask, per
from ...estimators.changes.past import Past
from ...estimators.scoring.score import score_sources
from ...estimators.scoring.scores import Column
from ..config import Config
from .histograms import Histogram, Histograms
from .wording import say_shares

THIN = 10  # records in a window, on average
FEWEST_WINDOWS = 3
KEPT = 0.98  # of a source's pool, each time that it sends more
EVERY = 4  # windows. A verdict on the pools stands until the next
EVERY_AMONG_OTHERS = 16  # where most sources are not thin, since all of them are scored each time


class Pool:
    """`past` is of the window's sources."""

    def __init__(self, counted: Histograms, past: Past, config: Config) -> None:
        self.past, self.config = past.of("pool"), config
        found = (counted.labels(value) or counted.ranks(value) for value in config.values)
        self.columns = [own.on_known_cells(self._of(own)) for own in found if own]

    @property
    def odds(self) -> Floats:
        """Of being bad, for those that the last verdict flagged; else 0."""
        return self.past.own("odds").astype(float)

    def add(self, records: Floats) -> None:
        self.past.keep(sent=self.past.own_cells("sent", 2) + np.column_stack([records**0, records]))
        for column in self.columns:
            counts = KEPT * self._counts(column, self.past) + column.counts
            self._of(column).keep(counts=counts.astype(np.float32))

    def judge(self, rows: Indices, trusted: Mask, window: int) -> None:
        """Renew the verdict on these remembered sources, each against the others, if it is due."""
        past = self.past.at(rows)
        windows, records = past.own_cells("sent", 2).T
        thin = (windows >= FEWEST_WINDOWS) & (records < THIN * windows)
        if 2 * thin.sum() < len(thin) and window % EVERY_AMONG_OTHERS:
            return
        odds = np.zeros(len(rows), np.float32)
        if thin.sum() > 1 and self.columns:
            columns = [
                Column(self._counts(c, past), suspect=_varied(c.directional_score), filtered=False)
                for c in self.columns
            ]
            settings = self.config.model_dump(include={"min_effect", "max_bad_fraction"})
            scores = score_sources(columns, self.config.fdr, trusted=trusted, **settings)
            odds += thin * scores.flagged * per(scores.probability, 1 - scores.probability)
            for column, usual in zip(self.columns, scores.distributions, strict=True):
                self._of(column).share(usual=usual)
            past.keep(column=scores.evidence.argmax(axis=1).astype(np.int8))
        past.keep(odds=odds)

    def say(self, rows: Indices) -> tuple[pa.Array, pa.Array]:
        """What these of the window's sources do, and what is usual among all."""
        past = self.past.at(self.past.rows[rows])
        said = []
        for column in self.columns:
            counts = self._counts(column, past)
            usual = np.broadcast_to(self._of(column).shared("usual", counts.shape[1]), counts.shape)
            said.append(say_shares(column, per(counts, counts.sum(axis=1, keepdims=True)), usual))
        place = past.own("column").astype(int).clip(max=len(said) - 1) * len(rows) + np.arange(
            len(rows)
        )
        now, usual = (pa.concat_arrays(parts).take(place) for parts in zip(*said, strict=True))
        return now, usual

    def _of(self, column: Histogram) -> Past:
        return self.past.of(column.name).of(column.kind)

    def _counts(self, column: Histogram, past: Past) -> Floats:
        return self._of(column).at(past.rows).own_cells("counts", len(column.cells))


def _varied(directional_score: Floats | None) -> Floats | None:
    return (
        directional_score if directional_score is not None and np.ptp(directional_score) else None
    )
