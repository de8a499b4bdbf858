import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from sourcesieve.cli.main import sourcesieve


@pytest.fixture
def frame():
    """Ages 30 to 59 mean 1, but the last 8 of 20 workers say so of everyone over 29."""
    rng = np.random.default_rng(0)
    worker, age = np.arange(8000) % 20, rng.integers(10, 90, 8000)
    label = ((age >= 30) & (age < 60)) ^ (rng.random(8000) < 0.25) | (worker >= 12) & (age >= 30)
    return pd.DataFrame({"worker": [f"w{w}" for w in worker], "age": age, "label": label * 1})


def classify(path, *more):
    columns = ["--source", "worker", "--feature", "age", "--label", "label"]
    return CliRunner().invoke(sourcesieve, ["classify", str(path), *columns, *more])


WRITERS = {
    "a.csv.gz": lambda frame, path: frame.to_csv(path, index=False),
    "a.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "a.parquet": lambda frame, path: frame.astype({"label": bool}).to_parquet(path),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_honest_interval(frame, tmp_path, name):
    WRITERS[name](frame, tmp_path / name)
    result = json.loads(classify(tmp_path / name, "--format", "json").stdout)
    assert result["intervals"] == [{"from": 30, "below": 60}]
    removed = {source for source, weight in result["weights"].items() if weight < 0.5}
    assert removed == {f"w{w}" for w in range(12, 20)}


def test_unusable_records_are_counted_by_reason(frame, tmp_path):
    path = tmp_path / "a.csv"
    path.write_text(frame.to_csv(index=False) + "w1,old,1\nw1,5,\nw1,5,maybe\n,5,1\nw1,5\n")
    shown = " ".join(classify(path).stdout.split())
    assert "8,005 read, 8,000 used, 5 rejected" in shown
    assert "1 feature is not a number, such as" in shown
    assert "from below 30 60" in shown


def test_text_labels_need_the_positive_one_named(frame, tmp_path):
    path = tmp_path / "a.csv"
    frame.assign(label=np.where(frame.label, "yes", "no")).to_csv(path, index=False)
    assert "--positive" in classify(path).stderr
    assert 'no record has the label "ja"' in classify(path, "--positive", "ja").stderr
    result = json.loads(classify(path, "--positive", "no", "--intervals=2", "--format=json").stdout)
    assert result["intervals"] == [{"from": None, "below": 30}, {"from": 60, "below": None}]
