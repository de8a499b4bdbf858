"""The time that most sources of a stream have reached.

Each source has one vote, the timestamp of its last record, so no minority moves the watermark,
whatever it sends and however much. The votes are counted after every record, so the watermark
depends on the order of the records alone, never on how they were cut into record batches.
"""

from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...monitors.config import Config
from ...monitors.counts.coded import compact
from ..lateness import next_closing, untimely
from ..records.times import SECOND
from ..windows import last_window_end

UNSET = -(2**40)
"""Seconds since 1970, before any time that a record may have."""
NO_CEILING = 2**40
FIRST_RECORDS = 16  # the earliest of these says where a stretch of a file begins

_STRIDE = 1 << 14  # records searched at a time for the next closing
# The first source to speak is a majority of one. So a young watermark waits, and then wants a lead.
_SILENT_RECORDS, _CAUTIOUS_RECORDS, _CAUTIOUS_LEAD = 100, 10_000, 3
_QUORUM = 5  # sources that may speak for the rest, once those have been silent for `idle`
_RECENT_VOTES = 101  # say where a stream stopped
_SHUFFLED_SHARE = 1 / 3  # of sources; shuffling makes half of all records late


@dataclass
class WatermarkEstimator:
    time: int = UNSET
    voted: int = UNSET
    """Where the votes last took `time`, which is later if it has given up waiting for them."""
    records: int = 0
    """How many records have voted."""
    purged: int = 0
    """`records` when the silent sources last lost their votes."""
    sources: pa.Array = field(default_factory=lambda: pa.array([], pa.string()))
    votes: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    heard: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    """For each source, which record was its last."""
    held: bool = False
    """Whether only a pause can start the watermark, because the first records were in no order."""
    waiting: bool = False
    """Whether most sources are past a closing that a ceiling put off."""

    @property
    def nbytes(self) -> int:
        return self.sources.nbytes + self.votes.nbytes + self.heard.nbytes

    def advance(
        self,
        sources: pa.DictionaryArray,
        timestamps: np.ndarray,
        ceilings: np.ndarray,
        config: Config,
    ) -> np.ndarray:
        """Take records' votes, and return the time that each record found. All are in seconds.

        No record moves the watermark beyond its ceiling.
        """
        voters = self._enrol(sources.dictionary)[sources.indices.to_numpy()]
        found = np.empty(len(timestamps), np.int64)
        starts = np.flatnonzero(np.diff(ceilings, prepend=UNSET - 1))
        for start, stop in pairwise([*starts, len(timestamps)]):
            run = slice(start, stop)
            found[run] = self._count_votes(
                voters[run], timestamps[run], int(ceilings[start]), config
            )
        self._strike_off()
        return found

    def give_up_waiting(self, since: int, now: int, config: Config) -> None:
        """Go on without the sources not heard from record `since` on, but never beyond `now`."""
        self._strike_off()
        if not len(self.votes):
            return
        fresh, recent = self.votes[self.heard >= since], np.argsort(self.heard)[-_RECENT_VOTES:]
        if len(fresh) < min(_QUORUM, len(self.votes) // 2 + 1):
            stopped_at = int(self.votes.max()) if self.held else _majority(self.votes[recent])
            end = last_window_end(stopped_at * SECOND, config)
            if not (fresh < end).any():
                self.move_to(min(end + config.live.lateness, now), config)
        elif self.purged <= since and not (self.held and since == 0):
            # Staying `idle` behind leaves the closing to the votes, which a replay repeats exactly.
            self.move_to(_majority(fresh) - config.live.idle, config)

    def move_to(self, time: int, config: Config) -> None:
        """Once a window, those who were silent all through it lose their votes: at most half."""
        before, self.time, self.held = self.time, max(self.time, time), False
        lateness, window = config.live.lateness, config.length or 1
        if (before - lateness) // window < (self.time - lateness) // window:
            if len(heard := self.heard[self.votes != UNSET]):
                self.votes[self.heard < min(self.purged, _majority(heard))] = UNSET
            self.purged = self.records

    def forget_quietest_half(self) -> None:
        self.votes[self.heard <= _majority(self.heard)] = UNSET
        self._strike_off()

    def _count_votes(
        self, voters: np.ndarray, timestamps: np.ndarray, ceiling: int, config: Config
    ) -> np.ndarray:
        if self.waiting:  # the file that it waited for is being read
            ceiling = min(ceiling, int(timestamps[:FIRST_RECORDS].min()))
        found, at = np.empty(len(timestamps), np.int64), 0
        while at < len(timestamps):
            closing = next_closing(self.time, config)
            stretch, winner = slice(at, at + _STRIDE), None
            if closing <= ceiling and not self.held:
                winner = self._first_majority(voters[stretch], timestamps[stretch], closing)
            if winner is not None:
                stretch = slice(at, at + winner + 1)
            found[stretch] = self.time
            self._vote(voters[stretch], timestamps[stretch])
            if winner is not None:
                self.move_to(min(_majority(self.votes[self.votes != UNSET]), ceiling), config)
                self.voted = self.time
            at = stretch.stop
        closing = next_closing(self.time, config)
        self.waiting = ceiling < closing and self._lead(closing) > 0
        return found

    def _lead(self, closing: int) -> int:
        """By how many the votes at or past a time outnumber the others."""
        ahead, cast = np.count_nonzero(self.votes >= closing), np.count_nonzero(self.votes != UNSET)
        return int(2 * ahead - cast)

    def _enrol(self, names: pa.Array) -> np.ndarray:
        """Each name's place among the sources. A newcomer has no vote yet."""
        named = pc.index_in(self.sources, names).fill_null(-1).to_numpy()
        places = np.full(len(names), -1)
        places[named[named >= 0]] = np.flatnonzero(named >= 0)
        new = np.flatnonzero(places < 0)
        places[new] = len(self.sources) + np.arange(len(new))
        self.sources = pa.concat_arrays([self.sources, names.take(new)])
        self.votes = np.append(self.votes, np.full(len(new), UNSET))
        self.heard = np.append(self.heard, np.full(len(new), -1))
        return places

    def _strike_off(self) -> None:
        if not (kept := self.votes != UNSET).all():
            self.sources = self.sources.filter(kept)
            self.votes, self.heard = self.votes[kept], self.heard[kept]

    def _vote(self, voters: np.ndarray, timestamps: np.ndarray) -> None:
        np.maximum.at(self.heard, voters, self.records + np.arange(len(voters)))
        self.votes[voters] = timestamps[self.heard[voters] - self.records]
        self.records += len(voters)

    def _first_majority(
        self, voters: np.ndarray, timestamps: np.ndarray, closing: int
    ) -> int | None:
        """The first of these records after which most votes are at or past `closing`."""
        ahead, lead = timestamps >= closing, self._lead(closing)
        if lead + 2 * np.count_nonzero(ahead) <= 0:
            return None
        # A record replaces its source's last vote, which may be among these records.
        order = np.sort(voters * _STRIDE + np.arange(len(voters))) % _STRIDE
        replaced = self.votes[voters]
        again = np.flatnonzero(voters[order[1:]] == voters[order[:-1]])
        replaced[order[again + 1]] = timestamps[order[again]]
        changes = 2 * ahead - 1 - 2 * (replaced >= closing) + (replaced != UNSET)
        needed = np.ones(len(voters), np.int64)
        needed[: max(0, _CAUTIOUS_RECORDS - self.records)] = _CAUTIOUS_LEAD
        needed[: max(0, _SILENT_RECORDS - self.records)] = _SILENT_RECORDS + 1
        won = np.flatnonzero(lead + np.cumsum(changes) >= needed)
        return int(won[0]) if len(won) else None


def is_shuffled(
    sources: pa.DictionaryArray, timestamps: np.ndarray, ceilings: np.ndarray, config: Config
) -> bool:
    """Whether a running watermark would make many sources late, as in a file sorted by source."""
    first = ceilings == ceilings[:1]  # how many more files a delivery has depends on timing
    sources, timestamps = compact(sources.filter(first)), timestamps[first]
    found = WatermarkEstimator().advance(
        sources, timestamps, np.full(len(timestamps), NO_CEILING), config
    )
    late, _ = untimely(timestamps * SECOND, found * SECOND, config)
    return len(sources.filter(late).unique()) > _SHUFFLED_SHARE * len(sources.dictionary)


def _majority(values: np.ndarray) -> int:
    """The greatest value that more than half reach."""
    middle = (len(values) - 1) // 2
    return int(np.partition(values, middle)[middle])
