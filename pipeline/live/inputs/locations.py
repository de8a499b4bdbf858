"""The reader for what the user named: `kafka://BROKER/TOPIC`, a folder, glob or file, or `-`."""

from typing import Any

from ....monitors.config import Config
from ....monitors.errors import ConfigError
from .brokers import Topic
from .folder import FolderReader
from .kafka import KafkaReader
from .reader import Reader
from .stdin import StdinReader


def describe(location: str) -> str:
    """What must stay the same for a checkpoint to apply. Brokers and folders may move."""
    if location.startswith("kafka://"):
        return f"the topic {Topic.parse(location).name}"
    if location.startswith(("pubsub://", "http://", "https://")):
        raise ConfigError("on one machine, watch reads kafka://BROKER:9092/TOPIC, a folder or -")
    return "standard input" if location == "-" else "files"


def open_reader(location: str, config: Config, position: dict[str, Any], out: str) -> Reader:
    if location.startswith("kafka://"):
        return KafkaReader(location, config, position)
    if location == "-":
        return StdinReader(config)
    return FolderReader(location, config, position, out)
