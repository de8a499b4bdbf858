"""Messages from Kafka or Pub/Sub, each one JSON object."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...monitors.config import Config
from .batch import Batch
from .blocks import Block, Part, count_lines
from .json_lines import parse_json_lines
from .nested import NOT_AN_OBJECT


@dataclass(frozen=True)
class Messages:
    name: str
    block: Block
    offsets: np.ndarray | None

    def places(self, positions: np.ndarray) -> list[str]:
        if self.offsets is None:
            return [self.name] * len(positions)
        return [f"{self.name} offset {offset}" for offset in self.offsets[positions]]

    def texts(self, positions: np.ndarray) -> list[str]:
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
    unparsed = np.ones(len(payloads), bool)
    unparsed[batch.positions] = False
    return replace(
        batch,
        origin=Messages(name, block, offsets),
        malformed={NOT_AN_OBJECT: np.flatnonzero(unparsed)},
        arrivals=arrivals[batch.positions],
    )
