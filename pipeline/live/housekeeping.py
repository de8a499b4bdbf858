"""Keeping the folder of a `watch` in order: one writer, no leftovers, nothing past retention."""

import fcntl
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from ...monitors.errors import ConfigError, SourcesieveError
from ...monitors.store import Store

_DRAFT = "." + "[0-9a-f]" * 32  # what `Folder` calls a file until it is whole


@contextmanager
def sole_writer(out: str) -> Iterator[None]:
    """Hold the folder's lock. The system frees it when the process ends, however that happens."""
    if "://" in out:
        raise ConfigError(f"on one machine, watch needs a local folder as --out, not {out}")
    folder = Path(out).expanduser()
    with ExitStack() as stack:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            lock = stack.enter_context((folder / ".lock").open("a"))
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            for place in ("", "dead-letters/", "ledgers/", "windows/", "verdicts/*/"):
                for draft in folder.glob(place + _DRAFT):
                    draft.unlink(missing_ok=True)
        except BlockingIOError:
            raise SourcesieveError(
                f"another watch is writing to {out}; stop it, or choose another --out"
            ) from None
        except OSError as error:
            raise SourcesieveError(f"cannot write to {out}: {error.strerror}") from None
        yield


def expire(store: Store, newest_end: int) -> None:
    """Age counts from the newest closed window, so that a pause or old data deletes nothing."""
    if not (retention := store.config.live.retention):
        return
    for window in store.windows():
        if window.end <= newest_end - retention:
            store.delete(window)
    for letters in Path(store.folder.location).expanduser().glob("dead-letters/*.jsonl"):
        if letters.stat().st_mtime < time.time() - retention:
            store.folder.delete(f"dead-letters/{letters.name}")
