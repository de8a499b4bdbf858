import numpy as np
import pytest

from sourcesieve.monitors.report import charts, timeline
from sourcesieve.monitors.report.measure import Measure, effect
from tests.monitors.report.shown import HOSTILE_VALUE
from tests.monitors.stored import given, new_store, put_judged, window_at

NORMAL = np.random.default_rng(0).normal(size=(40, 300))


def profile_of(folder, values):
    kind = "number" if values.dtype == float else "category"
    store = new_store(folder, values=[{"name": "v", "kind": kind}])
    return put_judged(store, 0, values).summary.profiles[0]


def test_without_an_attack_the_density_follows_the_reported_histogram(tmp_path):
    curves = charts.density(profile_of(tmp_path, (20 + NORMAL).round(1)))
    (x, reported), (at, genuine) = (
        np.array([point.split(",") for point in line.split()], float).T
        for line in (curves.reported, curves.genuine)
    )
    assert (curves.low, curves.high) == pytest.approx((20 - 2.33, 20 + 2.33), abs=0.15)
    assert np.abs(np.interp(x, at, genuine) - reported).mean() < 8  # percent of the height


def test_numbers_that_are_mostly_one_value_get_bars(tmp_path):
    assert charts.density(profile_of(tmp_path, NORMAL * (NORMAL > 0.5))) is None


def test_merged_bars_lose_no_records(tmp_path):
    profile = profile_of(tmp_path, NORMAL)
    rows = charts.bars(profile, profile.naive).rows
    assert len(rows) < len(profile.cells)
    assert np.sum([row[1:3] for row in rows], axis=0) == pytest.approx([1, 1])


def test_a_value_that_first_appears_with_an_attack_rises_from_nothing(store):
    summaries = [store.summaries(window)[0] for window in store.windows()]
    axis = timeline.Axis.of(store.windows(), store.config)
    curves = timeline.trend(Measure("colour", HOSTILE_VALUE), summaries, axis)
    assert curves.paths["line reported"].startswith("M0.5 100h0L1.5 ")
    assert (curves.low, curves.high) == pytest.approx((0, 0.9 * 11 / 101), abs=0.01)


def test_a_rare_category_that_was_inflated_is_drawn_and_named(tmp_path):
    values = np.random.default_rng(0).integers(30, size=NORMAL.shape).astype(str)
    values[:2, :200] = "planted"
    profile = profile_of(tmp_path, values)
    assert "planted" in [row[0] for row in charts.bars(profile, profile.naive).rows]
    assert effect(profile).startswith("Share of v “planted” 3.3% as reported")


@pytest.mark.parametrize(("missing", "slots"), [(0, 0), (24, 24), (100_000, timeline.GAP_SLOTS)])
def test_missing_windows_leave_a_gap_and_break_the_line(tmp_path, missing, slots):
    store = new_store(tmp_path, window="2h", every="1h")
    windows = [window_at(store, number) for number in (0, 1, 2 + missing, 3 + missing)]
    axis = timeline.Axis.of(windows, store.config)
    assert list(axis.places.values()) == [0, 1, 2 + slots, 3 + slots]
    plot = timeline.trend(Measure("v", "a"), [given(w).summary for w in windows], axis)
    assert plot.paths["line genuine"].count("M") == 1 + len(axis.gaps) == 1 + bool(missing)
