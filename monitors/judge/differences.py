"""How each source's numbers differ from the others' on the same context, in the column's units."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...estimators.batches import Floats, Indices, per, weighted_quantile
from ...estimators.evidence import residuals
from ...estimators.evidence.statistic import Kind, Statistic
from ..compare.pooled import Scale
from ..config import Config, Value
from .measures import Measures
from .view import View
from .words import figures, percents, sentence

UNEXPLAINED = 0.7  # of the standard deviation, which is half of the variance


class Differences:
    """Differences are ratios on a logarithmic scale, and else plain."""

    def __init__(
        self, sums: residuals.Residuals, counts: Floats, scale: Scale, value: Value
    ) -> None:
        self.sums, self.counts, self.scale, self.value = sums, counts, scale, value
        self.unit = per(sums.unit, sums.records)
        self.bias, self.scatter = self.unit * sums.bias, self.unit * sums.scatter

    @property
    def are_small(self) -> bool:
        """Whether the context explains most of the column's variance, for a quarter of sources."""
        width = per(self.sums.width, self.sums.records)
        return bool(self._usual(width, 0.25)[0] < UNEXPLAINED * self.scale.spread)

    def view(self, config: Config, explains: bool) -> View:
        """Sources must follow the consensus only where the context `explains` the numbers."""
        suspect, effect = self.value.suspect, config.min_effect

        def statistics(column: int) -> Iterator[Statistic]:
            yield from residuals.bias_statistics(column, self.sums, self.counts, suspect, effect)
            if explains and not suspect:
                yield from residuals.following_statistics(column, self.sums, effect)

        edges = self._difference(residuals.EDGES * self._usual(self.unit)).to_pylist()
        if len(set(edges)) < len(edges):  # too fine to write
            edges = [f"{edge:+} deviations" for edge in residuals.EDGES]
        cells = f"under {edges[0]}", *map("{} to {}".format, edges, edges[1:]), f"over {edges[-1]}"
        measure = "multiple of" if self.scale.floor else "difference from"
        return View(
            name=f"{self.value.name} against others on the same {config.context}",
            kind="context",
            cells=cells,
            counts=self.counts,
            ordered=len(cells),
            judged=False,
            filtered=True,
            note=f"each record's {measure} the median, on a typical {config.context}",
            statistics=statistics,
            measures=self._measures,
            wordings={
                Kind.BIAS: self._say_bias,
                Kind.SCATTER: self._say_scatter,
                Kind.GROSS: self._say_gross,
                Kind.NOT_FOLLOWING: self._say_correlation,
                Kind.STUCK: self._say_slope,
            },
        )

    def _measures(self, own: Measures) -> Measures:
        """In the column's units, which a ratio is in at the column's median."""
        sums, unit = self.sums, self.scale.middle if self.scale.floor else self.scale.unit
        across = np.log(np.hypot(sums.scatter, 0.25))
        swing = np.where(sums.swings > 0, unit * per(sums.swing, sums.swings), np.nan)
        gross = self.counts @ residuals.is_gross(self.value.suspect)
        level, deviation = unit * self.bias, unit * np.hypot(self.scatter, self.unit / 4)
        if self.scale.floor:
            ratio = np.exp(self.bias.clip(-30, 30))
            level, deviation = unit * (ratio - 1), deviation * ratio
        compared = Measures(self.counts.sum(axis=1), level, deviation, gross, across, swing)
        return Measures(*np.where(sums.records > 0, compared, own))

    def _say_bias(self, rows: Indices) -> pa.Array:
        low, high = (self._difference(self._usual(self.bias, level))[0] for level in (0.1, 0.9))
        times = " times theirs" if self.scale.floor else " from theirs"
        return sentence(self._difference(self.bias[rows]), times, ", usually ", low, " to ", high)

    def _say_scatter(self, rows: Indices) -> pa.Array:
        own, usual = self._size(self.scatter[rows]), self._size(self._usual(self.scatter))[0]
        return sentence("a record strays by ", own, " on average, usually by ", usual)

    def _say_gross(self, rows: Indices) -> pa.Array:
        """A large bias makes gross errors too, and says more."""
        gross = per(self.counts @ residuals.is_gross(self.value.suspect), self.counts.sum(axis=1))
        limit, usual = self._size(residuals.GROSS * self.unit[rows]), percents(self._usual(gross))
        off = " of its records are off by more than "
        said = sentence(percents(gross[rows]), off, limit, ", usually ", usual[0])
        return pc.if_else(np.abs(self.bias[rows]) > self.scatter[rows], self._say_bias(rows), said)

    def _say_correlation(self, rows: Indices) -> pa.Array:
        seen, expected = map(figures, self.sums.correlations[:, rows].round(2))
        usual = ", where the usual noise would leave "
        return sentence("its correlation with them is ", seen, usual, expected)

    def _say_slope(self, rows: Indices) -> pa.Array:
        slope = figures(self.sums.slope[rows].round(2))
        return sentence("it moves ", slope, " times as much as they do")

    def _difference(self, x: Floats) -> pa.Array:
        if self.scale.floor:
            return figures(np.exp(x.clip(-700, 700)))
        return figures(x * self.scale.unit, signed=True)

    def _size(self, x: Floats) -> pa.Array:
        if self.scale.floor:
            return sentence(figures(100 * np.expm1(x.clip(0, 700))), "%")
        return figures(x * self.scale.unit)

    def _usual(self, x: Floats, level: float = 0.5) -> Floats:
        """[1]: a quantile over the sources, in which a few records count for less."""
        return np.array([weighted_quantile(x, self.sums.records.clip(max=20) + 1e-9, level)])
