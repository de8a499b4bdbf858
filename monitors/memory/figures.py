"""The figures in which each source is compared with its past."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from ...estimators.batches import Floats, Mask
from ...estimators.changes.baselines import Amount, Baseline, Reading, Shares
from ...estimators.changes.past import Past
from ..compare.pooled import SKEWED
from ..config import Config, Value
from ..judge.measures import Measures
from ..results import WindowResult
from .histograms import Histogram, Histograms
from .wording import AmountWords

# What matters, for each 1 of `min_effect`. By default: a share near one half that moves by 0.05; a
# level that moves by half of the source's standard deviation, and by a tenth of the column's; a
# spread that changes 1.35 times; and a volume that changes 2.7 times.
LEAST_SHARES, LEAST_LEVEL, LEAST_OF_COLUMN, LEAST_SPREAD, LEAST_VOLUME = 2, 10, 2, 6, 20
WIDE = 3  # the ratio of a column's 95th percentile to its 5th, from which ratios can matter
FEWEST_TO_SPREAD = 8  # numbers
PRIOR_NUMBERS = 3  # of the typical source's deviation, that go into each one's
VOLUME = "records"
_DIRECTIONAL_SCORES = {"high": np.ones(1), "low": -np.ones(1), None: None}


@dataclass(frozen=True)
class Figure:
    name: str
    baseline: Baseline
    words: AmountWords | Histogram


@dataclass(frozen=True)
class Figures:
    """Of one window. `past` is of its sources, and the `steady` ones are under no suspicion."""

    past: Past
    steady: Mask
    config: Config

    def of(self, result: WindowResult, counted: Histograms) -> Iterator[Figure]:
        """The volume comes first."""
        records, stored = result.verdicts["records"].to_numpy(), result.verdicts["measures"]
        volume = Reading(np.log(records), 1 / records, LEAST_VOLUME * self.config.min_effect)
        yield self._amount(VOLUME, volume, AmountWords("", "{} records in a window", is_log=True))

        flat = pc.list_flatten(stored).to_numpy().reshape(len(stored), -1).T  # format 1 has none
        measures = iter(flat.reshape(-1, len(Measures._fields), len(stored)))
        for value in self.config.values:
            if labels := counted.labels(value):
                yield self._mix(labels, "mix")
            if counted.profile(value).kind == "number" and len(flat):
                yield from self._numbers(value, own := Measures(*next(measures)), counted)
                if not counted.has_labels(value):
                    yield self._mix(counted.presence(value, own.far), "share of ordinary numbers")
        for agreement in counted.agreements():
            yield self._mix(agreement, "agreement")

    def _numbers(self, value: Value, own: Measures, counted: Histograms) -> Iterator[Figure]:
        name, has_labels = value.name, counted.has_labels(value)
        profile = counted.profile(value)
        if not (amounts := profile.amounts_against_peers or profile.genuine_amounts):
            return
        low, middle, high = np.clip(amounts.quantiles, -1e100, 1e100)[[5, 50, 95]]
        column, compared = (high - low) / 3.3, np.isfinite(own.scatter)
        has_spread = (own.numbers >= FEWEST_TO_SPREAD) & (not has_labels and not value.suspect)

        if compared.any():
            others = f"the others on the same {self.config.context}"
            words = AmountWords(name, f"{{}} from {others}", signed=True)
            level = self._level(own, compared, column, value)
            yield self._amount(f"{name}: difference from {others}", level, words)
            if (within := has_spread & np.isfinite(own.swing)).any():
                words = AmountWords(name, f"a spread {{}} from that of {others}", signed=True)
                spread = self._swing(own, within, column)
                yield self._amount(f"{name}: spread less that of {others}", spread, words)
            if (across := has_spread & compared & ~within).any():
                words = AmountWords(name, f"varies {{}} times as much as {others}", is_log=True)
                spread = self._spread(own.scatter, own, across)
                yield self._amount(f"{name}: spread over that of {others}", spread, words)
        if (alone := ~compared & (own.numbers > 0)).any():
            if floor := self._floor(name, 0 if has_labels else low, middle, high):
                size = np.maximum(own.level, floor)
                own = own._replace(
                    level=np.log(size), deviation=(own.deviation / size).clip(max=1e3)
                )
                column = np.log(max(high, floor) / max(low, floor)) / 3.3
            words = AmountWords(name, "around {}", is_log=bool(floor))
            yield self._amount(f"{name}: level", self._level(own, alone, column, value), words)
            words = AmountWords(name, "varies by {}" + " times its level" * bool(floor), True)
            logs = np.log(own.deviation + np.median(own.deviation[alone]) / 100 + 1e-100)
            spread = self._spread(logs, own, alone & has_spread)
            yield self._amount(f"{name}: spread", spread, words)

    def _floor(self, name: str, low: float, middle: float, high: float) -> float:
        """Above 0 if the column's amounts differ by ratios, as its first window has shown."""
        past = self.past.of(name)
        if not len(past.shared("floor", 0)):
            is_skewed = high - middle > SKEWED * (middle - low) and high > WIDE * low > 0
            past.share(floor=low / 1000 * is_skewed)
        return float(past.shared("floor")[0])

    def _level(self, own: Measures, rows: Mask, column: float, value: Value) -> Reading:
        typical, weight = np.median(own.deviation[rows]), (own.numbers - 1).clip(0)
        square = (weight * own.deviation**2 + PRIOR_NUMBERS * typical**2) / (weight + PRIOR_NUMBERS)
        variance = square / own.numbers.clip(1) + (column / 1000) ** 2
        least = np.maximum(LEAST_LEVEL * np.sqrt(square), LEAST_OF_COLUMN * column)
        level = np.where(rows, own.level, np.nan)
        least *= self.config.min_effect
        return Reading(
            level, variance, least, _DIRECTIONAL_SCORES[value.suspect], np.sqrt(square), own.numbers
        )

    def _spread(self, logs: Floats, own: Measures, rows: Mask) -> Reading:
        least = LEAST_SPREAD * self.config.min_effect
        return Reading(np.where(rows, logs, np.nan), 0.5 / own.numbers.clip(1), least)

    def _swing(self, own: Measures, rows: Mask, column: float) -> Reading:
        """Sources that follow one signal vary together, so only earlier windows tell the noise."""
        typical = np.median(own.deviation[rows])
        noise = own.deviation.clip(typical) / 4
        variance = noise**2 / own.numbers.clip(1) + (column / 1000) ** 2
        least = LEAST_SPREAD * self.config.min_effect * typical / 2
        return Reading(np.where(rows, own.swing, np.nan), variance, least)

    def _amount(self, name: str, reading: Reading, words: AmountWords) -> Figure:
        return Figure(name, Amount(self.past.of(name), reading, self.steady), words)

    def _mix(self, histogram: Histogram, what: str) -> Figure:
        name = f"{histogram.name}: distance from its usual {what}"
        known = histogram.on_known_cells(past := self.past.of(name))
        least = LEAST_SHARES * self.config.min_effect
        return Figure(
            name, Shares(past, known.counts, least, known.directional_score, self.steady), known
        )
