"""Messages from Kafka or Pub/Sub, each one JSON object."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ....monitors.config import Config
from ...readers.batch import Batch, Part
from ...readers.blocks import Block, count_lines
from ...readers.dicts import NOT_AN_OBJECT
from ...readers.json_lines import parse_json_lines
from .reader import KEPT_BYTES, MAX_RECORD_BYTES

MAX_BATCH_BYTES = 16 << 20
TOO_LARGE = f"message over {MAX_RECORD_BYTES >> 20} MiB"


@dataclass(frozen=True)
class _Messages:
    block: Block
    name: str
    numbers: dict[str, np.ndarray]

    def places(self, positions: np.ndarray) -> pa.StringArray:
        words = [pa.repeat(self.name, len(positions))]
        for word, numbers in self.numbers.items():
            words += [word, pa.array(numbers[positions]).cast(pa.string())]
        return pc.binary_join_element_wise(*words, " ")

    def texts(self, positions: np.ndarray) -> pa.StringArray:
        return self.block.texts(positions)


def parse_messages(
    payloads: list[bytes], arrivals: np.ndarray, config: Config, name: str, **numbers: np.ndarray
) -> Batch:
    """`arrivals` are in microseconds. `numbers`, such as `offset`, say where each message is."""
    sizes = np.fromiter(map(len, payloads), np.int64, len(payloads))
    large = np.flatnonzero(sizes > MAX_RECORD_BYTES)  # compression gets them past a broker
    for at in large:
        payloads[at] = b"Cut short: " + payloads[at][:KEPT_BYTES]
    data = b"\n".join([*payloads, b""])
    if count_lines(data, None) != len(payloads):  # some are pretty-printed
        data = b"".join(payload.replace(b"\n", b" ") + b"\n" for payload in payloads)
    block = Block(data, None, (Part(0, name, 1),))
    batch = parse_json_lines(block, config)
    malformed = {**batch.malformed, NOT_AN_OBJECT: large[:0], TOO_LARGE: large}
    other = np.ones(len(payloads), bool)  # unlike a blank line, an empty message is a record
    other[np.concatenate([batch.positions, *malformed.values()])] = False
    return replace(
        batch,
        origin=_Messages(block, name, numbers),
        malformed=malformed | {NOT_AN_OBJECT: np.flatnonzero(other)},
        arrivals=arrivals[batch.positions],
    )
