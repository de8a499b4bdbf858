"""How far a running `watch` has come. It rewrites this in its store as a heartbeat."""

from dataclasses import dataclass

from .store import Store, load_json, save_json

_NAME = "progress.json"


@dataclass(frozen=True)
class Progress:
    updated: float
    """When this was written, in seconds since 1970."""
    watermark: int | None
    """The time that the stream has reached, once it is known."""
    backlog: int
    """What waits to be read: messages in Kafka, bytes in a folder."""
    open_windows: int


def write_progress(store: Store, progress: Progress) -> None:
    save_json(store.folder, _NAME, progress, Progress)


def read_progress(store: Store) -> Progress | None:
    """None if `watch` never ran on this store."""
    return load_json(store.folder, _NAME, Progress) if store.folder.exists(_NAME) else None
