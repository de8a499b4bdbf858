import signal

import pytest
from click.testing import CliRunner

from sourcesieve.cli.main import sourcesieve as command


@pytest.fixture(autouse=True)
def ctrl_c_interrupts():
    """A run that a shell started in the background would ignore it."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Run `sourcesieve` in this process, in an empty folder. A traceback fails the test."""
    monkeypatch.chdir(tmp_path)

    def run(arguments, stdin=None):
        words = arguments.split() if isinstance(arguments, str) else list(map(str, arguments))
        return CliRunner().invoke(command, words, input=stdin, catch_exceptions=False)

    return run
