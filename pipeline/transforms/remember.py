"""The ordered stage: each result is revised by the windows before it."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from typing import Any

import apache_beam as beam
from apache_beam.coders import BytesCoder, PickleCoder
from apache_beam.transforms import userstate
from apache_beam.transforms.window import GlobalWindow, GlobalWindows, TimestampedValue
from apache_beam.utils.timestamp import Timestamp

from ...monitors.config import Config
from ...monitors.memory import snapshots
from ...monitors.memory.memory import Memory
from ...monitors.results import WindowResult
from ...monitors.store.store import digest, encoded
from ...monitors.threads import one_ahead
from ...monitors.windows import Window
from .job import Job
from .pieces import from_pieces, to_pieces
from .windowing import into_windows, window_of

_Piece = tuple[int, int, bytes]
"""The start and end of a window, and a piece of one of its results."""
_WAITING = beam.DoFn.StateParam(userstate.BagStateSpec("waiting", PickleCoder()))


def last_instant(end: int, delay: int) -> Timestamp:
    return Timestamp(end + delay, micros=-1000)  # runners keep milliseconds


class Remember(beam.PTransform):
    """Results to revised results, in the same Beam windows.

    With a store, each window is stored before its results go on.
    """

    def __init__(self, job: Job) -> None:
        super().__init__()
        self.job = job

    def expand(self, results: beam.PCollection) -> beam.PCollection:
        job = self.job
        pieces = (
            results
            | "Unwindow" >> beam.WindowInto(GlobalWindows())
            | "Cut" >> beam.FlatMap(_cut).with_output_types(tuple[int, _Piece])
        )
        if job.streaming or job.sharded:
            revise = beam.ParDo((_ReviseInTurn if job.streaming else _ReviseAtTheEnd)(job))
        else:
            pieces |= "Collect" >> beam.GroupByKey()
            revise = beam.FlatMapTuple(lambda _, collected: _revise_all(collected, job))
        return (
            pieces
            | "Revise" >> revise.with_output_types(WindowResult)
            | "Window" >> into_windows(job.config, job.delay)
            | "OwnWindow" >> beam.FlatMap(_in_own_window, job.delay)
        )


def _cut(result: WindowResult) -> Iterator[tuple[int, _Piece]]:
    window = result.summary.window
    return ((0, (window.start, window.end, piece)) for piece in to_pieces(result))


def _revise_all(pieces: Iterable[_Piece], job: Job) -> Iterator[TimestampedValue]:
    for results in one_ahead(_revise_each(_by_window(pieces), job)):
        yield from _keep(job, results)


def _revise_each(waiting: dict[Window, list[bytes]], job: Job) -> Iterator[list[WindowResult]]:
    config, store = job.decided(), job.earlier
    windows, memory, stored = sorted(waiting), Memory(), []
    if store:
        memory, stored = snapshots.load(store.folder, windows[0]), store.windows()
    # The next run may well add to the newest records, so the snapshot is from just before them.
    unsettled = next(window for window in windows if window.end > windows[-1].start)
    for window in windows:
        if store:
            memory.replay(store, stored, window, config)
            if window == unsettled:
                snapshots.save(store.folder, memory)
        yield _revise(memory, waiting.pop(window), config)


class _ReviseLater(beam.DoFn):
    """Keeps the pieces in `_WAITING` until a timer fires."""

    def __init__(self, job: Job) -> None:
        self.job = job


class _ReviseAtTheEnd(_ReviseLater):
    """Flink's GroupByKey would join the pieces into one record, too large for its sort buffer."""

    END = userstate.TimerSpec("end", userstate.TimeDomain.WATERMARK)

    def process(
        self,
        element: tuple[int, _Piece],
        waiting: Any = _WAITING,
        end: Any = beam.DoFn.TimerParam(END),
    ) -> None:
        waiting.add(element[1])
        end.set(GlobalWindow().max_timestamp())

    @userstate.on_timer(END)
    def revise(self, waiting: Any = _WAITING) -> Iterator[TimestampedValue]:
        return _revise_all(waiting.read(), self.job)


class _ReviseInTurn(_ReviseLater):
    """A window's turn comes when the watermark has passed it. The memory is Beam's state."""

    MEMORY = userstate.BagStateSpec("memory", BytesCoder())
    TURN = userstate.TimerSpec("turn", userstate.TimeDomain.WATERMARK)

    def start_bundle(self) -> None:
        self.backlog: _Backlog | None = None

    def process(
        self,
        element: tuple[int, _Piece],
        waiting: Any = _WAITING,
        turn: Any = beam.DoFn.TimerParam(TURN),
    ) -> None:
        waiting.add(element[1])
        self.backlog = None
        turn.set(last_instant(end := element[1][1], self.job.delay), dynamic_timer_tag=str(end))

    @userstate.on_timer(TURN)
    def revise(
        self,
        end: Any = beam.DoFn.DynamicTimerTagParam,
        waiting: Any = _WAITING,
        saved: Any = beam.DoFn.StateParam(MEMORY),
    ) -> Iterator[TimestampedValue]:
        job, store = self.job, self.job.earlier
        self.backlog = self.backlog or _Backlog(waiting)
        due = _by_window(self.backlog.take(int(end), waiting))
        if not (windows := [window for window in due if not job.store_that_keeps(window)]):
            return
        config = job.decided()
        memory = next(map(snapshots.from_bytes, from_pieces(saved.read())), Memory())
        for window in windows:
            if store and not _follows(window, memory.last, config):
                memory.replay(store, store.windows(), window, config)
            yield from _keep(job, _revise(memory, due[window], config))
        _refill(saved, to_pieces(snapshots.to_bytes(memory)))


class _Backlog:
    """The bag of waiting pieces in order, read once for all the timers of a bundle.

    The bag is written again only when half of it has been taken. Until then, a piece is struck out
    by adding its digest.
    """

    def __init__(self, bag: Any) -> None:
        entries = list(bag.read())
        taken = {entry for entry in entries if isinstance(entry, str)}
        pieces = [entry for entry in entries if isinstance(entry, tuple)]
        self.pieces = deque(sorted(p for p in pieces if not (taken and digest(p[2]) in taken)))
        self.in_bag = len(pieces)

    def take(self, until: int, bag: Any) -> list[_Piece]:
        due = []
        while self.pieces and self.pieces[0][1] <= until:
            due.append(self.pieces.popleft())
        if len(self.pieces) <= self.in_bag // 2:
            _refill(bag, self.pieces)
            self.in_bag = len(self.pieces)
        else:
            for *_, data in due:
                bag.add(digest(data))
        return due


def _revise(memory: Memory, pieces: list[bytes], config: Config) -> list[WindowResult]:
    judged = sorted(from_pieces(pieces), key=lambda result: result.summary.segment)
    return list(memory.revise(judged, config))


def _keep(job: Job, results: list[WindowResult]) -> list[TimestampedValue]:
    """Store one window, and stamp its results."""
    if job.store:
        job.store.write_window(map(encoded, results))
    last = last_instant(results[0].summary.window.end, job.delay)
    return [TimestampedValue(result, last) for result in results]


def _by_window(pieces: Iterable[_Piece]) -> dict[Window, list[bytes]]:
    found = defaultdict(list)
    for start, end, piece in pieces:
        found[Window(start, end)].append(piece)
    return found


def _follows(window: Window, last: Window | None, config: Config) -> bool:
    return last is not None and window.end - last.end == config.step


def _refill(bag: Any, values: Iterable[Any]) -> None:
    bag.clear()
    for value in values:
        bag.add(value)


def _in_own_window(
    result: WindowResult, delay: int, held: Any = beam.DoFn.WindowParam
) -> Iterator[WindowResult]:
    """Of the sliding windows that hold its last instant."""
    if window_of(held, delay) == result.summary.window:
        yield result
