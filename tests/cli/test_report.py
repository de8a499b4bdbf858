import pytest

from tests.monitors.report.shown import words
from tests.monitors.stored import new_store, put


@pytest.fixture(autouse=True)
def _results(tmp_path):
    store = new_store(tmp_path / "results")
    put(store, 0, "bad")
    put(store, 1)


def test_the_report_is_written_and_the_store_is_left_as_it_was(cli, tmp_path):
    before = sorted((tmp_path / "results").rglob("*"))
    assert cli("report results").exit_code == 0
    assert "1 of 21 sources is flagged" in words((tmp_path / "report.html").read_text("utf-8"))
    assert sorted((tmp_path / "results").rglob("*")) == before


def test_one_window_can_be_printed(cli):
    shown = cli("report results --window 2026-01-01T01:00 --out -").stdout
    assert "None of 20 sources is flagged" in words(shown)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("report nowhere", "holds no results"),
        ("report results --window 2031-01-01", "no window"),
        ("report results --out results", "cannot write"),
    ],
)
def test_a_mistake_is_named(cli, arguments, cause):
    result = cli(arguments)
    assert result.exit_code == 1
    assert cause in result.stderr
