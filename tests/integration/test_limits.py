"""Each stated limit of a scan, at its real size and under a cap on memory and CPU time.

The cap counts reserved memory, which is about a GiB more than is in use.
"""

import gzip
import resource
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

SOURCESIEVE = Path(sys.executable).with_name("sourcesieve")
MIB = 1 << 20


@pytest.fixture
def scan(tmp_path):
    def run(path, *flags, gib=1.5, cpu_seconds=60):
        def cap():
            resource.setrlimit(resource.RLIMIT_DATA, (int(gib * 2**30),) * 2)
            resource.setrlimit(resource.RLIMIT_CPU, (cpu_seconds,) * 2)

        command = [SOURCESIEVE, "scan", path, "--source", "who", "--value", "what", *flags]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, preexec_fn=cap)
        assert "Traceback" not in done.stderr
        return done.returncode, done.stdout + done.stderr

    return run


@pytest.fixture
def table(tmp_path):
    def write(rows, **columns):
        usual = {"who": np.arange(rows) % 100, "what": np.arange(rows) % 3}
        pq.write_table(pa.table(usual | columns), tmp_path / "in.parquet")
        return "in.parquet"

    return write


@pytest.mark.parametrize(
    ("start", "record"), [(b"who,what\n", b"a,1\n"), (b"", b'{"who": "a", "what": 1}\n')]
)
def test_a_line_larger_than_the_memory_costs_only_itself(scan, tmp_path, start, record):
    line = gzip.compress(b"x" * 64 * MIB) * 32
    ends = gzip.compress(start + record * 5), gzip.compress(b"\n" + record * 5)
    (tmp_path / "in.gz").write_bytes(line.join(ends))
    code, said = scan("in.gz")
    assert (code, "11 read, 10 used, 1 rejected" in said) == (0, True), said


def test_deep_nesting_costs_only_its_record(scan, tmp_path):
    deep = '{"who": "a", "what": 1, "more": ' + "[" * 10**6 + "]" * 10**6 + "}\n"
    (tmp_path / "in.jsonl").write_text('{"who": "a", "what": 1}\n' * 10 + deep)
    code, said = scan("in.jsonl")
    assert (code, "11 read, 10 used, 1 rejected" in said) == (0, True), said


def test_a_category_for_every_record_is_judged(scan, table):
    path = table(2 * 10**6, what=np.arange(2 * 10**6))
    code, said = scan(path, "--kind", "what=category", gib=3)
    assert (code, "2,000,000 used" in said) == (0, True), said


def test_a_segment_for_every_record_is_refused(scan, table):
    code, said = scan(table(10**7, shop=np.arange(10**7)), "--segment", "shop")
    assert (code, "limit is 200,000" in said) == (1, True), said


def test_sliding_windows_by_the_million_are_refused(scan, table):
    path = table(2_000, when=10**9 + 3_600 * np.arange(2_000))
    code, said = scan(path, "--time", "when", "--window", "1000s", "--every", "1s")
    assert (code, "at least 2,000,000 pairs of window and segment" in said) == (1, True), said


def test_a_source_for_every_record_is_refused(scan, table):
    code, said = scan(table(4 * 10**7, who=np.arange(4 * 10**7)), gib=10, cpu_seconds=240)
    assert (code, "limit is 20,000,000" in said) == (1, True), said
    assert "at least 2" in said  # before the last ten million were read
