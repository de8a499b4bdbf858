"""Starting from a savepoint. Beam ignores `--savepoint_path` when it submits a job as one jar."""

from typing import Any

from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.portability.flink_runner import FlinkRunner


class RestoringFlinkRunner(FlinkRunner):
    """Adds the savepoint to the request with which Beam runs the uploaded jar."""

    def __init__(self, savepoint: str) -> None:
        super().__init__()
        self.savepoint = savepoint

    def default_job_server(self, options: PipelineOptions) -> Any:
        server = super().default_job_server(options)
        create = server.create_beam_job
        server.create_beam_job = lambda *given, **named: self._restoring(create(*given, **named))
        return server

    def _restoring(self, job: Any) -> Any:
        post = job.post

        def post_with_savepoint(path: str, **request: Any) -> Any:
            if path.endswith("/run"):
                request["json"]["savepointPath"] = self.savepoint
            return post(path, **request)

        job.post = post_with_savepoint
        return job
