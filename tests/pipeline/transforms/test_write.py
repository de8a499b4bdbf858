import apache_beam as beam
import pytest
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.testing.util import assert_that, equal_to
from apache_beam.transforms.window import TimestampedValue

from sourcesieve.monitors.windows import ALL_TIME
from sourcesieve.pipeline.options import pipeline_options
from sourcesieve.pipeline.transforms import write
from sourcesieve.pipeline.transforms.job import Job
from sourcesieve.pipeline.transforms.remember import Remember, _Backlog
from tests.monitors.stored import given, new_store, publish, window_at
from tests.pipeline.cluster.scripts import Script


def test_results_that_travel_in_pieces_are_stored_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(write, "_PIECE_BYTES", 500)
    store = new_store(tmp_path, segment="g", time=None, window=None)
    results = [given(ALL_TIME, [f"bad-{s}"], segment=s) for s in "ab"]
    with beam.Pipeline(options=pipeline_options([])) as pipeline:
        _ = pipeline | beam.Create(results) | write.WriteResults(store)
    assert store.windows() == [ALL_TIME]
    assert store.summaries(ALL_TIME) == [result.summary for result in results]
    assert [store.verdicts(ALL_TIME, s) for s in "ab"] == [result.verdicts for result in results]


def test_windows_are_stored_by_a_pipeline_that_checks_types_as_a_clusters_does(tmp_path):
    store = new_store(tmp_path)
    windows = [window_at(store, number) for number in range(2)]
    with beam.Pipeline(options=PipelineOptions([], runner="FnApiRunner")) as pipeline:
        _ = (
            pipeline
            | beam.Create(map(given, windows))
            | Remember(Job(store.config, store, sharded=True))
        )
    assert store.windows() == windows


def test_a_stream_that_brings_one_segment_again_leaves_the_stored_window_whole(tmp_path):
    """A checkpoint may fall between the segments of a window."""
    store, script = new_store(tmp_path, segment="g"), Script()
    first, second = window_at(store, 0), window_at(store, 1)
    publish(store, given(first, segment="a"), given(first, segment="b"))
    script.stream.add_elements([TimestampedValue(w, w.start) for w in (first, second)])
    judge = beam.Map(given, segment="a")
    script.play(
        lambda windows: (
            windows | judge | Remember(Job(store.config, store, streaming=True, final=True))
        )
    )
    assert [len(store.summaries(window)) for window in store.windows()] == [2, 1]


def test_a_stream_that_catches_up_on_many_windows_revises_each_once_and_in_order(tmp_path):
    store, script = new_store(tmp_path), Script()
    windows = [window_at(store, number) for number in range(7)]
    script.stream.add_elements([TimestampedValue(w, w.start) for w in reversed(windows)])
    job = Job(store.config, store, streaming=True)
    for window in windows:
        script.stream.advance_watermark_to(window.end + job.delay)

    def build(closed):
        revised = closed | beam.Map(given) | Remember(job)
        assert_that(revised | beam.Map(lambda result: result.summary.window), equal_to(windows))

    script.play(build)
    assert store.windows() == windows


class Bag(list):
    added = 0

    def read(self):
        return iter(self)

    def add(self, entry):
        self.added += isinstance(entry, tuple)
        self.append(entry)


@pytest.mark.parametrize("turns_in_a_bundle", [1, 7, 100])
def test_a_backlog_gives_each_piece_once_without_being_written_at_every_turn(turns_in_a_bundle):
    pieces = [(start, start + 1, b"piece %d" % start) for start in range(100)]
    bag = Bag(reversed(pieces))
    for turn, piece in enumerate(pieces):
        if turn % turns_in_a_bundle == 0:
            backlog = _Backlog(bag)
        assert backlog.take(turn + 1, bag) == [piece]
    assert bag == []
    assert bag.added < len(pieces)
