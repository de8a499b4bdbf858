"""What a release stored opens in every later one. These files are never to be made again."""

import shutil
from pathlib import Path

import pytest

from sourcesieve.monitors.history.follower import read_history
from sourcesieve.monitors.store import Store


@pytest.fixture
def store(cli):
    """Two windows of simulated sensors with a ring, and one rejected record."""
    shutil.unpack_archive(Path(__file__).with_name("store-1.zip"), "store")
    return Store.open("store")


def test_results_of_format_1_open_whole(store):
    first, second = (store.summaries(window)[0] for window in store.windows())
    assert (first.records, second.records, second.rings[0].sources) == (18_250, 17_750, 11)
    assert second.profiles[0].genuine_amounts.mean == pytest.approx(20.9933, abs=1e-4)
    assert store.verdicts(second.window, "")["status"].to_pylist().count("flagged") == 11
    [name] = store.ledger_names()
    assert store.ledger(name).rejected == {"unreadable time": 1}


def test_history_of_format_1_outlives_the_windows(store):
    shutil.rmtree("store/windows")
    assert read_history(store).standing("", "sensor-014").flagged


def test_results_of_format_1_can_be_explained_and_reported(cli, store):
    assert "ring" in cli("explain store sensor-014").stdout
    assert "sensor-014" in cli("report store --out -").stdout
