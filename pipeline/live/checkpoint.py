"""All that a restart needs, in one file that is replaced whole. `docs/watch.md` has the format."""

import io
import json
import zipfile
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
from pydantic import TypeAdapter

from ...monitors.config import Config
from ...monitors.counts.table import Counts
from ...monitors.errors import ConfigError, SourcesieveError
from ...monitors.folder import Folder
from ...monitors.ledger import Ledger
from ...monitors.store.count_files import ARCHIVE_ERRORS
from ...monitors.store.same_job import counted_by, first_difference, with_kinds_of, with_reading_of
from ...monitors.store.store import DamagedError
from ..io.dead_letters import DeadLetters
from .watermark import UNSET, WatermarkEstimator

FORMAT_VERSION = 2
NAME, PREVIOUS = "checkpoint.zip", "checkpoint-previous.zip"
JOB_NAME = "watch"
"""Of the ledger and the dead letters in the store."""

_ESTIMATOR_KEYS = ("time", "voted", "records", "purged", "held", "waiting")
_LEDGER = TypeAdapter(Ledger)


@dataclass(frozen=True)
class Checkpoint:
    input: str
    """What `position` is a position in, such as `the topic clicks`."""
    config: Config
    position: dict[str, Any] = field(default_factory=dict)
    estimators: dict[int, WatermarkEstimator] = field(default_factory=dict)
    stored_until: int = UNSET
    """Every window that ends by this time has its verdicts in the store."""
    final_until: int = UNSET
    """Those that end by this time take no more records."""
    reopened: frozenset[int] = frozenset()
    """The ends of closed windows that have got records since they were judged."""
    generation: int = 0
    """Of `ClosedCounts`."""
    decided: int = 0
    """How many entries of the store's log of decisions have been noticed."""
    ledger: Ledger = field(default_factory=Ledger)
    counts: Counts | None = None
    dead_letters: DeadLetters = field(default_factory=lambda: DeadLetters(JOB_NAME))


def save(folder: Folder, checkpoint: Checkpoint) -> None:
    estimators, dead_letters = checkpoint.estimators, checkpoint.dead_letters
    state = {
        "format": FORMAT_VERSION,
        "input": checkpoint.input,
        "config": checkpoint.config.model_dump(exclude_defaults=True),
        "position": checkpoint.position,
        "clocks": {
            at: {key: vars(c)[key] for key in _ESTIMATOR_KEYS} for at, c in estimators.items()
        },
        "stored_until": checkpoint.stored_until,
        "final_until": checkpoint.final_until,
        "reopened": sorted(checkpoint.reopened),
        "generation": checkpoint.generation,
        "decided": checkpoint.decided,
        "ledger": _LEDGER.dump_python(checkpoint.ledger),
        "dead_letter_file": dead_letters.file,
    }
    held = pa.concat_tables(dead_letters.held) if dead_letters.held else None
    tables = {"counts": checkpoint.counts, "dead-letters": held} | {
        f"votes-{at}": pa.table({"source": c.sources, "vote": c.votes, "heard": c.heard})
        for at, c in estimators.items()
    }
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("state.json", json.dumps(state))
        for name, table in tables.items():
            if table is not None:
                with (
                    archive.open(f"{name}.arrows", "w", force_zip64=True) as member,
                    pa.ipc.new_stream(member, table.schema) as writer,
                ):
                    writer.write(table)
    folder.rename(NAME, PREVIOUS)
    folder.write(NAME, pa.py_buffer(packed.getbuffer()))


def load(folder: Folder, name: str = NAME) -> Checkpoint:
    where = f"{folder.location}/{name}"
    with folder.open(name) as file:
        if not file.size():
            raise DamagedError(f"{where} is empty")
        try:
            archive = zipfile.ZipFile(file)
            state = json.loads(archive.read("state.json"))
            if state["format"] not in (1, FORMAT_VERSION):
                raise SourcesieveError(
                    f"{where} has format {state['format']}, and this sourcesieve reads format "
                    f"{FORMAT_VERSION}; upgrade sourcesieve"
                )
            tables = {
                name.removesuffix(".arrows"): pa.ipc.open_stream(archive.read(name)).read_all()
                for name in archive.namelist()
                if name.endswith(".arrows")
            }
            return _assembled(state, tables)
        except ARCHIVE_ERRORS as error:
            raise DamagedError(f"{where} is damaged ({error})") from None


def resumed_config(given: Config, source: str, checkpoint: Checkpoint) -> Config:
    """`given` with the choices that were inferred, if it counts records as the checkpoint did."""
    old = checkpoint.config
    new = with_reading_of(old, with_kinds_of(old, given))
    if change := first_difference(_counted_by(old, checkpoint.input), _counted_by(new, source)):
        raise ConfigError(
            f"the checkpoint was made with {change}; undo the change, or choose another --out"
        )
    return new


def _counted_by(config: Config, source: str) -> dict[str, Any]:
    reading = {"time_format": config.time_format, "decimal": config.input.decimal}
    return {"input": source, **counted_by(config), **reading}


def _with_slices(counts: Counts) -> Counts:
    """Format 1 calls their column `pane`."""
    return counts.rename_columns(
        ["slice" if name == "pane" else name for name in counts.column_names]
    )


def _assembled(state: dict[str, Any], tables: dict[str, pa.Table]) -> Checkpoint:
    estimators = {}
    for at, scalars in state["clocks"].items():
        sources, *numbers = tables[f"votes-{at}"].columns
        votes, heard = (column.to_numpy().copy() for column in numbers)
        names = sources.combine_chunks()
        scalars.setdefault("voted", scalars["time"])
        estimators[int(at)] = WatermarkEstimator(sources=names, votes=votes, heard=heard, **scalars)
    dead_letters = DeadLetters(JOB_NAME, state.get("dead_letter_file", 0))
    if "dead-letters" in tables:
        dead_letters.add(tables["dead-letters"])
    return Checkpoint(
        input=state["input"],
        config=Config.model_validate(state["config"]),
        position=state["position"],
        estimators=estimators,
        stored_until=state["stored_until"],
        final_until=state.get("final_until", state["stored_until"]),
        reopened=frozenset(state.get("reopened", ())),
        generation=state.get("generation", 0),
        decided=state.get("decided", 0),
        ledger=_LEDGER.validate_python(state["ledger"]),
        counts=_with_slices(tables["counts"].to_batches()[0]) if "counts" in tables else None,
        dead_letters=dead_letters,
    )
