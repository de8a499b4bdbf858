"""Beam's options, with defaults that are safe on each runner."""

from collections.abc import Sequence

from apache_beam.options.pipeline_options import (
    DirectOptions,
    PipelineOptions,
    StandardOptions,
    TypeOptions,
)

from ..monitors.errors import ConfigError, suggest

# `DirectRunner` first tries to download Prism. Its in-process engine goes by this name.
LOCAL_RUNNER, FLINK, DATAFLOW = "FnApiRunner", "FlinkRunner", "DataflowRunner"
_RUNNERS = {"direct": LOCAL_RUNNER, "fnapi": LOCAL_RUNNER, "flink": FLINK, "dataflow": DATAFLOW}


def pipeline_options(arguments: Sequence[str] = ()) -> PipelineOptions:
    """`cluster.launch` adds what a job needs on another runner than the local one."""
    options = PipelineOptions(list(arguments))
    standard = options.view_as(StandardOptions)
    name = (standard.runner or "direct").lower().removesuffix("runner")
    if name not in _RUNNERS:
        hint = suggest(standard.runner, ["DirectRunner", FLINK, DATAFLOW])
        raise ConfigError(f"--runner {standard.runner} is not supported; {hint}")
    standard.runner = _RUNNERS[name]
    if is_local(options):  # checking our own pipeline's types takes 0.1 s of every run
        options.view_as(TypeOptions).pipeline_type_check = False
    if arguments:
        _refuse_unknown(arguments, options)
    if options.view_as(DirectOptions).direct_running_mode == "multi_threading":
        raise ConfigError("Beam's multi_threading mode can lose records; leave it out")
    return options


def runner_of(options: PipelineOptions) -> str:
    return options.view_as(StandardOptions).runner


def is_local(options: PipelineOptions) -> bool:
    return runner_of(options) == LOCAL_RUNNER


def _refuse_unknown(arguments: Sequence[str], options: PipelineOptions) -> None:
    """Beam only warns of a mistyped option, and would then run another job than was meant."""
    known = options.get_all_options()
    for name in options.get_all_options(retain_unknown_options=True).keys() - known.keys():
        flag = next(
            word.partition("=")[0]
            for word in arguments
            if word.partition("=")[0].lstrip("-").replace("-", "_") == name
        )
        # Flink's own options are known only to its Java side. Unlike ours, they have underscores.
        if not (runner_of(options) == FLINK and "_" in flag):
            hint = suggest(flag, [f"--{option}" for option in known])
            hint = hint if hint.startswith("did you") else "see --help"
            raise ConfigError(f"{flag} is no option of sourcesieve or Beam; {hint}")
