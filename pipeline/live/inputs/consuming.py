"""Taking many Kafka messages from a consumer, at the least cost for each."""

import time
from itertools import filterfalse
from typing import Any, NamedTuple

import numpy as np

from .brokers import client_library
from .messages import MAX_PARSED_BYTES
from .reader import WAIT_SECONDS

MAX_MESSAGES = 100_000  # in one delivery
_MESSAGES_AT_A_TIME = 500  # stay in the processor's cache, which halves their cost


class Consumed(NamedTuple):
    payloads: list[bytes]
    labels: np.ndarray
    """Rows of their partitions, offsets and timestamps."""
    epochs: dict[int, int | None]
    """The leader epoch of each partition's last message."""
    events: list[Any]
    size: int


def consume(consumer: Any) -> Consumed:
    """What comes within a short wait, up to a limit."""
    error, deadline = client_library().Message.error, time.monotonic() + WAIT_SECONDS
    payloads, labels, events, size = [], [np.empty((3, 0), np.int64)], [], 0
    epochs: dict[int, int | None] = {}
    while (left := deadline - time.monotonic()) > 0:
        messages = consumer.consume(_MESSAGES_AT_A_TIME, left)
        if any(map(error, messages)):
            events += list(filter(error, messages))
            messages = list(filterfalse(error, messages))
        values = [message.value() or b"" for message in messages]
        numbers = [message.partition() for message in messages]
        numbers += [message.offset() for message in messages]
        numbers += [message.timestamp()[1] for message in messages]
        labels.append(np.fromiter(numbers, np.int64, len(numbers)).reshape(3, -1))
        epochs |= {numbers[n]: messages[n].leader_epoch() for n in run_ends(labels[-1][0])}
        payloads += values
        size += sum(map(len, values))
        if len(payloads) >= MAX_MESSAGES or size >= MAX_PARSED_BYTES:
            break
    return Consumed(payloads, np.hstack(labels), epochs, events, size)


def run_ends(partitions: np.ndarray) -> list[int]:
    return np.flatnonzero(np.diff(partitions, append=-1)).tolist()
