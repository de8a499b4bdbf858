"""Making the config's open choices from a stream's first records, which one source cannot steer."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ...monitors.compare.shards import shards_of, text_hashes
from ...monitors.config import Config
from ...monitors.counts.coded import codes
from ...monitors.errors import ConfigError
from ..io.batch import Batch
from ..records.fields import as_names
from ..schema.infer import infer_schema
from .inputs.reader import Delivery, Reader
from .inputs.registry import NO_REGISTRY

_ENOUGH_RECORDS, _MAX_RECORDS, _MAX_BYTES = 1_000, 50_000, 256 << 20
_MIN_RECORDS_IN_A_THIRD = 20


def first_deliveries(reader: Reader, config: Config, stop: Callable[[], bool]) -> list[Delivery]:
    """Wait for enough records, of more than one source, or for `idle`. Empty if stopped."""
    deliveries: list[Delivery] = []
    sources: set[str] = set()
    read = parsed = framed = size = started = 0.0
    while read < _MAX_RECORDS and size < _MAX_BYTES and not reader.ended:
        if not read:
            started = time.monotonic()
        enough = (parsed >= _ENOUGH_RECORDS and len(sources) > 1) or (
            not parsed and framed >= _ENOUGH_RECORDS
        )
        if enough or time.monotonic() - started > config.live.idle:
            break
        if stop():
            return []
        for delivery in reader.read():
            record_batch = delivery.record_batch
            read, parsed = read + record_batch.read, parsed + len(record_batch.positions)
            framed += len(record_batch.malformed.get(NO_REGISTRY, ()))
            size += delivery.size
            sources.update(as_names(record_batch.fields[config.source]).dictionary[:2].to_pylist())
            deliveries.append(delivery)
    return deliveries


def infer_stream_schema(config: Config, deliveries: Sequence[Delivery]) -> Config:
    """The sources are dealt into thirds. If two agree and the third does not, it is left out."""
    record_batches = [replace(delivery.record_batch, arrivals=None) for delivery in deliveries]
    framed = any(NO_REGISTRY in own.malformed for own in record_batches)
    if framed and not any(len(own.fields) for own in record_batches):
        raise ConfigError(
            "the messages are framed for a schema registry; give its address as "
            "schema.registry.url under live.kafka, or in SOURCESIEVE_KAFKA_SCHEMA_REGISTRY_URL"
        )
    third_of = [_thirds(record_batch, config) for record_batch in record_batches]

    def sample(*thirds: int) -> list[Batch]:
        rows = (np.flatnonzero(np.isin(third, thirds))[:_MAX_RECORDS] for third in third_of)
        return list(map(_take, record_batches, rows))

    outcomes = [_attempt(config, sample(third)) for third in range(3)]
    agreed = [n for n, outcome in enumerate(outcomes) if outcome and outcomes.count(outcome) > 1]
    return infer_schema(config, sample(*(agreed or range(3))))


def _attempt(config: Config, sample: Sequence[Batch]) -> Config | None:
    if sum(len(record_batch.positions) for record_batch in sample) < _MIN_RECORDS_IN_A_THIRD:
        return None
    try:
        return infer_schema(config, sample)
    except ConfigError:
        return None


def _thirds(record_batch: Batch, config: Config) -> np.ndarray:
    source = as_names(record_batch.fields[config.source])
    return np.append(shards_of(text_hashes(source.dictionary), 3), 0)[codes(source)]


def _take(whole: Batch, rows: np.ndarray) -> Batch:
    return replace(whole, fields=whole.fields.take(rows), positions=whole.positions[rows])
