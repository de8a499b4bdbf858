"""The same jobs on Flink and Dataflow."""


class Submitted(Exception):
    """No failure: the job was handed to a cluster, or only built, so no results are here yet."""
