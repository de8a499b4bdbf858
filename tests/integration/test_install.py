"""The product works when installed the way users install it, outside the checkout."""

import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_demo_and_its_report_run_once_installed(tmp_path, origin):
    pip = [sys.executable, "-m", "pip", "--quiet"]
    requirement = f"git+{ROOT.as_uri()}"
    if origin == "wheel":
        run("git", "clone", "--quiet", ROOT, "clone", cwd=tmp_path)
        run(*pip, "wheel", "--no-deps", "./clone", cwd=tmp_path)
        [requirement] = tmp_path.glob("*.whl")

    # The dependencies are borrowed from this environment. Its editable install is not, because
    # Python does not run the .pth files of a folder that is itself added by one.
    run(sys.executable, "-m", "venv", "--without-pip", "env", cwd=tmp_path)
    python = tmp_path / "env/bin/python"
    run(*pip, "--python", python, "install", "--no-deps", requirement, cwd=tmp_path)
    [packages] = tmp_path.glob("env/lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))

    command = python.with_name("sourcesieve")
    assert "Against the truth" in run(command, "demo", "--out", "results", cwd=tmp_path)
    assert "publisher-" in run(command, "report", "results", "--out", "-", cwd=tmp_path)
    assert "watch" in run(command, "--help", cwd=tmp_path)
    installed = {
        p.relative_to(packages / "sourcesieve") for p in packages.glob("sourcesieve/**/*.py")
    }
    tracked = run(
        "git",
        "ls-tree",
        "-r",
        "--name-only",
        "HEAD",
        "cli",
        "estimators",
        "monitors",
        "pipeline",
        cwd=ROOT,
    )
    assert installed == {Path(name) for name in tracked.split() if name.endswith(".py")}
