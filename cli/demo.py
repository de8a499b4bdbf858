"""`sourcesieve demo`."""

import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

import click

from .scan import run_scan
from .simulate import scenario_argument, seed_option

if TYPE_CHECKING:
    import pyarrow as pa
    from rich.console import Console

_SOURCES = 1_000


@click.command()
@scenario_argument
@click.option("--out", metavar="DIR", help="Keep the results here, for report and explain.")
@seed_option
def demo(scenario: str, out: str | None, seed: int) -> None:
    """Simulate an attack, scan it, and compare the flags with the truth."""
    from ..monitors.config import Config
    from ..monitors.windows import ALL_TIME
    from ..pipeline.simulate import Simulation
    from ..pipeline.writing import write_file
    from .summary import print_ledger, print_results, print_settled
    from .terminal import console

    shown = console()
    simulation = Simulation(scenario, _SOURCES, seed)
    story = simulation.scenario
    config = Config.model_validate(
        {"source": story.source, "values": story.values, "context": story.context}
    )
    values = " ".join(f"--value {name}" for name in story.values)
    values += f" --context {story.context}" if story.context else ""
    shown.print(f"Simulated {scenario} from {_SOURCES:,} {story.source}s, some of them bad.")
    shown.print(
        f"$ sourcesieve scan {scenario}.csv --source {story.source} {values}\n", style="dim"
    )
    with tempfile.TemporaryDirectory(prefix="sourcesieve-") as scratch:
        path = f"{scratch}/{scenario}.csv"
        write_file([simulation.records(_SOURCES * story.records_per_source, 0, 86_400)], path)
        store, run = run_scan([path], config, Path(scratch), out, [])
        print_settled(shown, store.config)
        print_ledger(shown, run.ledger)
        print_results(shown, store, run.windows)
        verdicts = store.verdicts(ALL_TIME, "", ["source", "records", "status"])
    _print_against_truth(shown, verdicts.join(simulation.truth(), "source"))


def _print_against_truth(shown: "Console", judged: "pa.Table") -> None:
    import numpy as np
    from rich.padding import Padding

    from ..pipeline.simulate import HONEST, LONER, RING
    from .terminal import table

    role, status, records = (judged[name].to_numpy() for name in ("role", "status", "records"))
    rows = table("truth", ">sources", ">flagged", ">not flagged", "")
    for name in (RING, LONER, HONEST):
        flagged, passed = ((role == name) & ((status == "flagged") == is_) for is_ in (True, False))
        note = ""
        if name != HONEST and passed.any():
            note = f"those missed sent a median of {np.median(records[passed]):.0f} records"
        rows.add_row(name, *(f"{n.sum():,}" for n in (role == name, flagged, passed)), note)
    shown.print("\nAgainst the truth, which the scan did not see:", style="bold")
    shown.print(Padding.indent(rows, 2))
