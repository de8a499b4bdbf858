"""Messages from Kafka or Pub/Sub, each one record: a JSON object, or in a registry's framing."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ....monitors.config import Config
from ...io.batch import KEPT_BYTES, Batch, Part
from ...io.blocks import Block
from ...io.dicts import NOT_AN_OBJECT
from ...io.json_lines import parse_json_lines
from .reader import MAX_RECORD_BYTES
from .registry import Decoder, unframed

MAX_PARSED_BYTES = 16 << 20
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
    payloads: list[bytes],
    arrivals: np.ndarray,
    config: Config,
    name: str,
    decoders: Mapping[bytes, Decoder] | None = None,
    **numbers: np.ndarray,
) -> Batch:
    """`arrivals` are in microseconds. `numbers`, such as `offset`, say where each message is."""
    block, refused = _as_block(payloads, name), {}
    large = np.flatnonzero(np.diff(block.offsets) > MAX_RECORD_BYTES + 1)
    for at in large:  # compression gets them past a broker's limit
        payloads[at] = b"Cut short: " + payloads[at][:KEPT_BYTES]
    if len(large) or 0 in block.data:
        texts = [unframed(payload, decoders) for payload in payloads]
        if reasons := {text for text in texts if isinstance(text, str)}:
            refused = {why: np.flatnonzero([text == why for text in texts]) for why in reasons}
        pairs = zip(texts, payloads, strict=True)
        block = _as_block([raw if isinstance(text, str) else text for text, raw in pairs], name)
    record_batch = parse_json_lines(block, config)
    malformed = {**record_batch.malformed, NOT_AN_OBJECT: large[:0], TOO_LARGE: large, **refused}
    other = np.ones(len(payloads), bool)  # unlike a blank line, an empty message is a record
    other[np.concatenate([record_batch.positions, *malformed.values()])] = False
    return replace(
        record_batch,
        origin=_Messages(block, name, numbers),
        malformed=malformed | {NOT_AN_OBJECT: np.flatnonzero(other)},
        arrivals=arrivals[record_batch.positions],
    )


def unreadable_batch(config: Config, topic: str, partition: int, offsets: range) -> Batch:
    """One rejected record stands for all its messages, since it can claim to hold billions."""
    cause = (
        f"Offsets {offsets[0]} to {offsets[-1]} are damaged, "
        "or unpack to over receive.message.max.bytes"
    )
    place = {"partition": np.array([partition]), "offset": np.array([offsets[0]])}
    parsed = parse_messages([cause.encode()], np.zeros(1, np.int64), config, topic, None, **place)
    return replace(parsed, malformed={"unreadable batch": np.arange(1)})


def _as_block(payloads: list[bytes], name: str) -> Block:
    """One line for each."""
    block = Block(b"\n".join([*payloads, b""]), None, (Part(0, name, 1),))
    if len(block.records) == len(payloads):
        return block
    return _as_block([payload.replace(b"\n", b" ") for payload in payloads], name)
