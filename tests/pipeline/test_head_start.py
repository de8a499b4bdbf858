import threading

import pyarrow as pa
import pytest
from pyarrow import parquet

from sourcesieve.monitors.config import Config
from sourcesieve.monitors.counts.table import merge
from sourcesieve.monitors.errors import SourcesieveError
from sourcesieve.pipeline import head_start as module
from sourcesieve.pipeline.head_start import count_pieces, head_start
from sourcesieve.pipeline.io.files import Piece
from sourcesieve.pipeline.io.inputs import find_files

CONFIG = Config(source="s", values=[{"name": "v", "kind": "category"}])
SIZES = list(range(1, 13))


@pytest.fixture
def files(tmp_path):
    """Each has a schema of its own, and so is a batch of its own."""
    for size in SIZES:
        table = pa.table({"s": ["a"] * size, "v": [size if size % 2 else "x"] * size})
        parquet.write_table(table, tmp_path / f"{size:02}.parquet")
    return find_files([str(tmp_path)], tmp_path)


def sizes(files):
    return [part.ledger.used for part in count_pieces(list(map(Piece, files)), CONFIG)]


@pytest.mark.parametrize("room", [0, 1 << 30])
def test_every_batch_comes_once_and_in_order_wherever_the_pipeline_takes_over(
    files, monkeypatch, room
):
    counted, count, begun = [], module.count_batch, threading.Event()

    def noting(batch, config):
        counted.append(batch.read)
        begun.set()
        return count(batch, config)

    monkeypatch.setattr(module, "count_batch", noting)
    monkeypatch.setattr(module, "MAX_BYTES_WAITING", room)
    with head_start(files, CONFIG):
        assert begun.wait(30)
        assert sizes(files) == SIZES
    assert sorted(counted) == SIZES


def test_counts_that_are_added_up_early_are_the_same(files, monkeypatch):
    def total():
        parts = count_pieces(list(map(Piece, files)), CONFIG)
        counts = merge(table for part in parts for table in part.counts)
        return sorted(zip(counts["label"].to_pylist(), counts["count"].to_pylist(), strict=True))

    merged, usual = threading.Event(), total()
    monkeypatch.setattr(module, "merge", lambda tables: merged.set() or merge(tables))
    with head_start(files, CONFIG):
        assert merged.wait(30)
        assert total() == usual
    assert ("x", sum(SIZES[1::2])) in usual


def test_the_early_reading_goes_on_while_adding_up_makes_room(files, monkeypatch):
    monkeypatch.setattr(module, "MAX_BYTES_WAITING", 600)
    merged, whole = [], threading.Event()

    def noting(tables):
        merged.append(merge(tables))
        if sum(merged[-1]["count"].to_pylist()) == sum(SIZES):
            whole.set()
        return merged[-1]

    monkeypatch.setattr(module, "merge", noting)
    monkeypatch.setattr(module, "_size", lambda parts: 200 * sum(len(p.counts) for p in parts))
    with head_start(files, CONFIG):
        assert whole.wait(30)
        assert sizes(files) == SIZES
    assert len(merged) == 4  # after 4, 7 and 10 batches, and at the end


def test_an_error_of_the_early_reading_reaches_the_pipeline(files, tmp_path):
    (tmp_path / "01.parquet").write_bytes(b"PAR1 and then nothing")
    with head_start(files, CONFIG), pytest.raises(SourcesieveError, match=r"01\.parquet"):
        sizes(files)


def test_a_read_that_nobody_takes_over_ends_and_is_forgotten(files):
    before = set(threading.enumerate())
    with head_start(files, CONFIG):
        pass
    assert set(threading.enumerate()) <= before
    assert sizes(files) == SIZES
