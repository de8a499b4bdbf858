"""`scan` on inputs of awkward shapes, at two sizes: python -m benchmarks.shapes [SHAPE...]

The large size has ten times the records of the usual one, and of whatever the shape is about.
"""

import sys
import tempfile
from pathlib import Path

from .processes import SOURCESIEVE, cost, elsewhere

DAY = 86_400
TIMED = "--time time --window"

# At the large size: records, sources, and the flags beyond --source.
SHAPES = {
    "plain": (10**7, 10**4, "--value c0"),
    "one-record-sources": (10**6, 10**6, "--value c0"),
    "ten-sources": (10**7, 10, "--value c0"),
    "small-windows": (10**6, 30, f"--value c0 {TIMED} 1d"),
    "segments": (10**6, 30_000, "--value c0 --segment group"),
    "twenty-columns": (10**6, 10**4, " ".join(f"--value c{n}" for n in range(20))),
    "numbers": (10**7, 10**4, "--value amount"),
    "contexts": (5 * 10**6, 10**4, "--value c0 --context item"),
    "ids": (5 * 10**6, 10**5, "--value item"),
    "shuffled-times": (10**7, 10**4, f"--value c0 {TIMED} 1h"),
    "sliding": (10**6, 1_000, f"--value c0 {TIMED} 6h --every 10m"),
    "gzip": (10**7, 10**4, "--value c0"),
    "small-files": (10**6, 10**4, "--value c0"),
}


def write(shape: str, scale: float, folder: Path) -> None:
    import numpy as np
    import pyarrow as pa
    from pyarrow import csv

    rng = np.random.default_rng(0)
    records, sources, flags = SHAPES[shape]
    records, sources = int(records * scale), sources if sources < 100 else int(sources * scale)
    source = rng.permutation(records) % sources
    span = 5_000 * scale * DAY if shape == "small-windows" else DAY
    columns = {
        "time": 10**9 // DAY * DAY + rng.integers(span, size=records),
        "group": source // 30,
        "amount": rng.lognormal(3, 1, records),
        "item": np.strings.add("i", rng.integers(records // 5, size=records).astype(str)),
    }
    table = {"source": source} | {name: columns[name] for name in columns if name in flags}
    for name in (flag for flag in flags.split() if flag[1:].isdigit()):
        table[name] = pa.array(list("abcdefghijkl")).take(
            (12 * rng.random(records) ** 2).astype(int)
        )
    rows = 100 if shape == "small-files" else records
    whole = pa.table(table)
    for start in range(0, records, rows):
        with pa.output_stream(folder / f"{start}.csv{'.gz' * (shape == 'gzip')}") as file:
            csv.write_csv(whole.slice(start, rows), file)


def main(shapes: list[str]) -> None:
    print("| Shape | Records | Seconds | CPU seconds | Peak GiB | Time over a tenth's |")
    print("|---|--:|--:|--:|--:|--:|")
    for shape in shapes or SHAPES:
        costs = []
        for scale in (0.1, 1):
            with tempfile.TemporaryDirectory() as folder:
                elsewhere(write, shape, scale, Path(folder))
                flags = SHAPES[shape][2].split()
                costs.append(cost(SOURCESIEVE, "scan", folder, "--source", "source", *flags))
        usual, large = costs
        print(
            f"| {shape} | {SHAPES[shape][0]:,} | {large.seconds:.1f} | {large.cpu_seconds:.1f} "
            f"| {large.peak_gib:.2f} | {large.seconds / usual.seconds:.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main(sys.argv[1:])
