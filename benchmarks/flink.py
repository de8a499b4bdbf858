"""`scan` and `watch` on Flink, beside the local runner and a per-record pipeline on that Flink.

tests/integration/install.sh && python -m benchmarks.flink [MILLIONS_OF_RECORDS]
"""

import json
import resource
import sys
import tempfile
import time
from datetime import datetime
from pathlib import Path

from tests.integration.flink import embedded_flink
from tests.integration.servers import Kafka, running, wait_until

from .processes import SOURCESIEVE, Cost, cost

JOB = ["--source", "publisher", "--value", "country", "--time", "time", "--window", "1d"]
RECORDS_PER_SOURCE = 1_000  # in every run, since the per-record way also pays for each key
PER_RECORD_SAMPLE, TINY = 1_000_000, 2_000


def per_record(path: str, *beam_arguments: str) -> None:
    """Beam's usual way to the counts of each window, source and country. It judges nothing."""
    import apache_beam as beam

    from sourcesieve.pipeline.cluster.launch import run_job
    from sourcesieve.pipeline.options import pipeline_options

    def keyed(line: str) -> beam.window.TimestampedValue:
        click = json.loads(line)
        seconds = datetime.fromisoformat(click["time"]).timestamp()
        return beam.window.TimestampedValue(((click["publisher"], click["country"]), 1), seconds)

    def build(pipeline: beam.Pipeline) -> beam.PCollection:
        clicks = pipeline | beam.io.ReadFromText(path) | beam.Map(keyed)
        return clicks | beam.WindowInto(beam.window.FixedWindows(86_400)) | beam.CombinePerKey(sum)

    run_job(build, pipeline_options(beam_arguments))


def simulate(out: str | Path, records: int) -> str | Path:
    size = ["--records", str(records), "--sources", str(records // RECORDS_PER_SOURCE)]
    cost(SOURCESIEVE, "simulate", "--out", out, *size)
    return out


def watch_backlog(kafka: Kafka, records: int, folder: Path, flink: list[str]) -> Cost:
    """From the command's start until its ledger has every record of a full topic."""
    url = simulate(f"kafka://{kafka.address}/{kafka.topic(partitions=4)}", records)
    out = folder / f"watched-{records}"

    def read() -> int:
        return sum(json.loads(part.read_text())["read"] for part in out.glob("ledgers/*.json"))

    start, before = time.perf_counter(), children_cpu()
    with running([SOURCESIEVE, "watch", url, *JOB, "--out", out, *flink], folder / "log") as job:
        wait_until(lambda: read() == records, "the backlog", 3_600)
        seconds = time.perf_counter() - start
        job.terminate()
        job.wait()
    return Cost(seconds, children_cpu() - before, 0)


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main(millions: float = 10) -> None:
    records = int(millions * 10**6)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        flink = embedded_flink(folder, java=["-Xmx2g"])
        sizes = (TINY, PER_RECORD_SAMPLE, records)
        files = {size: simulate(folder / f"{size}.jsonl", size) for size in sizes}
        usual = "import sys, benchmarks.flink as f; f.per_record(*sys.argv[1:])"
        kafka = Kafka(folder)
        ways = {
            "Per record, Flink": lambda n: cost(sys.executable, "-c", usual, files[n], *flink),
            "`scan`, Flink": lambda n: cost(SOURCESIEVE, "scan", files[n], *JOB, *flink),
            "`scan`, local": lambda n: cost(SOURCESIEVE, "scan", files[n], *JOB),
            "`watch` on Kafka, Flink": lambda n: watch_backlog(kafka, n, folder, flink),
        }
        print("| Job | Start-up, s | Records/s | Records/CPU-s | Over per record, by CPU |")
        print("|---|--:|--:|--:|--:|")
        baseline = None
        try:
            kafka.start()
            for name, way in ways.items():
                size = records if baseline else PER_RECORD_SAMPLE
                fixed, whole = way(TINY), way(size)
                rate = size / (whole.seconds - fixed.seconds)
                by_cpu = size / (whole.cpu_seconds - fixed.cpu_seconds)
                baseline = baseline or by_cpu
                figures = f"{fixed.seconds:.0f} | {rate:,.0f} | {by_cpu:,.0f}"
                print(f"| {name} | {figures} | {by_cpu / baseline:.0f}x |", flush=True)
        finally:
            kafka.stop()


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
