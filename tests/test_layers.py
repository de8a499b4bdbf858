import ast
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
FORBIDDEN = {
    "estimators": {"monitors", "pipeline", "cli", "apache_beam", "pyarrow"},
    "monitors": {"pipeline", "cli", "apache_beam"},
    "pipeline": {"cli"},
}


def imported(path):
    """The layer or outside package behind each import of a file."""
    package = path.relative_to(ROOT).parts[:-1]
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level in (0, len(package) + 1):
            yield (node.module or node.names[0].name).split(".")[0]


@pytest.mark.parametrize("layer", FORBIDDEN)
def test_imports_run_one_way(layer):
    found = {(path.name, name) for path in (ROOT / layer).rglob("*.py") for name in imported(path)}
    assert found
    assert {pair for pair in found if pair[1] in FORBIDDEN[layer] | {"sourcesieve"}} == set()


def test_every_package_is_listed_for_the_wheel():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    folders = {
        path.parent for layer in [*FORBIDDEN, "cli"] for path in (ROOT / layer).rglob("*.py")
    }
    assert set(listed) == {".".join(["sourcesieve", *f.relative_to(ROOT).parts]) for f in folders}


@pytest.mark.parametrize(
    ("arguments", "slow"),
    [
        ("--help", {"numpy", "pyarrow", "pydantic", "apache_beam"}),
        ("demo sensors", {"cvxpy", "scipy.stats", "scipy.optimize", "scipy.interpolate"}),
    ],
)
def test_a_command_does_not_import_what_it_does_not_use(arguments, slow):
    program = "from sourcesieve.cli.main import main; main()"
    command = [sys.executable, "-X", "importtime", "-c", program, *arguments.split()]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    modules = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "click" in modules
    assert not modules & slow
