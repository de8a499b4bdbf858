"""Starting or resuming a `watch` on one machine, and running it until it is stopped."""

import gc
import logging
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any

from apache_beam.options.pipeline_options import PipelineOptions

from ...monitors.config import Config
from ...monitors.errors import ConfigError
from ...monitors.folder import Folder
from ...monitors.metrics.monitor import Monitor
from ...monitors.store import Store
from ...monitors.windows import Window
from ..settle import settle
from . import checkpoint
from .checkpoint import Checkpoint
from .driver import Driver
from .housekeeping import expire, sole_writer
from .inputs.folder import FolderReader
from .inputs.kafka import KafkaReader, Topic
from .inputs.reader import Reader
from .inputs.stdin import StdinReader
from .notices import Notices
from .stream import Stream

log = logging.getLogger("sourcesieve.watch")


class Watch:
    """`monitor` is kept up to date, for whoever serves it. Get one from `open_watch`."""

    def __init__(self, reader: Reader, store: Store, saved: Checkpoint) -> None:
        self.store, self.monitor, self.ledger = store, Monitor(store), saved.ledger
        self._stream, self._saved = Stream(reader, store.config, saved.clocks), saved

    def run(self, beam: PipelineOptions, stop: Callable[[], bool]) -> Iterator[list[Window]]:
        """After each step, the windows that it stored. Ends on `stop`, or with the input."""
        self.monitor.refresh()
        if not (self._saved.clocks or self._settle(stop)):
            return
        stream, config = self._stream, self.store.config
        driver = Driver(stream, self.store, self._saved, beam)
        self._saved = Checkpoint(self._saved.input, config)  # lets go of the first counts
        notices = Notices(driver.ledger, config, isinstance(stream.reader, KafkaReader))
        while not stop():
            windows = driver.step()
            if notice := notices.about(driver.ledger, stream.watermark):
                log.warning(notice)
            yield self._announce(windows, driver)
            if stream.reader.ended and not stop():
                for windows in driver.finish():
                    yield self._announce(windows, driver)
                    if stop():
                        break
                break
        driver.save()

    def _settle(self, stop: Callable[[], bool]) -> bool:
        """Make the config's open choices from the first records. False if none came."""

        def beat_and_stop() -> bool:
            self.monitor.beat()
            return stop()

        if sample := self._stream.sample(beat_and_stop):
            self._stream.config = settle(self.store.config, sample)
            self.store = Store.create(self.store.folder.location, self._stream.config)
        return bool(sample)

    def _announce(self, windows: list[Window], driver: Driver) -> list[Window]:
        self.ledger = driver.ledger
        if windows:
            self.monitor.refresh()  # before anything expires, so that history has seen it
            expire(self.store, driver.stored_until)
            gc.collect()  # a Beam run leaves cycles behind, which would linger for many windows
        else:
            self.monitor.refresh_ledger()
        self.monitor.beat(self._stream.lag, self._stream.reader.backlog)
        return windows


@contextmanager
def open_watch(location: str, config: Config, out: str) -> Iterator[Watch]:
    """`location` is `kafka://BROKER/TOPIC`, a folder, glob or file, or `-`."""
    if not config.window:
        raise ConfigError("watch needs --time and --window")
    source = _describe(location)
    with sole_writer(out):
        if saved := checkpoint.load(folder := Folder(out)):
            config = checkpoint.resumed_config(config, source, saved)
        elif folder.names("windows"):
            raise ConfigError(f"{out} holds results that no watch wrote; choose another --out")
        saved = saved or Checkpoint(source, config)
        with closing(_reader(location, config, saved.position, out)) as reader:
            watch = Watch(reader, Store.create(out, config), saved)
            del saved
            yield watch


def _describe(location: str) -> str:
    """What must stay the same for a checkpoint to apply. Brokers and folders may move."""
    if location.startswith("kafka://"):
        return f"the topic {Topic.parse(location).name}"
    if location.startswith(("pubsub://", "http://", "https://")):
        raise ConfigError("on one machine, watch reads kafka://BROKER:9092/TOPIC, a folder or -")
    return "standard input" if location == "-" else "files"


def _reader(location: str, config: Config, position: dict[str, Any], out: str) -> Reader:
    if location.startswith("kafka://"):
        return KafkaReader(location, config, position)
    if location == "-":
        return StdinReader(config)
    return FolderReader(location, config, position, skip=out)
