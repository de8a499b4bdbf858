"""Beam's options, with defaults that are safe on each runner."""

from collections.abc import Sequence

from apache_beam.options.pipeline_options import DirectOptions, PipelineOptions, StandardOptions

from ..monitors.errors import ConfigError

# `DirectRunner` first tries to download Prism. Its in-process engine goes by this name.
LOCAL_RUNNER = "FnApiRunner"
_LOCAL_NAMES = ("", "direct", "directrunner", "fnapirunner")


def pipeline_options(arguments: Sequence[str] = ()) -> PipelineOptions:
    options = PipelineOptions(list(arguments))
    standard = options.view_as(StandardOptions)
    if (standard.runner or "").lower() in _LOCAL_NAMES:
        standard.runner = LOCAL_RUNNER
        if options.view_as(DirectOptions).direct_running_mode == "multi_threading":
            raise ConfigError("Beam's multi_threading mode can lose records; leave it out")
    return options


def is_local(options: PipelineOptions) -> bool:
    return options.view_as(StandardOptions).runner == LOCAL_RUNNER
