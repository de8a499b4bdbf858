import apache_beam as beam
import numpy as np
import pytest
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.testing.test_stream import TestStream as Stream
from apache_beam.testing.util import assert_that, equal_to
from apache_beam.transforms.window import FixedWindows, TimestampedValue

from sourcesieve.monitors.compare import global_statistics as global_stats
from sourcesieve.monitors.compare.steps import compare_sources, scatter
from sourcesieve.monitors.config import Config
from sourcesieve.monitors.counts.table import merge
from sourcesieve.pipeline.transforms.compare import CompareSources
from tests.monitors.scenes import shoppers
from tests.monitors.tables import count_table, shuffled_parts

KINDS = {"product": "id", "stars": "number", "price": "number"}
CONFIG = Config(
    source="s", context="shop", values=[{"name": n, "kind": k} for n, k in KINDS.items()]
)


@pytest.fixture(autouse=True)
def small_shards(monkeypatch):
    monkeypatch.setattr(global_stats, "SHARD_PAIRS", 1_000)


def reviews(seed):
    source, product = shoppers(sources=150, ring=10, seed=seed)
    shop, stars = np.random.default_rng(seed).integers(1, [40, 6], (len(source), 2)).T
    price = np.random.default_rng(seed).normal(size=len(source))
    return count_table(source, shop, product=product, stars=stars, price=price)


def rows(counts):
    return sorted(map(str, counts.to_pylist()))


def merged(keyed, window=beam.DoFn.WindowParam):
    return int(window.start), keyed[0], rows(merge(keyed[1]))


@pytest.mark.parametrize("streaming", [False, True])
def test_each_window_and_segment_gets_what_one_process_computes(streaming):
    wholes = {(0, "uk"): reviews(0), (0, "us"): reviews(1), (60, "uk"): reviews(2)}
    parts = [
        TimestampedValue((segment, part), start)
        for (start, segment), whole in wholes.items()
        for part in shuffled_parts(whole, 3)
    ]
    stream = Stream().add_elements(parts[:6]).advance_watermark_to(60).add_elements(parts[6:])
    runner = "BundleBasedDirectRunner" if streaming else "FnApiRunner"
    with beam.Pipeline(runner, PipelineOptions([], streaming=streaming)) as pipeline:
        if streaming:
            partials = pipeline | stream.advance_watermark_to_infinity()
        else:
            partials = pipeline | beam.Create(range(len(parts))) | beam.Map(lambda i: parts[i])
        compared = partials | beam.WindowInto(FixedWindows(60)) | CompareSources(CONFIG)
        expected = [(*key, rows(compare_sources(whole, CONFIG))) for key, whole in wholes.items()]
        assert_that(compared | beam.GroupByKey() | beam.Map(merged), equal_to(expected))


def test_contexts_and_ids_are_spread_over_shards_and_never_reach_the_judge():
    whole = reviews(0)
    shards = dict(
        scatter(
            whole,
            global_stats.gather_global_statistics(global_stats.overview(whole, CONFIG), CONFIG),
        )
    )
    assert len(shards) >= 6
    assert max(map(len, shards.values())) < len(whole) / 3
    compared = compare_sources(whole, CONFIG)
    assert "context" not in compared.column_names
    assert len(compared) < 150 * 110  # a fixed number of figures for each source
