from pathlib import Path

import pyarrow.parquet as pq
import pytest
from pyarrow import csv, json

from sourcesieve.pipeline.simulate import Simulation


@pytest.mark.parametrize(
    ("name", "read"), [("a.csv.gz", csv.read_csv), ("a.jsonl", json.read_json)]
)
def test_a_seed_gives_the_same_records_in_each_format(cli, name, read):
    for out in (name, "a.parquet"):
        assert cli(f"simulate sensors --records 500 --out {out}").exit_code == 0
    expected = pq.read_table("a.parquet")
    assert read(name).cast(expected.schema) == expected


def test_ctrl_c_leaves_the_earlier_file_and_no_other(cli, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    Path("a.csv").write_text("earlier")
    monkeypatch.setattr(Simulation, "records", interrupt)
    assert cli("simulate --out a.csv").exit_code == 130
    assert [path.read_text() for path in Path().iterdir()] == ["earlier"]
