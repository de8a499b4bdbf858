"""Two hours of ratings in which `mole` lies during the second hour only."""

import random

import pyarrow as pa

JOB = {"source": "who", "values": ["stars"], "time": "when", "window": "1h"}
FLAGS = "--source who --value stars --time when --window 1h"
LIES = 150


def records():
    rng = random.Random(0)
    return [
        {
            "who": who,
            "stars": 5 if who == "mole" and hour else rng.choice([1, 2, 2, 3, 3, 4]),
            "when": 1_800_000_000 + 3_600 * hour + 24 * n,
            "item": "lamp" if n % 3 or who == "mole" else "desk",
            "text": f'said "{n}",\nthen left',
        }
        for hour in range(2)
        for n in range(LIES)
        for who in ["mole", *(f"s{i}" for i in range(20))]
    ]


def table():
    return pa.Table.from_pylist(records())
