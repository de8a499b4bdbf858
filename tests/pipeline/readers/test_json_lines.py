import json
import random
from collections import Counter

import numpy as np
import pytest

from sourcesieve.monitors.config import Config
from sourcesieve.monitors.errors import SourcesieveError
from sourcesieve.pipeline.readers.flat_json import parse_flat
from sourcesieve.pipeline.readers.messages import batch_of_messages
from tests.pipeline.reading import read


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def test_nested_fields_go_by_dotted_names(write):
    write("in.jsonl", lines({"User": {"ID": "a"}, "geo.city": "x"}, {"User": {"ID": "b"}}))
    result = read("in.jsonl", source="user.id", values=["geo.city"])
    assert result.counts == {("a", "x"): 1, ("b", None): 1}


@pytest.mark.parametrize("other", [{}, {"tags": [1, 2]}])
def test_numeric_ids_keep_every_digit(write, other):
    ids = [7, 2**63 - 1, 2**63 - 2, 10**22 + 1, 10**22 + 2]
    write("in.jsonl", lines(*({"who": id_, "what": "a"} | other for id_ in ids)))
    assert read("in.jsonl").counts == {(str(id_), "a"): 1 for id_ in ids}


@pytest.mark.parametrize("other", [{}, {"tags": [1, 2]}])
def test_a_type_that_changes_late_loses_nothing(write, other):
    values = [5] * 5_000 + [5.0, "5", 2.5, "five", None, True, [5]]
    write("in.jsonl", lines(*({"who": "a", "what": value} | other for value in values)))
    counts = {value: count for (_, value), count in read("in.jsonl").counts.items()}
    assert counts == {5: 5_002, 2.5: 1, "five": 1, None: 1, "true": 1, '["5"]': 1}


@pytest.mark.parametrize(
    "bad",
    ['{"who": "a", "what"', "[1]", "null", "7", "text", '{"who":"a"}{"who":"b"}', "[" * 500],
    ids=lambda bad: bad[:20],
)
@pytest.mark.parametrize("position", [0, 1, 2])
def test_a_line_that_is_no_object_is_rejected_alone(write, bad, position):
    good = ['{"who": "a", "what": "x"}'] * 2
    write("in.jsonl", "\n".join([*good[:position], bad, *good[position:]]))
    result = read("in.jsonl")
    assert result.counts == {("a", "x"): 2}
    assert result.letters == [
        {"place": f"in.jsonl line {position + 1}", "reason": "not a JSON object", "record": bad}
    ]


def test_one_senders_spelling_of_a_key_does_not_hide_the_others(write):
    write("in.jsonl", lines(*[{"WHO": "a", "what": "x"}] * 50, {"who": "b", "what": "x"}))
    assert read("in.jsonl").counts == {("a", "x"): 50, ("b", "x"): 1}


def test_blank_lines_crlf_and_a_byte_order_mark_change_nothing(write):
    write("in.txt", '\ufeff{"who": "a", "what": "x"}\r\n\r\n  \r\n{"what": "x", "who": "a"}\r\n')
    result = read("in.txt")
    assert (result.counts, result.ledger.read) == ({("a", "x"): 2}, 2)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lines({"who": "a", "whatt": 1}), 'no column "what"; did you mean "whatt"'),
        ('[\n  {"who": "a", "what": 1}\n]', "JSON array"),
    ],
)
def test_a_file_that_does_not_fit_says_why(write, content, message):
    with pytest.raises(SourcesieveError, match=message):
        read(write("in.json", content))


@pytest.mark.parametrize("seed", range(40))
def test_every_way_of_parsing_agrees_with_pythons_json_module(write, seed):
    rng = random.Random(seed)
    texts = ["a", "b c", "é", "null", "{", "x:y", *rng.sample([",", '"', "\\", '","who":"z'], 1)]
    rows = [
        json.dumps({"who": rng.choice(texts), "what": rng.choice(texts)}, ensure_ascii=False)
        for _ in range(4)
    ]
    at = rng.randrange(len(rows[-1]))
    rows[-1] = rows[-1][:at] + rng.choice(["", *'",:}x ']) + rows[-1][at + 1 :]
    expected = Counter()
    for row in rows:
        try:
            record = json.loads(row)
        except ValueError:
            continue
        if who := record.get("who", "").strip():
            expected[who, record.get("what", "").strip() or None] += 1
    values = [{"name": "what", "kind": "category"}]
    assert read(write("in.jsonl", "\n".join(rows)), values=values).counts == expected


def test_flat_lines_take_the_quick_way():
    data = b'{"a": "x", "b": 1.50}\n{"a": null, "b": "null"}\n'
    fields = parse_flat(data, Config(source="b", values=["a"]))
    assert fields.to_pydict() == {"b": [b"1.50", b"null"], "a": [b"x", None]}


def test_each_message_is_one_record_with_its_own_arrival():
    payloads = [b'{\n "who": "a"\n}', b"", b'{"who": "b"}{"who": "c"}', b'{"who": "d"}']
    config = Config(source="who", values=["what"])
    batch = batch_of_messages(payloads, np.arange(4), config, "topic", np.arange(10, 14))
    assert (batch.read, batch.arrivals.tolist()) == (4, [0, 3])
    malformed = batch.malformed["not a JSON object"]
    assert batch.origin.places(malformed).to_pylist() == ["topic offset 11", "topic offset 12"]
