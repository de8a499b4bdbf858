"""Timing whole commands, each in a process of its own."""

import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

SOURCESIEVE = str(Path(sys.executable).with_name("sourcesieve"))


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    peak_gib: float


def cost(*command: str | Path) -> Cost:
    """The memory is that of the process and its children together."""
    start, peak, ended = time.perf_counter(), 0, threading.Event()
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def watch_memory() -> None:
        nonlocal peak
        while not ended.wait(0.25):
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))

    threading.Thread(target=watch_memory).start()
    try:
        _, status, usage = os.wait4(process.pid, 0)
    finally:
        ended.set()
    if status:
        raise RuntimeError(f"failed: {command}")
    seconds, gib = time.perf_counter() - start, max(peak / 2**30, usage.ru_maxrss / 2**20)
    return Cost(seconds, usage.ru_utime + usage.ru_stime, gib)


def elsewhere(function, *arguments):
    """Call a function in a child, because a new process starts from its parent's peak memory."""
    with ProcessPoolExecutor(1) as child:
        return child.submit(function, *arguments).result()
