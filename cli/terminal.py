"""What every command needs of the terminal."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.status import Status
from rich.table import Table


def console(stderr: bool = False) -> Console:
    """Markup and emoji codes are off, because sources choose their own names."""
    shown = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not shown.is_terminal:
        shown.width = 160
    return shown


def table(*headings: str) -> Table:
    """A plain table. A heading that begins with `>` is right-aligned."""
    plain = Table(box=None, header_style="dim", pad_edge=False, padding=(0, 0, 0, 2))
    for heading in headings:
        right = heading.startswith(">")
        plain.add_column(heading.lstrip(">"), justify="right" if right else "left", overflow="fold")
    return plain


@contextmanager
def showing_progress() -> Iterator[None]:
    """Show what the pipeline logs to `sourcesieve.progress`, if standard error is a terminal."""
    logger = logging.getLogger("sourcesieve.progress")
    with Status("Starting", console=console(stderr=True)) as status:
        handler = _Spinner(status)
        logger.setLevel(logging.INFO)
        logger.propagate = False
        logger.addHandler(handler)
        try:
            yield
        finally:
            logger.removeHandler(handler)


class _Spinner(logging.Handler):
    def __init__(self, status: Status) -> None:
        super().__init__()
        self.status = status

    def emit(self, record: logging.LogRecord) -> None:
        self.status.update(record.getMessage())
