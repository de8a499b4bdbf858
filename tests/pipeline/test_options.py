import pytest

from sourcesieve.monitors.errors import ConfigError
from sourcesieve.pipeline.options import is_local, pipeline_options


@pytest.mark.parametrize("arguments", ["", "--runner DirectRunner", "--runner=direct"])
def test_the_direct_runner_is_beams_engine_that_downloads_nothing(arguments):
    options = pipeline_options(arguments.split())
    assert is_local(options)
    assert options.get_all_options()["runner"] == "FnApiRunner"


def test_beams_options_pass_through_also_those_that_only_flink_knows():
    options = pipeline_options(["--runner=flink", "--parallelism", "8", "--max_bundle_size=5"])
    given = options.get_all_options(retain_unknown_options=True)
    assert not is_local(options)
    assert (given["parallelism"], given["max_bundle_size"]) == (8, "5")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--sorce who", "--sorce is no option"),
        ("--runner FlinkRunner --time-formt=%Y", "--time-formt is no option"),
        ("--runner FlinkRunner --paralelism 2", 'did you mean "--parallelism"'),
        ("--runner DataflowRunner --max_num_worker=2", 'did you mean "--max_num_workers"'),
        ("-x", "-x is no option"),
        ("--runner FlinkRuner", 'did you mean "FlinkRunner"'),
        ("--direct_running_mode multi_threading", "can lose records"),
    ],
)
def test_a_wrong_option_is_refused(arguments, message):
    with pytest.raises(ConfigError, match=message):
        pipeline_options(arguments.split())
