import os

import pytest

from sourcesieve.monitors.config import Config
from sourcesieve.monitors.errors import ConfigError, SourcesieveError
from sourcesieve.monitors.store import Store
from sourcesieve.monitors.windows import ALL_TIME
from sourcesieve.pipeline import scan_table

CONFIG = Config(source="who", values=["what"], segment="shop")


@pytest.fixture
def result():
    return scan_table({"who": ["a", "b"], "what": [1, 2], "shop": ["../../x"] * 2}, CONFIG).results[
        0
    ]


@pytest.fixture
def store(tmp_path, result):
    store = Store.create(tmp_path / "out", CONFIG)
    store.complete(ALL_TIME, [store.write_result(result)])
    return store


def test_a_result_comes_back_as_it_was_written(store, result, tmp_path):
    opened = Store.open(tmp_path / "out")
    assert (opened.config, opened.windows()) == (CONFIG, [ALL_TIME])
    assert opened.summaries(ALL_TIME) == [result.summary]
    assert opened.verdicts(ALL_TIME, "../../x").to_pylist() == result.verdicts.to_pylist()
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_a_window_is_invisible_until_it_is_complete(tmp_path, result):
    store = Store.create(tmp_path, CONFIG)
    store.write_result(result)
    assert store.windows() == []


def test_a_failed_write_leaves_the_old_file_and_no_other(store, result, tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "full")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(SourcesieveError, match=r"cannot write .*No space left"):
        store.complete(ALL_TIME, [])
    assert store.summaries(ALL_TIME) == [result.summary]
    assert len(list((tmp_path / "out/windows").iterdir())) == 1


def test_results_of_another_job_are_not_mixed_in(store, tmp_path):
    with pytest.raises(ConfigError, match="segment: shop, not none"):
        Store.create(tmp_path / "out", Config(source="who", values=["what"]))


@pytest.mark.parametrize(
    ("header", "message"), [('{"format": 99}', "upgrade sourcesieve"), ('{"form', "damaged")]
)
def test_a_newer_or_damaged_store_is_refused(tmp_path, header, message):
    (tmp_path / "store.json").write_text(header)
    with pytest.raises(SourcesieveError, match=message):
        Store.open(tmp_path)
