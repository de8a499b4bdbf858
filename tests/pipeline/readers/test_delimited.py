import csv
import io
import random
from collections import Counter

import pytest

from sourcesieve.monitors.errors import ConfigError, SourcesieveError
from sourcesieve.pipeline.readers import blocks, files
from tests.pipeline.reading import read

CLEAN = Counter({("ann", 1.5): 1, ("bob", 2.0): 1})


@pytest.mark.parametrize(
    "content",
    [
        "who,what\nann,1.5\nbob,2\n",
        "who,what\nann,1.5\nbob,2",
        "who;what\nann;1,5\nbob;2,0\n",
        "who\twhat\nann\t1.5\nbob\t2\n",
        "who|what\nann|1.5\nbob|2\n",
        "\ufeffwho,what\r\nann,1.5\r\nbob,2\r\n",
        "who,what\rann,1.5\rbob,2\r",
        "who,what\r\r\nann,1.5\r\r\nbob,2\r\r\n",
        "\n\nwho,what\n\nann,1.5\n,\n  \nbob,2\n\n",
        "Export, who sent what\nJanuary,,\n\nwho,what\nann,1.5\nbob,2\n",
        "sep=;\nwho;what\nann;1.5\nbob;2\n",
        " WHO , What \n ann , 1.5\nbob,2\n",
        '"who","what"\n"ann","1,5"\n"bob","2"\n',
        "who,what\nann,1.5\nwho,what\nbob,2\n",
        'note,what,who,price; net\n"a,\n""b""",1.5,ann,\n5" nail,2,bob,\n',
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(write, content):
    result = read(write("in.csv", content))
    assert (result.counts, result.ledger.read) == (CLEAN, 2)


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_another_encoding_is_asked_for_and_then_read(write, encoding):
    write("in.csv", "who,what\nzoë,1\nrené,2\n".encode(encoding))
    with pytest.raises(SourcesieveError, match="--encoding"):
        read("in.csv")
    assert read("in.csv", input={"encoding": encoding}).counts == {("zoë", 1): 1, ("rené", 2): 1}


def test_source_ids_are_text(write):
    ids = ["007", "7", "7.0", "NA", "null", "1234567890123456789", "1234567890123456788"]
    result = read(write("in.csv", "who,what\n" + "".join(f"{id_},a\n" for id_ in ids)))
    assert result.counts == {(id_, "a"): 1 for id_ in ids}


def test_a_row_of_quote_marks_is_a_record_and_a_row_of_empty_quotes_is_not(write):
    result = read(write("in.csv", 'who,what\n"",""\n"""",""""\n'))
    assert (result.counts, result.ledger.read) == ({('"', '"'): 1}, 1)


def test_bad_records_are_kept_with_their_line_and_reason(write):
    write("in.csv", b'title\nwho,what\nann,"two\nlines"\n\nbob,a,extra\n,b\nc\xffy,c\ndan,d\n')
    result = read("in.csv")
    assert result.ledger.used == 2
    assert [tuple(letter.values()) for letter in result.letters] == [
        ("in.csv line 6", "wrong number of fields", "bob,a,extra"),
        ("in.csv line 8", "not UTF-8", "c\\xffy,c"),
        ("in.csv line 7", "no source", ",b"),
    ]


@pytest.mark.parametrize(
    ("content", "error", "message"),
    [
        ("who,waht\nann,1\n", ConfigError, 'in.csv has no column "what"; did you mean "waht"'),
        ("who,what,what\nann,1,2\n", ConfigError, '2 columns named "what"'),
        ('who,what\nann,1\nbob,"2\ncy,3', SourcesieveError, "the quote of line 3"),
        (b"PK\x03\x04rest", SourcesieveError, "save it as CSV"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(write, content, error, message):
    with pytest.raises(error, match=message):
        read(write("in.csv", content))


@pytest.mark.parametrize("extra", [0, 1, 9 << 20])
def test_a_line_past_the_limit_costs_only_itself(write, extra):
    line = b"cy,3," + b"x" * (blocks.MAX_LINE_BYTES - 5 + extra)
    result = read(write("in.csv", b"who,what,note\nann,1.5,\n" + line + b"\nbob,2,\n,4,\n"))
    assert result.counts == CLEAN + Counter({("cy", 3): not extra})
    assert [(letter["place"], letter["reason"]) for letter in result.letters] == [
        *[("in.csv line 3", "line over 16 MiB")] * bool(extra),
        ("in.csv line 5", "no source"),
    ]


@pytest.mark.parametrize("seed", range(20))
def test_blocks_end_where_pythons_csv_module_ends_records(write, monkeypatch, seed):
    monkeypatch.setattr(files, "HEAD_BYTES", 32)
    monkeypatch.setattr(files, "BLOCK_BYTES", 40 + seed)
    rng = random.Random(seed)

    def field():
        text = "".join(rng.choices('a",\n', k=rng.randrange(6)))
        if rng.random() < 0.6:
            return '"' + text.replace('"', '""') + '"'
        return "x" + text.replace(",", "").replace("\n", "")  # a stray quote is literal here

    content = "who,note,what\n" + "".join(f"s{i % 7},{field()},v{i}\n" for i in range(60))
    expected = Counter((row["who"], row["what"]) for row in csv.DictReader(io.StringIO(content)))
    assert read(write("in.csv", content)).counts == expected
