"""Beam's real watermarks and triggers, on the engine that can play a `TestStream`."""

import json

import apache_beam as beam
import pytest
from apache_beam.testing.util import assert_that, equal_to
from apache_beam.transforms.window import TimestampedValue

from sourcesieve.monitors.ledger import add_ledgers
from sourcesieve.monitors.store import Store
from sourcesieve.pipeline import MonitorSources, limits
from sourcesieve.pipeline.cluster import pubsub
from sourcesieve.pipeline.cluster.pubsub import ParseMessages
from sourcesieve.pipeline.limits import Limit
from sourcesieve.pipeline.transforms import judge, merge
from tests.pipeline.cluster.scripts import START, Script, config, record


def records_by_window(store):
    return {w.start - START: store.summaries(w)[0].records for w in store.windows()}


def outcomes(store):
    ledger = store.ledger("job")
    assert ledger.balances
    return ledger.used, ledger.late, ledger.rejected.get(limits.CROWDED_OUT, 0)


def letters(out):
    files = (out / "dead-letters").iterdir()
    return [json.loads(line) for file in files for line in file.read_text().splitlines()]


@pytest.fixture(autouse=True)
def _one_batch_at_a_time(monkeypatch):
    monkeypatch.setattr(pubsub, "_SHARDS", 1)


@pytest.fixture
def store(tmp_path):
    return Store.create(tmp_path, config(), durable=False)


def test_a_record_within_the_lateness_is_used_and_a_later_one_is_kept_aside(store, tmp_path):
    script = Script().at(5, 1, 2, 3).at(69, 59, 65).at(70, 58, 66, raw=[b"not JSON"])
    script.watch(store)

    assert records_by_window(store) == {0: 4, 60: 2}
    ledger = store.ledger("job")
    assert (ledger.read, ledger.used, ledger.late, ledger.total_rejected) == (8, 6, 1, 1)
    kept = {letter["record"]: letter["reason"] for letter in letters(tmp_path)}
    assert kept.keys() == {"not JSON", json.dumps(record(58))}
    assert kept[json.dumps(record(58))] == "late"


def test_idle_input_closes_a_window_when_the_watermark_passes_its_lateness(store):
    """What slips in behind the watermark is used until the window has fired, and then late."""

    def slip_in(script):
        script.stream.add_elements([TimestampedValue(script.encode(record(7)), START + 7)])
        return script

    slip_in(slip_in(Script().at(5, 1, 2).at(69)).at(70)).watch(store)
    assert records_by_window(store) == {0: 3}
    assert outcomes(store) == (3, 1, 0)


def test_sliding_windows_each_get_one_verdict_and_count_a_record_once(tmp_path):
    store = Store.create(tmp_path, config(every="20s"), durable=False)
    Script().at(5, 5).at(25, 25, 19).at(30, 18).at(45, 45).watch(store)

    assert records_by_window(store) == {-40: 2, -20: 3, 0: 4, 20: 2, 40: 1}
    assert (store.ledger("job").used, store.ledger("job").late) == (4, 1)


def test_a_record_from_the_future_makes_no_other_late(store):
    Script().at(5, 1, 10**6).at(6, 2).watch(store)
    assert records_by_window(store) == {0: 2}
    assert store.ledger("job").rejected == {"time in the future": 1}


def test_messages_that_come_one_to_a_bundle_share_a_batch():
    script, parse = Script(), ParseMessages("messages", config(live={"lateness": "3s"}))
    for second in range(55, 70):  # the first window closes at 63, and waits for no later message
        script.at(second, second)
    sizes = beam.Map(lambda batch: batch.read)
    script.play(lambda payloads: assert_that(payloads | parse | sizes, equal_to([8, 7])))


def sent_by(who, **fields):
    return json.dumps(record(1) | {"who": who} | fields).encode()


def test_made_up_segments_are_only_counted_and_the_real_ones_judged(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_LONE_SEGMENTS", 5)
    store = Store.create(tmp_path, config(segment="site"), durable=False)
    made_up = [sent_by("evil", site=f"site-{n}") for n in range(10)]
    first, second = ([sent_by(who, site="real"), *made_up] for who in "ab")
    Script().at(5, raw=first).at(6, raw=second).watch(store)
    found = {s.segment: (s.sources, s.records) for s in store.summaries(*store.windows())}
    assert found == {"real": (2, 2), "(other)": (1, 20)}


def test_a_source_that_floods_a_worker_is_cut_off_until_the_next_window(store, monkeypatch):
    monkeypatch.setattr(limits, "MAX_QUOTA_BYTES", 50_000)
    flood = [sent_by("evil", colour=f"{n:01000}") for n in range(100)]
    script = Script().at(5, 1, raw=flood).at(16, 2, raw=flood).at(61, raw=[sent_by("evil")])
    script.watch(store)
    assert store.ledger("job").rejected == {limits.CROWDED_OUT: 100}
    assert records_by_window(store) == {0: 103}


def test_a_table_past_its_limit_loses_the_source_that_filled_it(store, monkeypatch):
    monkeypatch.setattr(merge, "MAX_TABLE_BYTES", 50_000 * merge.SHARDS)
    flood = [sent_by("evil", colour=f"{n:01000}") for n in range(100)]
    Script().at(5, 1, 2, 3, raw=[*flood, b"", b"\xff", b"[" * 100_000, b" " * 2**21]).watch(store)
    assert records_by_window(store) == {0: 3}
    assert store.ledger("job").rejected["message over 1 MiB"] == 1
    assert outcomes(store) == (3, 0, 100)


@pytest.mark.parametrize(
    "changes", [{"every": "20s"}, {"segment": "site"}, {"context": "site"}], ids=str
)
def test_records_that_are_left_out_are_rejected_once(tmp_path, monkeypatch, changes):
    monkeypatch.setattr(merge, "MAX_TABLE_BYTES", 20_000 * merge.SHARDS)
    store = Store.create(tmp_path, config(**changes), durable=False)
    honest = [sent_by(who, site="real") for who in "abc"]
    flood = [sent_by("evil", site="real", colour=f"{n:01000}") for n in range(100)]
    Script().at(5, raw=honest + flood).watch(store)
    assert set(records_by_window(store).values()) == {3}
    assert outcomes(store) == (3, 0, 100)


def test_an_uneven_shard_does_not_stop_a_stream_whose_sources_were_compared(tmp_path, monkeypatch):
    monkeypatch.setattr(merge, "MAX_TABLE_BYTES", 100 * merge.SHARDS)
    monkeypatch.setattr(judge, "table_limit", Limit)
    store = Store.create(tmp_path, config(context="site"), durable=False)
    Script().at(5, raw=[sent_by(who, site="real") for who in "abc"]).watch(store)
    assert records_by_window(store) == {0: 3}


def test_a_replay_without_the_pause_that_closed_a_window_still_counts_the_rest_as_late(store):
    Script().at(5, 1, 2).at(70, 3).watch(store)
    assert outcomes(store) == (2, 1, 0)
    Script().at(5, 1, 2, 3).watch(store)
    assert records_by_window(store) == {0: 2}
    assert outcomes(store) == (2, 1, 0)


def test_a_job_that_starts_afresh_on_fewer_records_leaves_a_verdict_as_it_is(store):
    Script().at(5, 1, 2, 3).watch(store)
    Script().at(5, 3).at(65, 61).watch(store)
    assert records_by_window(store) == {0: 3, 60: 1}


def test_monitor_sources_accounts_for_an_unbounded_collection_of_dicts(tmp_path):
    script = Script(encode=dict).at(5, 1, 2).at(69, 59).at(70, 58, 61)
    script.play(lambda records: records | MonitorSources(config(), out=tmp_path))
    store = Store.open(tmp_path)
    assert records_by_window(store) == {0: 3, 60: 1}
    assert add_ledgers(map(store.ledger, store.ledger_names())).late == 1
    assert [letter["reason"] for letter in letters(tmp_path)] == ["late"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("kafka://127.0.0.1:1/records", "watch needs --out"),
        ("kafka://127.0.0.1:1/records --out results --retention 7d", "deletes no results"),
        ("a-folder --out results", "watch reads kafka://"),
        ("pubsub://project/records --out results", "with DataflowRunner"),
    ],
)
def test_what_a_cluster_cannot_watch_is_refused(cli, arguments, message):
    job = "--source who --value colour --time at --window 1m"
    flink = "--runner FlinkRunner --job_endpoint 127.0.0.1:1 --job_server_timeout 1"
    result = cli(f"watch {arguments} {job} {flink}")
    assert (result.exit_code, message in result.stderr) == (2, True)
