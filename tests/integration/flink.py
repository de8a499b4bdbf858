"""Beam's Flink job server, put together from the jars that install.sh fetched."""

import zipfile

from tests.integration.servers import JARS, QUICK_START

_MAIN = "org.apache.beam.runners.flink.FlinkJobServerDriver"


def job_server_jar(folder):
    """A jar that stands for Beam's own, with the same main class and the rest on its class path."""
    jars = sorted((JARS / "flink").glob("*.jar"))
    assert jars, "run tests/integration/install.sh first"
    class_path = "\n ".join(f" {jar.as_uri()}" for jar in jars)
    path = folder / "job-server.jar"
    with zipfile.ZipFile(path, "w") as jar:
        jar.writestr("META-INF/MANIFEST.MF", f"Main-Class: {_MAIN}\nClass-Path:{class_path}\n")
    return path


def embedded_flink(folder, java=("-Xmx1g", *QUICK_START)):
    """Options that run a job on a Flink of its own, which logs to `folder / "flink.log"`."""
    properties = [*java, f"-Dorg.slf4j.simpleLogger.logFile={folder / 'flink.log'}"]
    return [
        "--runner=FlinkRunner",
        "--parallelism=2",
        f"--flink_job_server_jar={job_server_jar(folder)}",
        *(f"--job_server_jvm_properties={option}" for option in properties),
    ]
