"""Evidence that one figure has left a source's past: in this window, and over the last few."""

import numpy as np

from ..batches import Floats, Indices, Mask, Reals, median, quantile, row_sums
from .baselines import Baseline, sample
from .groups import Group
from .surprise import BINS, CENSORED, EDGES, bins_of, level_of, likelihood_ratios, null_of

FEWEST_WINDOWS = 3  # that a source must have sent, to have a past
FEWEST_RECORDS = 5  # behind a change, since one or two may be anything
RECENT = 0.8  # the weight that a window keeps in the next, so that about six add up
LASTING = 0.5  # the correlation of a source's recent wobbles; sampling noise has none
MOST_Z = 6  # that one window adds, so that a single spike is soon forgotten
MENDED = 3  # log likelihood ratio by which a window must prefer the habit to the recent shift
PRIOR_WINDOWS = 4  # of everybody's wobble, that go into each source's own
MOST_STEP = 25  # times its usual variance, for which one window counts in a source's wobble
FEWEST_TOGETHER = 20  # sources, to measure how they move together
SURE = 0.05  # the chance of being unchanged, under which a source has plainly broken
HELD_BACK = 0.9  # of what an established baseline would learn, while a group is changing
WAITING = 5  # windows
SPAN = 200  # windows over which wobbles and nulls are averaged
_MEDIAN_SQUARE = 0.455  # of a standard normal


class Tracker:
    """Arrays of two rows are for this window alone, and for the recent windows together."""

    def __init__(self, baseline: Baseline, steady: Mask) -> None:
        self.baseline, self.steady = baseline, steady
        past = self.past = baseline.past
        residual, cells = baseline.residual, baseline.residual.shape[1]
        self.own = past.own_cells("wobble", 7).T
        age, steps, swings, _, _, first, second = self.own
        self.known, self.ready = (
            baseline.seen & (age > 1 / 2),
            baseline.seen & (age >= FEWEST_WINDOWS),
        )

        self.wobble = past.shared("wobble", cells).astype(residual.dtype)
        self.factor = ((PRIOR_WINDOWS + swings) / (PRIOR_WINDOWS + steps))[:, None]
        doubt = 1 + 2 / age.clip(1)[:, None]  # about a young source's habit and wobble
        trusted = np.maximum(self.factor, self.factor**0.5)  # a calm past is half luck
        variance = baseline.noise * self.factor.clip(1) + self.wobble * trusted
        self.deviation = np.sqrt(variance * doubt) + np.finfo(residual.dtype).tiny ** 0.25

        # A source that stood still while the others moved has not changed.
        moved, still = (_squares(r / self.deviation) for r in (residual, baseline.standstill))
        stood_still = (still < moved / 4) & (moved > 4 * baseline.freedom)
        residual = np.where(stood_still[:, None], baseline.standstill, residual)
        z = (residual / self.deviation).clip(-1e9, 1e9) * self.known[:, None]
        recent = past.own_cells("recent", cells)
        shift = recent / first.clip(1)[:, None]
        self.step = residual - shift * self.deviation
        mended = np.einsum("ic,ic->i", z, shift) - _squares(shift) / 2 < -MENDED
        kept = np.where(self.ready, RECENT * ~mended, 1).astype(np.float32)
        self.recent = kept[:, None] * recent + z.clip(-MOST_Z, MOST_Z) * self.ready[:, None]
        self.first, self.second = kept * first + self.ready, kept**2 * second + self.ready
        self.freedom = self._recent_freedom()

        wobbling = row_sums(self.wobble * trusted / self.deviation**2) / cells
        lasting = LASTING * wobbling * (self.first**2 - self.second)
        self.z = z, self.recent / np.sqrt((self.second + lasting).clip(1))[:, None]
        self.shifts = residual, self.recent / self.first.clip(1)[:, None] * self.deviation
        self.matters = [
            self.ready & baseline.matters(shift) & (baseline.records * windows >= FEWEST_RECORDS)
            for shift, windows in zip(self.shifts, (1, (self.first / 2).clip(1)), strict=True)
        ]
        self.histograms = past.shared("surprises", 2 * BINS).reshape(2, BINS)
        self.surprises = _squares(self.z[0]) / baseline.freedom, _squares(self.z[1]) / self.freedom
        self.togetherness = past.shared("togetherness", 3)
        self._nulls: dict[int, Floats] = {}
        self.ratios = np.vstack([self._ratios(0), self._ratios(1)])
        self.group = self._group()

    def _recent_freedom(self) -> Floats:
        """The mean number of cells that could vary, which a window with few records understates."""
        now, before = self.baseline.freedom, self.past.own("freedom")
        before = np.where(before > 0, before, now)
        return before + (now - before) / self.second.clip(1) * self.ready

    def _group(self) -> Group:
        """A source with few cells that vary has a small z in any direction, so that is widened."""
        scale = np.sqrt(quantile(self.freedom, 0.75) / self.freedom)
        deviation = row_sums(self.deviation) / self.deviation.shape[1]
        z, sensitivity = self.z[1] * scale[:, None], np.sqrt(self.first.clip(1)) * scale / deviation
        is_single = self.deviation.shape[1] <= 2  # with more cells, the median is about the mean
        spread = np.sqrt(self.usual_surprise(1, 0.5) / (_MEDIAN_SQUARE if is_single else 1))
        return Group(self.past, z, sensitivity, self.ready, spread, self.design_effect)

    def learn(self, honest: Floats, plain: Reals) -> None:
        """Given the chances that each source is unchanged, and that it is like its peers.

        What its peers flag does not become a habit, or mending it would be a change.
        """
        counted = self.ready & self.steady
        if honest[likeliest := np.where(counted, honest, 1).argmin()] < SURE:
            counted[likeliest] = False  # among a few sources, one break would widen the null
        honest = honest * plain
        baseline, age = self.baseline, self.own[0]
        squares, windows = self.step**2, self.past.shared("windows")[0]
        wobble = self.wobble
        if len(rows := sample(self.known & self.steady & (honest > 1 / 2))):
            noise = baseline.noise[rows]
            precise = row_sums(noise) <= 2 * median(row_sums(noise))
            excess = median((squares[rows] / _MEDIAN_SQUARE - noise)[precise])
            wobble = wobble + (excess.clip(0) - wobble) / min(windows + 1, SPAN)
            self.past.share(wobble=wobble, windows=windows + 1)

        # What a source does under suspicion counts as its wobble only once it has come back.
        with np.errstate(all="ignore"):
            swing = row_sums(np.fmax(squares / (baseline.noise + wobble), 0))  # 0 for 0 / 0
        swing = np.minimum(swing / baseline.freedom, MOST_STEP * self.factor[:, 0].clip(1))
        waiting = self.own[3:5] + self.known * np.array([np.ones(len(swing)), swing])
        usual = self.usual_surprise(1, 0.9) if self.histograms[1].any() else np.inf
        settled = np.minimum(usual / self.surprises[1].clip(1e-9), 1)
        is_back = self.known & (honest > 1 / 2) & (settled == 1)
        totals = (self.own[1:3] + waiting * is_back) * (1 - self.known / SPAN)
        own = [age + baseline.seen * honest, *totals, *waiting * ~is_back, self.first, self.second]
        kept = {"wobble": np.column_stack(own), "recent": self.recent, "freedom": self.freedom}
        self.past.keep(**{name: array.astype(np.float32) for name, array in kept.items()})

        now, recent = (np.bincount(bins_of(own[counted]), minlength=BINS) for own in self.surprises)
        # A change that is still adding up must not widen its own null, so the recent ones wait.
        queue = np.append(self.past.shared("waiting", 0), recent).reshape(-1, BINS)
        due = int(len(queue) > min(WAITING, windows - FEWEST_WINDOWS - WAITING))
        seen = [now, queue[:due].sum(axis=0)]
        histograms = self.histograms * (1 - 1 / SPAN) + seen
        self.past.share(surprises=histograms.ravel(), waiting=queue[due:].ravel())
        self._learn_design_effect(self.surprises[0][counted])
        self.group.learn(1 - 1 / SPAN)
        # While a group is on the move, its unflagged members must not make a habit of that.
        pace = 1 - HELD_BACK * self.group.chance * (age > 2 * FEWEST_WINDOWS)
        baseline.learn(honest * settled**2 * pace, wobble)

    @property
    def design_effect(self) -> float:
        """How many sources tell as much as one, since honest ones move in groups."""
        return max(self.togetherness[0] ** 2 / 2, 1)

    def _learn_design_effect(self, surprises: Reals) -> None:
        """Independent sources' mean surprise would vary between windows by its standard error."""
        if len(surprises) < FEWEST_TOGETHER:
            return
        jump, last, windows = self.togetherness
        capped = surprises.clip(max=4 * max(self.usual_surprise(0, 0.5), _MEDIAN_SQUARE))
        if windows:
            error = max(capped.std(), 0.1) * np.sqrt(4 / np.pi / len(capped))
            seen = min(abs(capped.mean() - last) / error, 3 * max(jump, 2))
            jump += (seen - jump) / min(windows, SPAN) * (1 - self.group.chance)
        self.past.share(togetherness=[jump, capped.mean(), windows + 1])

    def changed_value(self) -> Reals:
        """This window's figure, unless the recent ones together lie further off."""
        now, recent = self.shifts
        is_further = _squares(recent) > 2 * _squares(now)
        return self.baseline.value(np.where(is_further[:, None], recent, self.baseline.residual))

    def changed_shares(self, rows: Indices) -> Floats:
        """[estimate, low and high; rows]: of their records that the habit cannot explain."""
        residual = self.baseline.residual
        doubt = 2 / np.sqrt(_squares(self.z[0]).clip(1e-9))[:, None]  # two deviations, as a share
        ends = residual, residual * (1 - doubt).clip(0), residual * (1 + doubt)
        return np.array([self.baseline.unexplained(own)[rows] for own in ends]).clip(0, 1)

    def usual_surprise(self, span: int, share: float) -> float:
        """A quantile of the earlier windows' surprises, of which the tail is the null's."""
        known = self._null(span) if share > CENSORED else self.histograms[span]
        return float(EDGES[min(level_of(known, share), BINS - 2)])

    def _null(self, span: int) -> Floats:
        """Fitted only when it is needed, as it is not in a first or a calm window."""
        if span not in self._nulls:
            self._nulls[span] = null_of(self.histograms[span] / self.design_effect)
        return self._nulls[span]

    def _ratios(self, span: int) -> Floats:
        surprises = self.surprises[span]
        if not (self.matters[span].any() and self.histograms[span].any()):
            return np.zeros((2, len(surprises)))
        # An upheaval that scatters most sources widens the null for as long as it lasts.
        if len(now := np.sort(surprises[sample(self.ready & self.steady)])):
            usual = max(self.usual_surprise(span, 0.5), _MEDIAN_SQUARE) * (1 + 4 / len(now) ** 0.5)
            surprises = surprises / max(now[(len(now) - 1) // 2] / usual, 1)
        return likelihood_ratios(self._null(span))[:, bins_of(surprises)] * self.matters[span]


def _squares(cells: Reals) -> Reals:
    return np.einsum("ic,ic->i", cells, cells)
