"""`sourcesieve scan`."""

import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..monitors.errors import ConfigError
from .main import FLAGGED
from .options import BEAM_ARGUMENTS, config_options, split_inputs
from .report import write_report

if TYPE_CHECKING:
    from ..monitors.config import Config
    from ..monitors.store import Store
    from ..pipeline.scan import Scan


@click.command(context_settings=BEAM_ARGUMENTS)
@click.argument("arguments", metavar="INPUT... [BEAM OPTIONS]", nargs=-1, type=click.UNPROCESSED)
@config_options
@click.option("--out", metavar="DIR", help="Store results and dead letters here.")
@click.option("--format", "style", type=click.Choice(["table", "csv", "json"]), default="table")
@click.option("--report", metavar="FILE", help="Also write the HTML report.")
@click.option("--metrics-file", metavar="FILE", help="Write Prometheus text for the newest window.")
@click.option(
    "--pushgateway", metavar="URL", envvar="SOURCESIEVE_PUSHGATEWAY", help="Push those metrics."
)
@click.option("--push-as", metavar="NAME", help="Their instance label.  [default: --out]")
@click.option("--fail-on-flag", is_flag=True, help="Exit with 3 if any source is flagged.")
def scan(
    arguments: tuple[str, ...],
    config: "Config",
    out: str | None,
    style: str,
    report: str | None,
    metrics_file: str | None,
    pushgateway: str | None,
    push_as: str | None,
    fail_on_flag: bool,
) -> None:
    """Judge the sources in files.

    INPUT is a file, folder, glob or URL of CSV, JSON Lines or Parquet, or - for standard input.
    """
    inputs, beam_arguments = split_inputs(arguments)
    for path in filter(None, (report, metrics_file)):
        if any(Path(path).resolve() == Path(given).resolve() for given in inputs if given != "-"):
            raise ConfigError(f"{path} is an input, and would be overwritten")
    with tempfile.TemporaryDirectory(prefix="sourcesieve-") as scratch:
        store, run = run_scan(inputs, config, Path(scratch), out, beam_arguments)
        print_scan(store, run, style)
        if report:
            write_report(report, store, run.windows)
        if metrics_file or pushgateway:
            _export(store, metrics_file, pushgateway, push_as or out or ",".join(config.fields))
        summaries = (summary for window in run.windows for summary in store.summaries(window))
        if fail_on_flag and any(summary.flagged_sources for summary in summaries):
            sys.exit(FLAGGED)


def print_scan(store: "Store", run: "Scan", style: str = "table") -> None:
    from ..monitors.export import write_csv, write_json
    from .summary import print_ledger, print_results, print_settled
    from .terminal import console

    notes = console(stderr=style != "table")
    print_settled(notes, store.config)
    print_ledger(notes, run.ledger)
    if run.spared:
        notes.print(
            f"Windows left as stored, since they hold far more records: {len(run.spared):,}, "
            f"the first {run.spared[0]}",
            style="yellow",
        )
    if style == "csv":
        write_csv(sys.stdout.buffer, store, run.windows)
    elif style == "json":
        write_json(sys.stdout.buffer, store, run.windows, run.ledger)
    elif run.windows:
        print_results(notes, store, run.windows)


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


def _export(store: "Store", path: str | None, pushgateway: str | None, name: str) -> None:
    from ..monitors.metrics.scheduled import Pushgateway, snapshot, write_metrics

    metrics = snapshot(store)
    if path:
        write_metrics(metrics, path)
    if pushgateway and not Pushgateway(pushgateway, name).push(metrics):
        click.echo("Not pushed: the Pushgateway already holds a newer window.", err=True)
