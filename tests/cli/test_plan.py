import json

from click.testing import CliRunner

from sourcesieve.cli.main import sourcesieve

ARGUMENTS = ["plan", "--accuracy", "0.01", "--categories", "20", "--max-bad-fraction", "0.1"]


def test_plan_gives_the_same_needs_as_a_table_and_as_json():
    needs = json.loads(CliRunner().invoke(sourcesieve, [*ARGUMENTS, "--format", "json"]).stdout)
    assert (needs["records"], needs["sources"], needs["least_records"]) == (461, 146, 13)
    assert "records per source 461 13" in " ".join(
        CliRunner().invoke(sourcesieve, ARGUMENTS).stdout.split()
    )


def test_plan_says_when_no_number_of_sources_will_do():
    result = CliRunner().invoke(sourcesieve, [*ARGUMENTS, "--records", "50"])
    assert result.exit_code == 2
    assert "however many sources" in result.stderr
