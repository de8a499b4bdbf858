"""The ordered stage: each result is revised by the windows before it."""

from collections import defaultdict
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
from ...monitors.store.store import encoded
from ...monitors.threads import one_ahead
from ...monitors.windows import Window
from .job import Job
from .pieces import from_pieces, to_pieces
from .windowing import into_windows, window_of

_Piece = tuple[int, int, bytes]
"""The start and end of a window, and a piece of one of its results."""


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
        if job.streaming:
            revise = beam.ParDo(_ReviseInTurn(job))
        elif not job.sharded:
            pieces |= "Collect" >> beam.GroupByKey()
            revise = beam.FlatMap(_revise_all, job)
        else:
            revise = beam.ParDo(_ReviseAtTheEnd(job))
        return (
            pieces
            | "Revise" >> revise.with_output_types(WindowResult)
            | "Window" >> into_windows(job.config, job.delay)
            | "OwnWindow" >> beam.FlatMap(_in_own_window, job.delay)
        )


def _cut(result: WindowResult) -> Iterator[tuple[int, _Piece]]:
    window = result.summary.window
    return ((0, (window.start, window.end, piece)) for piece in to_pieces(result))


def _revise_all(group: tuple[int, Iterable[_Piece]], job: Job) -> Iterator[TimestampedValue]:
    for results in one_ahead(_revise_each(_by_window(group[1]), job)):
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


class _ReviseAtTheEnd(beam.DoFn):
    """Flink's GroupByKey would join the pieces into one record, too large for its sort buffer."""

    WAITING = userstate.BagStateSpec("waiting", PickleCoder())
    END = userstate.TimerSpec("end", userstate.TimeDomain.WATERMARK)

    def __init__(self, job: Job) -> None:
        self.job = job

    def process(
        self,
        element: tuple[int, _Piece],
        waiting: Any = beam.DoFn.StateParam(WAITING),
        end: Any = beam.DoFn.TimerParam(END),
    ) -> None:
        waiting.add(element[1])
        end.set(GlobalWindow().max_timestamp())

    @userstate.on_timer(END)
    def revise(self, waiting: Any = beam.DoFn.StateParam(WAITING)) -> Iterator[TimestampedValue]:
        return _revise_all((0, waiting.read()), self.job)


class _ReviseInTurn(beam.DoFn):
    """A window's turn comes when the watermark has passed it. The memory is Beam's state."""

    WAITING = userstate.BagStateSpec("waiting", PickleCoder())
    MEMORY = userstate.BagStateSpec("memory", BytesCoder())
    TURN = userstate.TimerSpec("turn", userstate.TimeDomain.WATERMARK)

    def __init__(self, job: Job) -> None:
        self.job = job

    def process(
        self,
        element: tuple[int, _Piece],
        waiting: Any = beam.DoFn.StateParam(WAITING),
        turn: Any = beam.DoFn.TimerParam(TURN),
    ) -> None:
        waiting.add(element[1])
        turn.set(last_instant(end := element[1][1], self.job.delay), dynamic_timer_tag=str(end))

    @userstate.on_timer(TURN)
    def revise(
        self,
        end: Any = beam.DoFn.DynamicTimerTagParam,
        waiting: Any = beam.DoFn.StateParam(WAITING),
        saved: Any = beam.DoFn.StateParam(MEMORY),
    ) -> Iterator[TimestampedValue]:
        pieces, store = list(waiting.read()), self.job.earlier
        due = _by_window(piece for piece in pieces if piece[1] <= int(end))
        _refill(waiting, (piece for piece in pieces if piece[1] > int(end)))
        due = {w: due[w] for w in due if not self.job.store_that_keeps(w)}
        if not due:
            return
        config = self.job.decided()
        memory = next(map(snapshots.from_bytes, from_pieces(saved.read())), Memory())
        for window in sorted(due):
            if store and not _follows(window, memory.last, config):
                memory.replay(store, store.windows(), window, config)
            yield from _keep(self.job, _revise(memory, due[window], config))
        _refill(saved, to_pieces(snapshots.to_bytes(memory)))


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
