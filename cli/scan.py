"""`sourcesieve scan`."""

import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

import click

from .main import FLAGGED
from .options import BEAM_ARGUMENTS, config_options, split_inputs

if TYPE_CHECKING:
    from ..monitors.config import Config
    from ..monitors.store import Store
    from ..pipeline.scan import Scan


@click.command(context_settings=BEAM_ARGUMENTS)
@click.argument("arguments", metavar="INPUT... [BEAM OPTIONS]", nargs=-1, type=click.UNPROCESSED)
@config_options
@click.option("--out", metavar="DIR", help="Store results and dead letters here.")
@click.option("--format", "style", type=click.Choice(["table", "csv", "json"]), default="table")
@click.option("--fail-on-flag", is_flag=True, help="Exit with 3 if any source is flagged.")
def scan(
    arguments: tuple[str, ...],
    config: "Config",
    out: str | None,
    style: str,
    fail_on_flag: bool,
) -> None:
    """Judge the sources in files.

    INPUT is a file, folder, glob or URL of CSV, JSON Lines or Parquet, or - for standard input.
    """
    from ..monitors.export import write_csv, write_json
    from .summary import print_ledger, print_results, print_settled
    from .terminal import console

    inputs, beam_arguments = split_inputs(arguments)
    with tempfile.TemporaryDirectory(prefix="sourcesieve-") as scratch:
        store, run = run_scan(inputs, config, Path(scratch), out, beam_arguments)
        notes = console(stderr=style != "table")
        print_settled(notes, store.config)
        print_ledger(notes, run.ledger)
        if style == "csv":
            write_csv(sys.stdout.buffer, store, run.windows)
        elif style == "json":
            write_json(sys.stdout.buffer, store, run.windows, run.ledger)
        else:
            print_results(notes, store, run.windows)
        summaries = (summary for window in run.windows for summary in store.summaries(window))
        if fail_on_flag and any(summary.flagged_sources for summary in summaries):
            sys.exit(FLAGGED)


def run_scan(
    inputs: list[str], config: "Config", scratch: Path, out: str | None, beam_arguments: list[str]
) -> tuple["Store", "Scan"]:
    """Scan into `out`, or else into a store inside `scratch`."""
    from ..monitors.store import Store
    from ..pipeline.readers.inputs import find_files
    from ..pipeline.settle import sample_files, settle
    from .terminal import showing_progress

    with showing_progress():
        files = find_files(inputs, scratch, skip=out)
        config = settle(config, sample_files(files, config))

        from ..pipeline.options import pipeline_options  # Beam, once the input is known to fit
        from ..pipeline.scan import scan

        options = pipeline_options(beam_arguments)
        store = Store.create(out or scratch / "results", config, durable=bool(out))
        return store, scan(files, store, options)
