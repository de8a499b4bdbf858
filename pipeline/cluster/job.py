"""The unbounded job: messages in, one stored verdict for each window out."""

import logging
import signal
import sys
import time
import uuid
from collections.abc import Sequence
from contextlib import closing

import apache_beam as beam

from ...monitors.config import Config
from ...monitors.errors import ConfigError, SourcesieveError
from ...monitors.store.decision_log import record_given
from ...monitors.store.lock import sole_writer
from ...monitors.store.same_job import with_kinds_of
from ...monitors.store.store import Store, digest, stored_config
from ..live.inputs.brokers import Brokers, Topic, client_library, client_settings
from ..live.inputs.kafka import FROM_THE_END, KafkaReader
from ..live.sample import first_deliveries, infer_stream_schema
from ..options import DATAFLOW, pipeline_options, runner_of
from ..schema.infer import infer_schema
from ..schema.kinds import with_kinds
from ..transforms.count import CountRecords
from ..transforms.graph import judge_counted
from ..transforms.job import Job
from ..transforms.record_counts import KeepRecordCounts
from .kafka import ReadKafka
from .launch import check_launch, run_job
from .pubsub import ReadPubSub

log = logging.getLogger("sourcesieve.watch")

_REQUEST_SECONDS = 30
_SAMPLE_SECONDS = 5  # how long a job that needs no sample waits for one, to check its config


def watch_on_cluster(
    location: str, config: Config, out: str | None, beam_arguments: Sequence[str]
) -> None:
    """Run until stopped if Flink is on this machine; otherwise submit, and raise `Submitted`."""
    options = pipeline_options(beam_arguments)
    check_launch(options, out)
    if not out:
        raise ConfigError(
            "on a cluster, watch needs --out; `sourcesieve serve` exports that folder"
        )
    if not config.window:
        raise ConfigError("watch needs --time and --window")
    if config.live.retention:
        raise ConfigError("a cluster deletes no results; leave retention out of the config")
    config = with_kinds_of(stored_config(out) or config, with_kinds(config, lambda _: None))
    if location.startswith("kafka://"):
        config, read, name = _from_kafka(location, config)
    elif location.startswith("pubsub://") and runner_of(options) == DATAFLOW:
        config, read, name = _from_pubsub(location, config)
    else:
        raise ConfigError(
            "on a cluster, watch reads kafka://BROKER:9092/TOPIC, "
            "or with DataflowRunner pubsub://PROJECT/SUBSCRIPTION"
        )
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # so that Beam stops a Flink it started
    with sole_writer(out):
        store = Store.create(out, config)
        record_given(store)
        log.warning(f"Starting the job. For metrics and pages, run: sourcesieve serve {out}")
        run_job(lambda pipeline: build_watch(pipeline | read, store, name), options, streaming=True)


def build_watch(record_batches: beam.PCollection, store: Store, name: str) -> None:
    """The input's watermark must follow its arrivals. `name` is that of the job's ledger."""
    job = Job(store.config, store, follows_log=True, streaming=True, sharded=True, final=True)
    added = judge_counted(record_batches | CountRecords(store.config, streaming=True), job).counted
    _ = (added.ledgers, added.dead_letters) | KeepRecordCounts(store, name)


def _from_kafka(url: str, config: Config) -> tuple[Config, beam.PTransform, str]:
    topic = Topic.parse(url)
    try:
        earliest = Brokers(topic, config.live.kafka, _REQUEST_SECONDS).offsets("earliest")
    except client_library().KafkaException as error:
        cause = error.args[0].str()
        raise SourcesieveError(f"cannot read {topic.name} on {topic.brokers}: {cause}") from None
    starts = sorted((partition, first.offset) for partition, first in earliest.items())
    patience = time.monotonic() + _SAMPLE_SECONDS
    declared = all(value.kind for value in config.values)
    with closing(KafkaReader(url, config)) as reader:
        first = first_deliveries(reader, config, lambda: declared and time.monotonic() > patience)
    config = infer_stream_schema(config, first)
    # A job that reads the same records again has the same name, so that they count once.
    name = digest(repr((url, starts, config)).encode())
    settings = client_settings(topic, config.live.kafka)
    if settings.get("auto.offset.reset") in FROM_THE_END:
        name = uuid.uuid4().hex
    return config, ReadKafka(url, config, len(starts)), name


def _from_pubsub(url: str, config: Config) -> tuple[Config, beam.PTransform, str]:
    if unknown := next((value.name for value in config.values if not value.kind), None):
        raise ConfigError(
            f"Pub/Sub gives no sample to infer kinds from; add --kind {unknown}=category, "
            "number or id"
        )
    config = infer_schema(config, [])
    return config, ReadPubSub(url, config), uuid.uuid4().hex
