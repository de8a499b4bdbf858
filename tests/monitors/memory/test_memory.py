from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from sourcesieve.estimators.changes.odds import change_odds
from sourcesieve.monitors.decision import Decision
from sourcesieve.monitors.judge.measures import Measures
from sourcesieve.monitors.memory import segment
from sourcesieve.monitors.memory.memory import Memory
from sourcesieve.monitors.results import Ring, WindowResult, with_columns
from tests.monitors.memory.worlds import HOUR, START, drawn, habits, judged, named, priced


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_a_cycle_and_a_release_that_move_everybody_accuse_nobody(rng):
    shares, rates = habits(rng)
    shares[10:] *= [3, 1, 1, 1, 1, 0.3]
    rates[10:] *= 3
    judgement = judged(drawn(rng, shares / shares.sum(axis=2, keepdims=True), rates))
    assert len(named(judgement)) + len(named(judgement, "silent")) <= 1


def test_sources_that_take_on_an_honest_stranger_s_habits_are_caught(rng):
    shares, rates = habits(rng)
    farthest = np.abs(shares[0, :5, None] - shares[0, 5:]).sum(axis=2).argmax(axis=1)
    shares[11:, :5] = shares[11:, 5 + farthest]
    flagged = named(judged(drawn(rng, shares, rates)))
    assert set(flagged["source"][flagged["hour"] == 15]) == set(range(5))
    assert flagged["hour"][flagged["source"] < 5].min() == 11


def test_a_quarter_that_pushes_a_little_is_found_and_taken_out_of_the_estimate(rng):
    shares, rates = habits(rng, sources=240, records=150)
    honest = shares[-1, 60:, 0].mean()
    shares[10:, :60] += rng.uniform(0.05, 0.35, (60, 1)) * (np.eye(6)[0] - shares[10:, :60])
    judgement = judged(drawn(rng, shares, rates))
    flagged = named(judgement)["source"].unique()
    assert (flagged < 60).sum() >= 45
    assert (flagged >= 60).sum() <= 3
    profile = judgement.results[-1].summary.profiles[0]
    at = profile.cells.index("a")
    assert abs(profile.genuine[at] - honest) < abs(profile.naive[at] - honest) / 2


def test_a_source_cannot_teach_its_baseline_by_moving_slowly(rng):
    shares, rates = habits(rng, sources=30, hours=36, records=400)
    creep = np.linspace(0, 0.3, 26)[:, None]
    shares[10:, 0] += creep * (np.eye(6)[shares[0, 0].argmin()] - shares[10:, 0])
    flagged = named(judged(drawn(rng, shares, rates)))
    own = flagged[flagged["source"] == 0]
    assert set(range(28, 36)) <= set(own["hour"][own["changed_since"].notna()])


def test_a_ring_of_thin_senders_is_found_by_their_windows_together(rng):
    shares, rates = habits(rng, sources=200, hours=20, records=2)
    shares[:, :16] = 0.25 * shares[:, :16] + 0.75 * np.eye(6)[2]
    flagged = named(judged(drawn(rng, shares, rates)))["source"].unique()
    assert (flagged < 16).sum() >= 13
    assert (flagged >= 16).sum() <= 2


def test_a_surge_is_flagged_with_the_records_that_it_added(rng):
    shares, rates = habits(rng)
    rates[12:, 0] *= 6
    own = named(judged(drawn(rng, shares, rates))).query("source == 0")
    assert own["hour"].tolist() == [12, 13, 14, 15]
    assert "records in a window since 2026-03-01 12:00 UTC, usually" in own["reason"].iloc[-1]
    assert (own["unexplained"] / own["records"]).mean() == pytest.approx(5 / 6, abs=0.05)


BREAKS = {
    "missing since 2026-03-01 10:00 UTC, usually ": lambda p: np.where(
        np.arange(len(p)) % 3, p, np.nan
    ),
    "value: around": lambda price: price * 100,
    "records in a window": lambda price: price[:30],
}


@pytest.mark.parametrize("feeds", [2, 3, 6])
@pytest.mark.parametrize("said", BREAKS)
def test_one_of_a_few_feeds_is_flagged_in_the_window_in_which_it_breaks(rng, feeds, said):
    flagged = named(judged(priced(rng, BREAKS[said], feeds, hours=16, since=10)))
    assert flagged[["source", "hour"]].to_numpy().tolist() == [[0, h] for h in range(10, 16)]
    assert said in flagged["reason"].iloc[0]


def test_many_marginal_cases_at_once_count_for_less_where_sources_move_in_groups():
    def odds(cases, design_effect):
        ratios = np.zeros((4, 200))
        ratios[2, :cases] = 5_000
        group = SimpleNamespace(odds=np.zeros(200))
        tracker = SimpleNamespace(
            ratios=ratios,
            ready=np.ones(200),
            design_effect=design_effect,
            group=group,
            matters=(1, 1),
        )
        return change_odds([tracker])[0][0, 0]

    assert odds(cases=20, design_effect=6) < 3 < odds(cases=2, design_effect=6)
    assert odds(cases=20, design_effect=1) > 100


def test_the_members_of_a_group_do_not_make_other_changes_likelier():
    def odds_of_an_outsider(members):
        ratios, in_group = np.zeros((4, 200)), np.zeros(200)
        ratios[2, : members + 1], in_group[1 : members + 1] = 1_000, 1e4
        group = SimpleNamespace(odds=in_group)
        tracker = SimpleNamespace(
            ratios=ratios, ready=np.ones(200), design_effect=1, group=group, matters=(1, 1)
        )
        return change_odds([tracker])[0][0, 0]

    assert odds_of_an_outsider(members=50) == pytest.approx(odds_of_an_outsider(0), rel=0.05)


def test_a_window_with_few_records_does_not_inflate_the_recent_ones(rng):
    shares, rates = habits(rng)
    rates[-1, :60] = 1.5
    judgement, memory = judged(drawn(rng, shares, rates)), Memory()
    for result in judgement.results:
        heard = result.verdicts.filter(np.array(result.verdicts["records"]) > 0)
        found = memory.step(WindowResult(result.summary, heard), judgement.config)
    recent, few = found.trackers[1].surprises[1], np.array(heard["records"]) < 5
    assert recent[few].mean() < 1.3 * recent[~few].mean()


def test_one_odd_record_in_a_quiet_window_is_no_change(rng):
    records = priced(rng, feeds=6).dropna()
    busy = records[records["time"] < START + 11 * HOUR]
    quiet = records[records["time"] == START + 11 * HOUR].groupby("who").head(1)
    quiet = quiet.assign(value=quiet["value"] * np.where(quiet["who"] == 0, 1e4, 1))
    assert named(judged(pd.concat([busy, quiet]))).empty


def test_a_mended_feed_is_cleared_at_once(rng):
    records = priced(rng, hours=14)
    records.loc[(records["who"] == 0) & (records["time"] == START + 10 * HOUR), "value"] *= 100
    assert named(judged(records))["hour"].tolist() == [10]


def test_sources_that_were_bad_from_the_start_are_cleared_once_they_mend(rng):
    shares, rates = habits(rng, hours=12)
    shares[:6, :10] = np.eye(6)[0]
    flagged = named(judged(drawn(rng, shares, rates))).query("source < 10")
    assert flagged.groupby("hour").size().to_dict() == dict.fromkeys(range(6), 10)


@pytest.mark.parametrize(("chance", "stays"), [(0.98, False), (1 - 1e-9, True)])
def test_a_clean_past_outweighs_only_a_marginal_flag(rng, chance, stays):
    judgement, memory = judged(drawn(rng, *habits(rng, sources=20, hours=12))), Memory()
    *earlier, last = judgement.results
    for result in earlier:
        memory.step(result, judgement.config)
    accused = np.arange(20) < 3
    columns = {
        "probability": accused * chance,
        "against_peers": pa.nulls(20, pa.float32()),
        "status": np.where(accused, "flagged", "ok"),
        "ring": pa.array(np.ones(20, np.int32), mask=~accused),
    }
    summary = replace(last.summary, rings=(Ring(1, 3, 200, (), 0.1, ""),))
    given = WindowResult(summary, with_columns(last.verdicts, columns))
    (revised,) = memory.revise([given], judgement.config)
    assert (revised.summary.flagged_sources, len(revised.summary.rings)) == (3 * stays, stays)
    assert revised.verdicts["ring"].null_count == 20 - 3 * stays


def test_a_feed_that_stops_is_silent_until_that_is_accepted(rng):
    records = priced(rng, lambda price: price[:0], hours=14)
    silent = named(judged(records), "silent")
    assert silent[["source", "hour", "records"]].to_numpy().tolist() == [
        [0, hour, 0] for hour in range(10, 14)
    ]
    assert silent["reason"].iloc[-1].startswith("no records since 2026-03-01 10:00 UTC, usually")
    accepted = [Decision("0", bad=False, seen_until=START + 11 * HOUR)]
    assert named(judged(records, decisions=accepted), "silent").empty


def test_sources_that_come_and_go_by_nature_are_never_silent(rng):
    shares, rates = habits(rng, sources=300, records=20)
    first = rng.integers(-8, 16, size=300)
    age = np.arange(16)[:, None] - first
    rates *= (age >= 0) & (age < rng.geometric(1 / 6, 300))
    assert named(judged(drawn(rng, shares, rates)), "silent").empty


def test_an_accepted_change_becomes_the_baseline_and_a_later_one_is_caught(rng):
    records = priced(rng, lambda price: price * 3, hours=26, since=8)
    records.loc[(records["who"] == 0) & (records["time"] >= START + 24 * HOUR), "value"] *= 10
    accepted = [Decision("0", bad=False, seen_until=START + 10 * HOUR)]
    assert named(judged(records, decisions=accepted))["hour"].tolist() == [24, 25]


def test_a_trusted_source_that_breaks_is_reported_and_not_flagged(rng):
    judgement = judged(priced(rng, lambda price: price * 100), trusted=["0"])
    assert named(judgement).empty
    changed = [result.summary.changed_trusted for result in judgement.results]
    assert changed == [()] * 10 + [("0",)] * 2


def test_sliding_windows_catch_a_break_and_count_no_record_twice(rng):
    records = priced(rng, lambda price: price * 3, hours=26, since=22)
    flagged = named(judged(records, window="2h", every="1h"))
    assert set(flagged["source"]) == {0}
    assert flagged["hour"].min() in (21, 22)


def test_a_verdict_depends_on_no_later_window(rng):
    records = priced(rng, lambda price: price * 3, since=8)
    early = judged(records[records["time"] < START + 9 * HOUR]).results
    assert [r.verdicts for r in judged(records).results[:9]] == [r.verdicts for r in early]


def test_sources_that_left_are_forgotten(rng, monkeypatch):
    monkeypatch.setattr(segment, "FORGET_AFTER", 4)
    records = drawn(rng, *habits(rng, sources=20, hours=30, records=10))
    records["who"] += 20 * (records["time"] - START) // HOUR
    judgement, memory = judged(records), Memory()
    for result in judgement.results:
        memory.step(result, judgement.config)
    assert 4 * 19 <= len(memory.segments[""].names) <= 6 * 20


def test_a_change_by_a_ratio_within_a_context_is_measured_in_the_column_s_units(rng):
    hour, who, _ = np.indices((10, 12, 200)).reshape(3, -1)
    price = 10 * rng.lognormal(0, 0.7, len(who)) * np.where((who == 0) & (hour == 9), 5, 1)
    records = pd.DataFrame({"who": who, "time": START + HOUR * hour, "value": price, "shop": "a"})
    measures = Measures(*named(judged(records, context="shop"))["measures"].item())
    assert measures.level == pytest.approx(40, rel=0.3)
