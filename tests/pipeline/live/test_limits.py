"""One bad producer among honest sources, which must still be judged."""

import pytest

from sourcesieve.monitors.store import Store
from sourcesieve.pipeline.io import dead_letters as ring
from sourcesieve.pipeline.limits import CROWDED_OUT, LONE
from sourcesieve.pipeline.live import checkpoint, open_counts, stream
from sourcesieve.pipeline.live.inputs import folder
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
    records_by_hour,
    results,
    watch,
)

REAL = {"site": "real"}


@pytest.mark.parametrize("more", [{}, {"context": "device"}])
def test_made_up_segments_are_only_counted(inbox, out, more):
    honest = clicks(1_000, 1.5)
    records = [record | REAL for record in honest]
    records[200:200] = [click("evil", START + 1_500, site=f"site-{n}") for n in range(20_000)]
    (inbox / "a").write_bytes(as_lines(records))
    watch(inbox, job(segment="site", **more), out, has_windows(1))
    sizes = {segment: summary.records for (_, segment), (summary, _) in results(out).items()}
    assert sizes == {"(other)": 20_000, "real": sum(r["time"] < START + HOUR for r in honest)}


def test_sources_alone_in_their_segments_are_never_judged_against_each_other(inbox, out):
    odd = [click("odd", START, site="odd") | {"country": "IS"}] * 200
    alike = [click(f"p{n}", START, site=f"site-{n}") for n in range(150)] * 50
    (inbox / "a").write_bytes(as_lines(odd + alike))
    watch(inbox, job({"idle": "1s"}, segment="site"), out, has_windows(1))
    ((summary, _),) = results(out).values()
    assert (summary.records, summary.flagged_sources) == (7_700, 0)


@pytest.mark.parametrize("sprayed", ["country", "time"])
def test_a_source_that_would_fill_the_memory_is_cut_off_alone(inbox, out, monkeypatch, sprayed):
    monkeypatch.setattr(open_counts, "MAX_OPEN_BYTES", 400_000)
    monkeypatch.setattr(folder, "BLOCK_BYTES", 100_000)
    records = []
    for n, honest in enumerate(clicks(1_000, 0.9)):
        made_up = (
            {"country": f"{n}-{m}", "time": START + (12 * n + m) * HOUR // 2} for m in range(12)
        )
        records += [honest, *(click("evil", START) | {sprayed: m[sprayed]} for m in made_up)]
    (inbox / "a").write_bytes(as_lines(records))
    ledger = watch(inbox, job(), out, has_read(len(records)))
    assert ledger.rejected[CROWDED_OUT] > 1_000
    assert all("evil" in record for _, _, record in dead_letters(out))


def test_made_up_names_crowd_out_no_source_of_the_last_window(inbox, out, monkeypatch):
    monkeypatch.setattr(open_counts, "MAX_OPEN_BYTES", 1_000_000)
    monkeypatch.setattr(stream.Stream, "max_vote_bytes", 50_000)
    monkeypatch.setattr(folder, "BLOCK_BYTES", 30_000)
    records = clicks(1_500, 1.5, sources=10)
    for n, honest in enumerate(clicks(500, 0.4, START + 3 * HOUR // 2, sources=10)):
        records += [honest, *[click(f"evil-{n % 300}-{m}", honest["time"]) for m in range(30)]]
    (inbox / "a").write_bytes(as_lines(records))
    assert watch(inbox, job(), out, has_read(len(records))).rejected[CROWDED_OUT] > 1_000
    assert all("evil" in record for _, _, record in dead_letters(out))
    assert checkpoint.load(Store.open(out).folder).estimators[0].nbytes <= 50_000


@pytest.mark.parametrize("every", [None, "30m"])
def test_windows_that_one_source_opens_keep_no_other_waiting(inbox, out, caplog, every):
    ancient = [click("evil", START - 99 * HOUR * n) for n in range(3_000, 0, -1)]
    (inbox / "a").write_bytes(as_lines(ancient + clicks(1_000, 1.4)))
    ledger = watch(inbox, job(every=every), out, has_read(4_000))
    assert (ledger.used, ledger.rejected) == (1_000, {LONE: 3_000})
    assert set(records_by_hour(out)) == ({-1, 0} if every else {0})
    assert "each has only one source" in caplog.text


def test_a_flood_of_dead_letters_overwrites_the_oldest(inbox, out, monkeypatch):
    monkeypatch.setattr(ring, "FILES", 4)
    monkeypatch.setattr(ring, "FILE_BYTES", 10_000)
    (inbox / "a").write_bytes(as_lines([*clicks(1_000, 1), *({"junk": n} for n in range(5_000))]))
    assert watch(inbox, job(), out, has_read(6_000)).total_rejected == 5_000
    assert sum(file.stat().st_size for file in out.glob("dead-letters/*")) < 45_000
    assert '{"junk": 4999}' in [record for _, _, record in dead_letters(out)]


@pytest.mark.parametrize(
    "odd", [{"time": "01/02/03"}, {"price": "1,234"}, {"price": "007"}, {"price": "free"}]
)
def test_one_source_neither_prevents_the_start_nor_chooses_the_kinds(inbox, out, odd):
    honest = [click(f"p{n % 30}", START + n, price=1 + n % 5) for n in range(600)]
    (inbox / "a").write_bytes(as_lines([click("evil", START, price=1) | odd] * 400 + honest))
    assert watch(inbox, job(values=["price"]), out, has_read(1_000)).used >= 600
    assert Store.open(out).config.values[0].kind == "number"
