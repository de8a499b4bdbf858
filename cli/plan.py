"""`sourcesieve plan`."""

import json
from dataclasses import asdict

import click

from ..monitors.errors import ConfigError


@click.command()
@click.option("--accuracy", type=float, required=True, help="Total-variation error, such as 0.01.")
@click.option("--categories", type=int, required=True, help="Distinct values in the column.")
@click.option("--max-bad-fraction", default=0.49, show_default=True, help="Of the sources.")
@click.option("--records", type=int, help="Records per source, if that is already fixed.")
@click.option("--format", "style", type=click.Choice(["table", "json"]), default="table")
def plan(
    accuracy: float, categories: int, max_bad_fraction: float, records: int | None, style: str
) -> None:
    """Say how many sources and records an accuracy needs."""
    from ..estimators import plan_collection
    from .terminal import console, table

    try:
        needs = plan_collection(
            accuracy, categories, max_bad_fraction=max_bad_fraction, records=records
        )
    except ValueError as error:
        raise ConfigError(str(error)) from None
    if style == "json":
        click.echo(json.dumps(asdict(needs)))
        return
    rows = table("", ">plan for", ">no method manages with under")
    rows.add_row("records per source", f"{needs.records:,}", f"{needs.least_records:,}")
    rows.add_row("sources of that size", f"{needs.sources:,}", f"{needs.least_sources:,}")
    out = console()
    out.print(rows)
    out.print(
        f"\nExpect an error of {needs.expected_error:.2g} under the worst attack, if honest "
        f"sources are alike and at most {max_bad_fraction:.0%} are bad."
    )
