import gzip
import json
import os
import shutil

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from sourcesieve.monitors.errors import ConfigError
from sourcesieve.pipeline.live.inputs import folder, journal
from sourcesieve.pipeline.live.inputs.folder import FolderReader
from tests.pipeline.live.streams import START, as_lines, click, job


@pytest.fixture(params=["running", "restarted"])
def news(request, tmp_path, tmp_path_factory, monkeypatch):
    """Gives the numbers of the records that are new in `tmp_path`."""
    monkeypatch.setattr(folder, "WAIT_SECONDS", 0.001)
    monkeypatch.setattr(folder, "_REST_FACTOR", 0)
    out = str(tmp_path_factory.mktemp("out"))
    readers = [FolderReader(str(tmp_path), job(), None, out)]

    def read():
        if request.param == "restarted":
            position = json.loads(json.dumps(readers[-1].position))
            readers[-1].close()
            readers.append(FolderReader(str(tmp_path), job(), position, out))
        batches = [delivery.record_batch for _ in range(8) for delivery in readers[-1].read()]
        return [int(name) for batch in batches for name in batch.fields["publisher"].to_pylist()]

    yield read
    readers[-1].close()


def lines(*numbers):
    return as_lines(click(str(number), START + number) for number in numbers)


def append(path, data):
    with path.open("ab") as file:
        file.write(data)


def test_a_growing_file_gives_each_whole_record_once(tmp_path, news):
    text, found = lines(1, 2, 3), []
    for at in range(0, len(text), 25):
        append(tmp_path / "a.log", text[at : at + 25])
        found += news()
    assert found == [1, 2, 3]


def test_a_growing_csv_file_keeps_its_header(tmp_path, news):
    found = []
    for piece in (b"time,publ", b"isher,country\n", b"1,1,U", b"S\n2,2,", b"DE\n"):
        append(tmp_path / "a.csv", piece)
        found += news()
    assert found == [1, 2]


@pytest.mark.parametrize("count", [3, 200])
def test_rotation_by_renaming_and_compressing_loses_and_repeats_nothing(tmp_path, news, count):
    log, old = tmp_path / "a.log", tmp_path / "a.log.1"
    log.write_bytes(lines(*range(count)))
    assert news() == list(range(count))
    append(log, lines(500))
    log.rename(old)
    log.write_bytes(lines(600))
    assert news() == [500, 600]
    packed = gzip.compress(old.read_bytes() + lines(501))
    old.unlink()
    assert news() == []
    (tmp_path / "a.log.2.gz").write_bytes(packed)
    assert news() == [501]


def test_rotation_by_copying_and_truncating_loses_and_repeats_nothing(tmp_path, news):
    log = tmp_path / "a.log"
    log.write_bytes(lines(1, 2))
    assert news() == [1, 2]
    append(log, lines(3))
    shutil.copy(log, tmp_path / "a.log.1")
    log.write_bytes(lines(4, 5, 6, 7))
    assert news() == [3, 4, 5, 6, 7]


def export(path, *numbers):
    records = [click(str(number), START + number) for number in numbers]
    if path.suffix == ".parquet":
        pq.write_table(pa.Table.from_pylist(records), path)
    elif path.suffix == ".csv":
        pd.DataFrame(records).to_csv(path)  # with row numbers, which an insertion changes
    else:
        path.write_bytes((gzip.compress if path.suffix == ".gz" else bytes)(as_lines(records)))


@pytest.mark.parametrize("name", ["a.jsonl", "a.csv", "a.jsonl.gz", "a.parquet"])
def test_a_file_that_is_written_again_gives_only_its_new_records(tmp_path, news, caplog, name):
    numbers = list(range(10, 2_000, 2))
    export(tmp_path / name, *numbers)
    assert news() == numbers
    for inserted in ([900, 901, 1_501], [1, 3_000]):  # a repeat among them; then at both ends
        export(tmp_path / name, *(numbers := sorted(numbers + inserted)))
        assert news() == inserted
    assert not caplog.text
    (tmp_path / name).unlink()
    assert news() == []
    export(tmp_path / name, *numbers[200:], 3_001)
    assert news() == [3_001]
    assert "no longer has 200 earlier ones" in caplog.text


def test_a_file_that_is_written_again_in_steps_repeats_nothing(tmp_path, news):
    (tmp_path / "a").write_bytes(b"junk\n".join([lines(*range(0, 400, 2)), lines(400)]))
    news()
    found = []
    for stop in (1, 1, 150, 401):
        (tmp_path / "a").write_bytes(lines(*range(stop)))
        found += news()
    assert found == list(range(1, 400, 2))


def test_the_journal_is_a_ring_and_a_file_beyond_it_is_warned_of(
    tmp_path, news, monkeypatch, caplog
):
    monkeypatch.setattr(journal, "MAX_RECORDS", 300)
    export(tmp_path / "a", *range(0, 400, 2))
    export(tmp_path / "b", *range(1_000, 1_400, 2))
    news()
    export(tmp_path / "b", *sorted([1_301, *range(1_000, 1_400, 2)]))
    assert (news(), caplog.text) == ([1_301], "")
    export(tmp_path / "a", *sorted([301, *range(0, 400, 2)]))
    news()
    assert "too old or large to compare" in caplog.text


def test_files_are_read_in_the_order_of_their_times(tmp_path, news):
    for name, number in {"a": 30, "b": 10, "c": 20}.items():
        (tmp_path / name).write_bytes(lines(number))
    assert news() == [10, 20, 30]


def test_a_last_record_without_a_line_end_is_taken_once_the_file_is_still(tmp_path, news):
    (tmp_path / "a").write_bytes(lines(1, 2).rstrip())
    assert news() == [1]
    os.utime(tmp_path / "a", (START, START))
    assert news() == [2]


def test_a_half_written_parquet_file_is_read_when_whole(tmp_path, news):
    pq.write_table(pa.Table.from_pylist([click("1", START)]), tmp_path / "a")
    whole = (tmp_path / "a").read_bytes()
    (tmp_path / "a").write_bytes(whole[:50])
    assert news() == []
    (tmp_path / "a").write_bytes(whole)
    assert news() == [1]
    assert news() == []


def test_a_file_that_cannot_be_read_does_not_stop_the_others(tmp_path, news, caplog):
    (tmp_path / "a").write_bytes(lines(1))
    assert news() == [1]
    (tmp_path / "b.csv").write_text("other,columns\n1,2\n")
    (tmp_path / "c").write_bytes(lines(2))
    assert news() == [2]
    assert 'b.csv has no column "publisher"' in caplog.text


def test_a_mistyped_column_is_refused_at_the_start(tmp_path, news):
    (tmp_path / "a.csv").write_text("time,publsher,country\n1,2,US\n")
    with pytest.raises(ConfigError, match='did you mean "publsher"'):
        news()
