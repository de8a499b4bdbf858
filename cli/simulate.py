"""`sourcesieve simulate`."""

import sys
from datetime import UTC, datetime

import click

_START = datetime(2026, 1, 1, tzinfo=UTC).timestamp()  # fixed, so that a seed gives one file
_RECORDS_AT_A_TIME = 500_000

scenario_argument = click.argument(
    "scenario", type=click.Choice(["clicks", "crowd", "reviews", "sensors"]), default="clicks"
)
seed_option = click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True)


@click.command()
@scenario_argument
@click.option("--out", metavar="FILE", help="A .csv, .jsonl or .parquet file.  [default: print]")
@click.option("--records", type=click.IntRange(min=1), default=200_000, show_default=True)
@click.option("--sources", type=click.IntRange(1, 10**8), help="[default: suits the records]")
@click.option("--truth", metavar="FILE", help="Also write each source's role here.")
@click.option("--honest", is_flag=True, help="Let nobody attack.")
@seed_option
def simulate(
    scenario: str,
    out: str | None,
    records: int,
    sources: int | None,
    truth: str | None,
    honest: bool,
    seed: int,
) -> None:
    """Write a day of records in which the attackers are known."""
    from ..pipeline.simulate import SCENARIOS, Simulation
    from ..pipeline.writing import write_file, write_stream

    sources = sources or 1 + (records - 1) // SCENARIOS[scenario].records_per_source
    simulation = Simulation(scenario, sources, seed)
    if truth:
        write_file([simulation.truth()], truth)
    pace = 86_400 / records
    sizes = {
        at: min(_RECORDS_AT_A_TIME, records - at) for at in range(0, records, _RECORDS_AT_A_TIME)
    }
    tables = (
        simulation.records(size, _START + at * pace, size * pace, attack=not honest)
        for at, size in sizes.items()
    )
    if out:
        write_file(tables, out)
    else:
        write_stream(tables, sys.stdout.buffer, "jsonl")
