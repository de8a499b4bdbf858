"""The size of a difference, for numbers with a context."""

import numpy as np
import pytest

from tests.monitors.scenes import assert_caught, flagged, job, judged, verdict

JOB = job(context="item")


def stations(rng, count=60, hours=200):
    """Thermometers of one town, each a little off and with its own noise."""
    source, hour = np.divmod(np.arange(count * hours), hours)
    air = 10 + 5 * np.sin(np.arange(hours) / 4) + rng.normal(0, 2, hours)
    noise = rng.lognormal(-0.7, 0.1, count)[source] * rng.normal(size=len(hour))
    return source, air[hour] + rng.normal(0, 0.15, count)[source] + noise, hour


def drives(rng, hosts=20, each=10, readings=60):
    """Hosts whose latencies differ by factors, and drives that match their host very closely."""
    source, time = np.divmod(np.arange(hosts * each * readings), readings)
    item = source // each * readings + time
    load = rng.lognormal(3, 1, hosts).repeat(readings) * rng.lognormal(0, 0.2, hosts * readings)
    return source, load[item] * rng.lognormal(0, 0.002, len(item)), item


FAULTS = {
    "from theirs": lambda x, rng: x + 2.5,
    "strays by": lambda x, rng: x + rng.uniform(-2, 2, len(x)),
    "off by more than|strays by": lambda x, rng: x + 40 * (np.arange(len(x)) % 8 == 0),
    "times as much as they do|strays by|off by": lambda x, rng: 0.3 * x + 0.7 * x.mean(),
}


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("words", FAULTS)
def test_each_kind_of_fault_is_flagged_and_named(seed, words):
    rng = np.random.default_rng(seed)
    source, x, hour = stations(rng)
    x[source == 7] = FAULTS[words](x[source == 7], rng)
    result = judged(JOB, source, x.round(2), hour)
    assert flagged(result) == {7}
    assert any(phrase in verdict(result, 7)["reason"] for phrase in [*words.split("|"), "correl"])


def test_healthy_fleets_are_seldom_flagged():
    fleets = (stations(np.random.default_rng(seed)) for seed in range(20))
    assert sum(len(flagged(judged(JOB, *fleet))) for fleet in fleets) <= 1


@pytest.mark.parametrize("seed", range(4))
def test_a_drive_that_is_one_percent_slower_is_no_finding_and_a_slow_one_is(seed):
    source, x, item = drives(np.random.default_rng(seed))
    x *= np.select([source == 3, source % 10 == 5], [1.8, 1.01], 1)
    result = judged(job(value={"suspect": "high"}, context="item"), source, x, item)
    assert flagged(result) == {3}
    assert " times theirs, usually " in verdict(result, 3)["reason"]
    ratio = verdict(result, 3)["reason"].split(": ")[1].split()[0]
    assert float(ratio) == pytest.approx(1.8, abs=0.05)


def test_with_a_suspect_direction_the_other_is_no_evidence():
    source, x, item = drives(np.random.default_rng(0))
    x[source == 3] /= 2
    assert flagged(judged(job(value={"suspect": "high"}, context="item"), source, x, item)) == set()


@pytest.mark.parametrize("seed", range(4))
def test_sources_on_a_noisy_context_are_not_blamed_for_it(seed):
    rng = np.random.default_rng(seed)
    source = np.arange(200).repeat(150)
    site = source // 10
    spikes = (site < 2) * (rng.random(len(site)) < 0.1) * 15
    x = 5 * site + rng.normal(size=len(site)) * np.where(site == 5, 3, 1) + spikes
    assert flagged(judged(JOB, source, x.round(1), site)) == set()


def test_a_source_cannot_hide_its_numbers_by_leaving_the_context_out():
    source, x, hour = stations(np.random.default_rng(0))
    context = [None if s == 7 else h for s, h in zip(source, hour.tolist(), strict=True)]
    result = judged(JOB, source, x + 20 * (source == 7), context)
    assert flagged(result) == {7}
    assert "100% of its records are without item" in verdict(result, 7)["reason"]


@pytest.mark.parametrize("seed", range(4))
def test_where_the_context_explains_little_a_small_shift_is_no_ring_and_another_shape_is(seed):
    rng = np.random.default_rng(seed)
    source = np.arange(300).repeat(200)
    site, group, x = source % 5, source < 30, rng.normal(size=len(source))
    x += site / 10
    assert len(flagged(judged(JOB, source, (x + 0.35 * group).round(1), site))) <= 3
    assert_caught(judged(JOB, source, (x + 1.5 * group).round(1), site), range(30))
    forged = group & (rng.random(len(x)) < 0.3)
    assert_caught(judged(JOB, source, np.where(forged, 0.5, x).round(1), site), range(30))


def test_a_source_that_withholds_its_numbers_is_flagged_and_says_so():
    source, x, hour = stations(np.random.default_rng(0))
    x = np.where((source == 7) & (hour % 3 == 0), None, x.round(2)).tolist()
    result = judged(job(value={"suspect": "high"}, context="item"), source, x, hour)
    assert flagged(result) == {7}
    assert "of its records are (missing)" in verdict(result, 7)["reason"]


def test_the_drives_of_a_host_that_is_five_times_as_noisy_are_seldom_blamed_for_it():
    source, time = np.divmod(np.arange(200 * 100), 100)
    item, noise, blamed = source // 10 * 100 + time, np.where(source < 10, 5, 1), 0
    for rng in map(np.random.default_rng, range(6)):
        x = 20 * rng.normal(size=2_000)[item] + noise * rng.normal(size=len(item))
        blamed += len(flagged(judged(JOB, source, x, item)))
    assert blamed <= 2  # of 60


def test_a_lively_site_is_not_blamed_for_scatter_where_most_sites_are_calm():
    source = np.arange(42).repeat(80)
    site = 1 * (source >= 22)
    for rng in map(np.random.default_rng, range(4)):
        x = 20 * site + rng.normal(size=len(source)) * np.where(site, 1.5, 0.3)
        assert flagged(judged(JOB, source, x.round(2), site)) == set()


@pytest.mark.parametrize("seed", range(4))
def test_small_offsets_on_a_calm_site_are_no_finding_beside_a_site_that_varies(seed):
    rng = np.random.default_rng(seed)
    source = np.arange(60).repeat(80)
    site = source // 20
    offset = rng.normal(0, 0.2, 60)
    offset[0] = 0.6
    x = offset[source] + rng.normal(size=len(source)) * np.where(site == 0, 0.05, 1.5)
    assert flagged(judged(JOB, source, x.round(2), site)) == set()
