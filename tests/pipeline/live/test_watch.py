import json
import random
import shutil
import zipfile
from pathlib import Path

import pytest

from sourcesieve.monitors.errors import ConfigError, SourcesieveError
from sourcesieve.monitors.folder import Folder
from sourcesieve.monitors.store import Store
from sourcesieve.pipeline.live.inputs import folder
from sourcesieve.pipeline.live.watch import open_watch
from sourcesieve.pipeline.options import pipeline_options
from sourcesieve.pipeline.readers.inputs import find_files
from sourcesieve.pipeline.scan import scan
from sourcesieve.pipeline.settle import sample_files, settle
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

QUICK = {"idle": "1s"}
REVIEWS = {"source": "reviewer", "values": ["rating"], "context": "product"}


def scanned(inbox, config):
    found = find_files([str(inbox)], inbox)
    store = Store.create(inbox.parent / "scanned", settle(config, sample_files(found, config)))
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


def test_stragglers_are_used_within_the_lateness_and_dead_lettered_after_it(inbox, out):
    records = clicks(1_800, 1.5)  # one every three seconds
    records.insert(1_300, click("in-time", START + 5))
    records.insert(1_700, click("too-late", START + 6))
    (inbox / "a").write_bytes(as_lines(records))
    ledger = watch(inbox, job({"lateness": "10m"}), out, has_windows(1))
    assert (ledger.read, ledger.used, ledger.late) == (1_802, 1_801, 1)
    assert dead_letters(out) == [("late", f"{inbox}/a line 1701", json.dumps(records[1_700]))]
    ((_, verdicts),) = results(out).values()
    assert "in-time" in verdicts["source"].to_pylist()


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
@pytest.mark.parametrize("shared_by", ["time", "publisher"])
def test_files_that_cover_the_same_hours_do_not_make_each_other_late(
    inbox, out, monkeypatch, shared_by, block_bytes
):
    monkeypatch.setattr(folder, "BLOCK_BYTES", block_bytes)
    records = clicks(3_000, 3)
    for host, digits in enumerate(["0123", "456", "789"]):
        share = [record for record in records if str(record[shared_by])[-1] in digits]
        (inbox / f"host-{host}").write_bytes(as_lines(share))
    assert watch(inbox, job(), out, has_read(3_000)).late == 0


def test_old_records_in_no_order_are_all_used(inbox, out):
    (inbox / "a").write_bytes(as_lines(random.Random(0).sample(clicks(1_500, 3), 1_500)))
    watch(inbox, job(QUICK), out, has_windows(3))
    assert sum(records_by_hour(out).values()) == 1_500


def test_a_warning_says_why_a_file_was_late(inbox, out, caplog):
    (inbox / "new").write_bytes(as_lines(clicks(1_000, 0.5, START + 5 * HOUR)))
    watch(inbox, job(), out, has_read(1_000))
    (inbox / "old").write_bytes(as_lines(clicks(100, 1)))
    watch(inbox, job(), out, has_read(1_100))
    assert "100 of the last 100 records were late" in caplog.text
    assert "Most sources had reached 2023-11-15T05:" in caplog.text


def test_a_disk_that_fills_at_any_write_changes_no_outcome(inbox, tmp_path, monkeypatch):
    """Nothing is saved on the way out of a failed write, so each is also a crash at that point."""
    records = clicks(1_200, 2.5, sources=4)
    for at in (300, 700, 1_100):
        records[at : at + 2] = [click("slow", START - 2 * HOUR), {"junk": at}]
    (inbox / "a").write_bytes(as_lines(records))
    monkeypatch.setattr(folder, "BLOCK_BYTES", 50_000)
    write, writes, failing = Folder.write_all, [], None

    def counting(store_folder, contents):
        writes.append(contents)
        only_logged = any("history" in name for name in contents)
        if len(writes) == failing and not only_logged:
            raise SourcesieveError("No space left on device")
        write(store_folder, contents)

    def finished(running):
        return running.ledger.read == 1_200 and len(running.store.windows()) == 2

    monkeypatch.setattr(Folder, "write_all", counting)
    watch(inbox, job(), tmp_path / "whole", finished)
    expected, crashes = outcome(tmp_path / "whole"), []
    assert (expected[1].late, expected[1].total_rejected) == (3, 3)
    for failing in range(1, len(writes) + 1):
        writes.clear()
        try:
            watch(inbox, job(), tmp_path / str(failing), finished)
        except SourcesieveError as error:
            crashes.append(str(error))
            watch(inbox, job(), tmp_path / str(failing), finished)
        assert outcome(tmp_path / str(failing)) == expected
    assert len(crashes) >= 10
    assert all("No space left on device" in crash for crash in crashes)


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


@pytest.mark.usefixtures("stopped")
def test_a_longer_lateness_does_not_reopen_a_window(inbox, out):
    before = results(out)
    (inbox / "b").write_bytes(as_lines([click("slow", START), click("quick", START + HOUR)]))
    ledger = watch(inbox, job({"lateness": "1d"}, fdr=0.01), out, has_read(1_002))
    assert (ledger.used, ledger.late) == (1_001, 1)
    assert results(out) == before


@pytest.mark.usefixtures("stopped")
def test_a_checkpoint_that_is_damaged_newer_or_gone_is_refused(inbox, out):
    path = out / "checkpoint.zip"
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)
    with pytest.raises(SourcesieveError, match="is damaged"):
        watch(inbox, job(), out, has_read(0))
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("state.json", '{"format": 2}')
    with pytest.raises(SourcesieveError, match="upgrade sourcesieve"):
        watch(inbox, job(), out, has_read(0))
    path.unlink()
    with pytest.raises(ConfigError, match="choose another --out"):
        watch(inbox, job(), out, has_read(0))


def test_a_checkpoint_of_format_1_still_opens(inbox, out):
    """It was made from the first 150 of these records, and is never to be made again."""
    out.mkdir()
    shutil.copy(Path(__file__).parents[2] / "stored/checkpoint-1.zip", out / "checkpoint.zip")
    (inbox / "a").write_bytes(as_lines(click(f"p{n % 5}", START + 18 * n) for n in range(300)))
    assert watch(inbox, job(), out, has_windows(1)).used == 300
    assert records_by_hour(out) == {0: 200}


def test_a_second_watch_on_one_folder_is_refused(inbox, out):
    with open_watch(str(inbox), job(), str(out)), pytest.raises(SourcesieveError, match="another"):
        watch(inbox, job(), out, has_read(0))


@pytest.mark.parametrize(("live", "kept"), [({}, [0, 1, 2, 3]), ({"retention": "2h"}, [2, 3])])
def test_results_expire_only_by_a_retention(inbox, out, live, kept):
    (inbox / "a").write_bytes(as_lines(clicks(1_000, 4.5, sources=4)))
    watch(inbox, job(live), out, has_read(1_000))
    assert list(records_by_hour(out)) == kept
    assert len(list(out.glob("verdicts/*"))) == len(kept)
