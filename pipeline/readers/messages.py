"""Messages from Kafka or Pub/Sub, each one JSON object."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from ...monitors.config import Config
from .batch import Batch, Part, name_places
from .blocks import Block, count_lines
from .dicts import NOT_AN_OBJECT
from .json_lines import parse_json_lines


@dataclass(frozen=True)
class Messages:
    name: str
    block: Block
    offsets: np.ndarray | None

    def places(self, positions: np.ndarray) -> pa.StringArray:
        if self.offsets is None:
            return pa.repeat(self.name, len(positions))
        return name_places([Part(0, self.name, 0)], "offset", self.offsets[positions])

    def texts(self, positions: np.ndarray) -> pa.StringArray:
        return self.block.texts(positions)


def batch_of_messages(
    payloads: Sequence[bytes],
    arrivals: np.ndarray,
    config: Config,
    name: str,
    offsets: np.ndarray | None = None,
) -> Batch:
    """`arrivals` are the messages' timestamps in microseconds. An empty message is malformed."""
    data = b"\n".join([*payloads, b""])
    if count_lines(data, None) != len(payloads):  # some are pretty-printed
        data = b"".join(payload.replace(b"\n", b" ") + b"\n" for payload in payloads)
    block = Block(data, None, (Part(0, name, 1),))
    batch = parse_json_lines(block, config)
    blank = np.ones(len(payloads), bool)
    blank[np.concatenate([batch.positions, *batch.malformed.values()])] = False
    not_objects = np.union1d(batch.malformed.get(NOT_AN_OBJECT, []), np.flatnonzero(blank))
    return replace(
        batch,
        origin=Messages(name, block, offsets),
        malformed={**batch.malformed, NOT_AN_OBJECT: not_objects.astype(int)},
        arrivals=arrivals[batch.positions],
    )
