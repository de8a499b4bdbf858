"""Timing whole commands, each in a process of its own."""

import os
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

SOURCESIEVE = str(Path(sys.executable).with_name("sourcesieve"))


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    peak_gib: float


def cost(*command: str | Path) -> Cost:
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"failed: {command}")
    seconds = time.perf_counter() - start
    return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 2**20)


def elsewhere(function, *arguments):
    """Call a function in a child, because a new process starts from its parent's peak memory."""
    with ProcessPoolExecutor(1) as child:
        return child.submit(function, *arguments).result()
