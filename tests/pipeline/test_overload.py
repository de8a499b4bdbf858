"""Who gives way at a limit."""

import numpy as np
import pyarrow as pa
import pytest

from sourcesieve.monitors.config import Config
from sourcesieve.pipeline.io.tables import batches_of_table
from sourcesieve.pipeline.limits import Limit, bytes_by_source
from sourcesieve.pipeline.records.count import by_slice, count_batch

CONFIG = Config(source="who", values=[{"name": "what", "kind": "category"}])


@pytest.mark.parametrize(
    ("small", "large", "refused", "only"),
    [
        (1, 200, None, None),
        (1, 300, ["large"], None),
        (1, 5_000, ["large"], None),
        (20, 300, ["large"], ["known"]),
        (30, 1, [*map(str, range(40)), "large"], ["known"]),
    ],
)
def test_a_gate_refuses_large_sources_then_unknown_ones_then_all(small, large, refused, only):
    names, held = pa.array([*map(str, range(40)), "large"]), np.array([small] * 40 + [large])
    gate = Limit(1_000).gate(names, held, pa.array(["known"]))
    assert [x and x.to_pylist() for x in (gate.refused, gate.only)] == [refused, only]


def test_trimming_drops_the_large_source_and_then_those_with_the_fewest_records():
    rows = [{"who": "large", "what": str(n)} for n in range(500)]
    rows += [{"who": who, "what": "x"} for who in "abbccc"]
    (batch,) = batches_of_table(pa.Table.from_pylist(rows), CONFIG)
    _, _, counts = next(by_slice(*count_batch(batch, CONFIG).counts))
    held = bytes_by_source(counts)

    def kept(limit):
        return set(limit.trim(counts)["source"].to_pylist())

    assert kept(Limit(held.sum())) == {"large", *"abc"}
    assert kept(Limit(held.sum() - 1)) == kept(Limit(each=held.max() - 1)) == set("abc")
    assert kept(Limit(2 * held.min())) == set("bc")
