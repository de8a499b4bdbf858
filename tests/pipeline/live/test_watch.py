import json
import random
import shutil
import threading
import zipfile
from pathlib import Path

import pytest

from sourcesieve.monitors.errors import ConfigError, SourcesieveError
from sourcesieve.monitors.folder import Folder
from sourcesieve.monitors.history.tailer import read_history
from sourcesieve.monitors.store import Store
from sourcesieve.pipeline.io.inputs import find_files
from sourcesieve.pipeline.live.inputs import folder
from sourcesieve.pipeline.live.watch import open_watch
from sourcesieve.pipeline.options import pipeline_options
from sourcesieve.pipeline.scan import scan
from sourcesieve.pipeline.schema.infer import infer_schema, sample_files
from tests.pipeline.live.streams import (
    HOUR,
    START,
    as_lines,
    click,
    clicks,
    dead_letters,
    has_read,
    has_windows,
    job,
    outcome,
    records_by_hour,
    results,
    watch,
)

STORED = Path(__file__).parents[2] / "stored"
WEEK = 7 * 24 * HOUR
QUICK = {"idle": "1s"}
REVIEWS = {"source": "reviewer", "values": ["rating"], "context": "product"}


def scanned(inbox, config):
    found = find_files([str(inbox)], inbox)
    store = Store.create(
        inbox.parent / "scanned", infer_schema(config, sample_files(found, config))
    )
    scan(found, store, pipeline_options())
    return results(store.folder.location)


@pytest.mark.parametrize(
    ("scenario", "settings"),
    [
        ("clicks", {"segment": "device", "window": "2h"}),
        ("sensors", {"source": "sensor", "values": ["temperature"], "every": "40m"}),
        ("reviews", REVIEWS),
    ],
)
def test_watch_gives_the_verdicts_of_scan(inbox, out, monkeypatch, scenario, settings):
    monkeypatch.setattr(folder, "BLOCK_BYTES", 200_000)
    (inbox / "a.jsonl").write_bytes(as_lines(clicks(6_000, 2, scenario=scenario)))
    config = job(QUICK, **settings)
    expected = scanned(inbox, config)
    watch(inbox, config, out, has_windows(len({window for window, _ in expected})))
    assert results(out) == expected


def test_stragglers_are_used_within_the_horizon_and_dead_lettered_beyond_it(inbox, out):
    records = clicks(1_800, 1.5)
    records.insert(1_600, click("in-time", START + 5))
    records.insert(1_700, click("too-late", START - WEEK - HOUR))
    (inbox / "a").write_bytes(as_lines(records))
    ledger = watch(inbox, job(), out, has_windows(1))
    assert (ledger.read, ledger.used, ledger.late) == (1_802, 1_801, 1)
    assert dead_letters(out) == [("late", f"{inbox}/a line 1701", json.dumps(records[1_700]))]
    ((_, verdicts),) = results(out).values()
    assert "in-time" in verdicts["source"].to_pylist()


@pytest.mark.parametrize("settings", [{}, {"every": "40m", "segment": "device"}])
def test_files_that_come_after_their_windows_closed_are_added_to_them(inbox, out, settings):
    records, config, read = clicks(3_000, 3.5), job(**settings), 0
    for host, digits in enumerate(["0123", "456", "789"]):
        own = [record for record in records if record["publisher"][-1] in digits]
        (inbox / f"host-{host}").write_bytes(as_lines(own))
        assert watch(inbox, config, out, has_read(read := read + len(own))).late == 0
    live, expected = results(out), scanned(inbox, config)
    assert len({window for window, _ in live}) >= 3
    assert live == {key: expected[key] for key in expected if key[0] <= max(live)[0]}


def test_deliveries_further_apart_than_idle_lose_nothing(inbox, out, monkeypatch):
    monkeypatch.setattr("sourcesieve.pipeline.live.watch._after_a_rest", lambda *_: 0)
    records = clicks(2_000, 2)
    waiting = [records[:700], records[700:1_300], records[1_300:]]

    def deliver_once_all_is_judged(running):
        judged = sum(records_by_hour(out).values())
        if waiting and judged + sum(map(len, waiting)) == len(records):
            (inbox / str(len(waiting))).write_bytes(as_lines(waiting.pop(0)))
        return judged == len(records) or running.ledger.late

    assert watch(inbox, job(QUICK), out, deliver_once_all_is_judged).late == 0
    assert results(out) == scanned(inbox, job())


def test_a_file_that_is_exported_again_with_more_rows_counts_each_once(inbox, out):
    records = clicks(3_000, 2.5)
    (inbox / "a").write_bytes(as_lines(records[:500] + records[500::2]))
    watch(inbox, job(), out, has_read(1_750))
    (inbox / "a").write_bytes(as_lines(records))
    assert watch(inbox, job(), out, has_read(3_000)).used == 3_000
    assert list(results(out).items()) == list(scanned(inbox, job()).items())[:2]


def test_counts_are_kept_only_within_the_horizon(inbox, out):
    config = job(window="1d")
    for number in range(3):
        (inbox / str(number)).write_bytes(
            as_lines(clicks(1_000, 480, START + 480 * number * HOUR, 4))
        )
        watch(inbox, config, out, has_read(1_000 * (number + 1)))
    (inbox / "stray").write_bytes(as_lines([click("stray", START + 40 * 24 * HOUR)]))
    watch(inbox, config, out, has_read(3_001))
    days = {(int(file.name.split("_")[0]) - START) // HOUR // 24 for file in out.glob("closed-*/*")}
    assert days == set(range(29, 59))


@pytest.mark.usefixtures("stopped")
def test_a_window_whose_counts_are_damaged_is_left_as_stored(inbox, out, caplog):
    before = results(out)
    next(out.glob("closed-counts/*")).write_bytes(b"")
    (inbox / "b").write_bytes(as_lines([click("slow", START)]))
    watch(inbox, job(), out, has_read(1_001))
    assert results(out) == before
    assert "is damaged" in caplog.text


def test_a_source_that_lies_about_time_makes_nobody_late(inbox, out):
    records = clicks(1_500, 2)
    for at in range(0, 1_500, 10):
        records.insert(at, click("liar", START + 900 * HOUR))
    records.insert(700, click("liar", 7_000_000_000))
    (inbox / "a").write_bytes(as_lines(records))
    ledger = watch(inbox, job(QUICK), out, has_windows(2))
    assert (ledger.late, ledger.rejected) == (0, {"time in the future": 1})
    assert sum(records_by_hour(out).values()) == 1_500


@pytest.mark.parametrize("block_bytes", [20_000, 10**7])
@pytest.mark.parametrize("split_by", ["time", "publisher"])
def test_files_that_cover_the_same_hours_do_not_make_each_other_late(
    inbox, out, monkeypatch, split_by, block_bytes
):
    monkeypatch.setattr(folder, "BLOCK_BYTES", block_bytes)
    records = clicks(3_000, 3)
    for host, digits in enumerate(["0123", "456", "789"]):
        own = [record for record in records if str(record[split_by])[-1] in digits]
        (inbox / f"host-{host}").write_bytes(as_lines(own))
    assert watch(inbox, job(), out, has_read(3_000)).late == 0


def test_old_records_in_no_order_are_all_used(inbox, out):
    (inbox / "a").write_bytes(as_lines(random.Random(0).sample(clicks(1_500, 3), 1_500)))
    watch(inbox, job(QUICK), out, has_windows(3))
    assert sum(records_by_hour(out).values()) == 1_500


def test_a_warning_says_why_a_file_was_late(inbox, out, caplog):
    (inbox / "new").write_bytes(as_lines(clicks(1_000, 0.5, START + WEEK + 5 * HOUR)))
    watch(inbox, job(), out, has_read(1_000))
    (inbox / "old").write_bytes(as_lines(clicks(100, 1)))
    watch(inbox, job(), out, has_read(1_100))
    assert "100 of the last 100 records were late" in caplog.text
    assert "Most sources had reached 2023-11-22T05:" in caplog.text


@pytest.fixture
def eventful(inbox, monkeypatch):
    """A run with late and rejected records, and with a window that is judged again."""
    records = clicks(1_200, 2.5, sources=4)
    for at in (300, 700, 1_100):
        records[at : at + 2] = [click("slow", START - 2 * WEEK), {"junk": at}]
    (inbox / "a").write_bytes(as_lines([*records, click("straggler", START)]))
    monkeypatch.setattr(folder, "BLOCK_BYTES", 50_000)

    def finished(running):
        return running.ledger.read == 1_201 and len(running.store.windows()) == 2

    return lambda out: watch(inbox, job(), out, finished)


def before_each_write(monkeypatch, act):
    write, one_at_a_time = Folder.write_all, threading.Lock()

    def acting(store_folder, contents):
        with one_at_a_time:
            act(contents)
            write(store_folder, contents)

    monkeypatch.setattr(Folder, "write_all", acting)


def test_a_crash_before_any_write_changes_no_outcome(eventful, out, monkeypatch):
    crashed = []

    def copy(_):
        crashed.append(shutil.copytree(out, out.with_name(str(len(crashed)))))

    with monkeypatch.context() as patches:
        before_each_write(patches, copy)
        eventful(out)
    expected = outcome(out)
    assert (expected[1].late, expected[1].total_rejected) == (3, 3)
    assert len(crashed) >= 10
    for left in crashed:
        eventful(left)
        assert outcome(left) == expected


@pytest.mark.parametrize(
    "failing", ["store.json", "checkpoint", "ledgers", "dead-letters", "windows", "closed-counts"]
)
def test_a_full_disk_ends_the_run_as_a_crash_would(eventful, out, monkeypatch, failing):
    refused = []

    def fill(contents):
        if refused or any(name.startswith(failing) for name in contents):
            refused.append(next(iter(contents)))
            raise SourcesieveError("No space left on device")

    before_each_write(monkeypatch, fill)
    with pytest.raises(SourcesieveError, match="No space left on device"):
        eventful(out)
    # Only the memory's snapshot is written by another thread, which may not have heard yet.
    assert [name for name in refused[1:] if not name.startswith("memory")] == []


@pytest.fixture
def stopped(inbox, out):
    """A watch that has closed one window and holds another."""
    (inbox / "a").write_bytes(as_lines(clicks(1_000, 1.5)))
    watch(inbox, job(), out, has_windows(1))


@pytest.mark.usefixtures("stopped")
def test_a_restart_refuses_what_does_not_fit_the_checkpoint(inbox, out):
    changes = {
        "window: 1h, not 2h": job(window="2h"),
        "values: country, not country, device": job(values=["country", "device"]),
        "kind of country: category, not id": job(values=[{"name": "country", "kind": "id"}]),
        "context: none, not device": job(context="device"),
    }
    for message, config in changes.items():
        with pytest.raises(ConfigError, match=message):
            watch(inbox, config, out, has_read(0))
    with pytest.raises(ConfigError, match="input: files, not standard input"):
        watch("-", job(), out, has_read(0))


def test_a_longer_retention_does_not_reopen_a_window_whose_counts_are_gone(inbox, out):
    (inbox / "a").write_bytes(as_lines(clicks(1_000, 4.5, sources=4)))
    watch(inbox, job({"retention": "2h"}), out, has_read(1_000))
    (inbox / "b").write_bytes(as_lines([click("slow", START), click("quick", START + 3 * HOUR)]))
    ledger = watch(inbox, job({"lateness": "1d"}, fdr=0.01), out, has_read(1_002))
    assert (ledger.used, ledger.late, list(records_by_hour(out))) == (1_001, 1, [2, 3])


def flip_a_bit(data):
    at = data.index(b"counts.arrows") + 100
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (flip_a_bit, "is damaged"),
        (lambda data: data[:9], "is damaged"),
        (lambda _: b"", "is empty"),
    ],
)
def test_a_damaged_checkpoint_gives_way_to_the_one_before(inbox, out, caplog, spoil, message):
    records = clicks(4_000, 2.5)
    for host, own in enumerate([records[:2_400:2], records[1:2_400:2], records[2_400:]]):
        (inbox / str(host)).write_bytes(as_lines(own))
        ledger = watch(inbox, job(), out, has_read([1_200, 2_400, 4_000][host]))
        (path := out / "checkpoint.zip").write_bytes(spoil(path.read_bytes()))
    assert f"checkpoint.zip {message}" in caplog.text
    assert ledger.used == 4_000
    assert list(results(out).items()) == list(scanned(inbox, job()).items())[:2]


@pytest.mark.parametrize("every", [None, "20m"])
def test_without_any_checkpoint_the_results_and_standing_are_kept(inbox, out, caplog, every):
    records, config = clicks(12_000, 4.5), job(every=every)
    for record in records:
        record["country"] = "IS" if record["publisher"].endswith("7") else record["country"]
    (inbox / "a").write_bytes(as_lines(records[:9_000]))
    watch(inbox, config, out, has_read(9_000))
    standing = read_history(Store.open(out)).flagged()["source"].to_pylist()
    for path in out.glob("checkpoint*"):
        path.write_bytes(b"")
    (inbox / "b").write_bytes(as_lines(records[9_000:]))
    watch(inbox, config, out, has_read(12_000))
    assert "has no checkpoint left" in caplog.text
    live, expected = results(out), scanned(inbox, config)
    assert live == {key: expected[key] for key in expected if key[0].end <= START + 4.4 * HOUR}
    assert standing
    assert set(standing) <= set(read_history(Store.open(out)).flagged()["source"].to_pylist())


@pytest.mark.usefixtures("stopped")
def test_a_newer_checkpoint_and_the_results_of_a_scan_are_refused(inbox, out):
    with zipfile.ZipFile(out / "checkpoint.zip", "w") as archive:
        archive.writestr("state.json", '{"format": 99}')
    with pytest.raises(SourcesieveError, match="upgrade sourcesieve"):
        watch(inbox, job(), out, has_read(0))
    scanned(inbox, job())
    with pytest.raises(ConfigError, match="results that no watch wrote"):
        watch(inbox, job(), inbox.parent / "scanned", has_read(0))


def test_a_checkpoint_of_format_1_still_opens(inbox, out):
    """It was made from the first 150 of these records, and is never to be made again."""
    out.mkdir()
    shutil.copy(STORED / "checkpoint-1.zip", out / "checkpoint.zip")
    (inbox / "a").write_bytes(as_lines(click(f"p{n % 5}", START + 18 * n) for n in range(300)))
    assert watch(inbox, job(), out, has_windows(1)).used == 300
    assert records_by_hour(out) == {0: 200}
    (inbox / "b").write_bytes(as_lines([click("slow", START)]))
    watch(inbox, job(), out, has_read(301))
    assert records_by_hour(out) == {0: 201}


def test_a_checkpoint_of_format_2_still_opens_with_its_closed_counts_and_journal(inbox, out):
    """It was made from 350 of these records, and is never to be made again."""
    shutil.unpack_archive(STORED / "checkpoint-2.zip", out)
    records = [click(f"p{n % 5}", START + 9 * n) for n in range(900)]
    (inbox / "a").write_bytes(as_lines(records))
    assert watch(inbox, job(), out, has_read(900)).used == 900
    assert records_by_hour(out) == {0: 400, 1: 400}


def test_a_second_watch_on_one_folder_is_refused(inbox, out):
    with open_watch(str(inbox), job(), str(out)), pytest.raises(SourcesieveError, match="another"):
        watch(inbox, job(), out, has_read(0))


@pytest.mark.parametrize(("live", "kept"), [({}, [0, 1, 2, 3]), ({"retention": "2h"}, [2, 3])])
def test_results_expire_only_by_a_retention(inbox, out, live, kept):
    (inbox / "a").write_bytes(as_lines(clicks(1_000, 4.5, sources=4)))
    watch(inbox, job(live), out, has_read(1_000))
    assert list(records_by_hour(out)) == kept
    assert len(list(out.glob("verdicts/*"))) == len(kept)
