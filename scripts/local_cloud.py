"""Real processes on 127.0.0.1: the command, an S3 server and a Dask cluster. The tests use them too."""

import contextlib
import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
HOST = "127.0.0.1"
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def wait_for(condition: Callable[[], Any], seconds: float = 600) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {condition}")
        time.sleep(0.02)


@contextlib.contextmanager
def python(*arguments: Any, env: dict[str, str] | None = None, **options: Any) -> Iterator[subprocess.Popen]:
    """A process that is killed at the end of the block. Its standard error is `communicate()[1]`."""
    env = {**os.environ, "PYTHONPATH": str(ROOT), "JAX_PLATFORMS": "cpu", **(env or {})}
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options}
    with subprocess.Popen([sys.executable, *map(str, arguments)], env=env, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def command(*arguments: Any, **options: Any) -> contextlib.AbstractContextManager[subprocess.Popen]:
    return python("-m", "jaxbandit", *arguments, **options)


def finished(process: subprocess.Popen, status: int = 0) -> str:
    errors = process.communicate(timeout=900)[1]
    assert process.returncode == status, f"exit status {process.returncode}: {errors}"
    return errors


@contextlib.contextmanager
def s3_server() -> Iterator[str]:
    """The URL of a bucket on moto's server, at which this process and its children are pointed."""
    from unittest import mock

    import fsspec

    with socket.create_server((HOST, 0)) as probe:
        port = probe.getsockname()[1]
    endpoint = f"http://{HOST}:{port}"
    settings = {
        **dict.fromkeys(["AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3", "FSSPEC_S3_ENDPOINT_URL"], endpoint),
        **dict.fromkeys(["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"], "dummy"),
        **dict.fromkeys(["AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"], os.devnull),
        **dict.fromkeys(["NO_PROXY", "no_proxy"], HOST),
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }

    def is_listening() -> bool:
        with socket.socket() as client:
            return client.connect_ex((HOST, port)) == 0

    with (
        mock.patch.dict(os.environ, settings),
        mock.patch.dict(fsspec.config.conf, s3={"endpoint_url": endpoint}),
        python("-m", "moto.server", "-H", HOST, "-p", port, **QUIET),
    ):
        wait_for(is_listening)
        fsspec.filesystem("s3").mkdir("bucket")
        yield "s3://bucket"


@contextlib.contextmanager
def dask_cluster(folder: Path, size: int, threads: int = 1) -> Iterator[tuple[str, list[subprocess.Popen]]]:
    """The scheduler's address and the workers, which start in a new folder with none of the user's code."""
    folder.mkdir()
    file = folder / "scheduler.json"
    local = "--host", HOST, "--no-dashboard", "--dashboard-address", f"{HOST}:0", "--scheduler-file", file
    with contextlib.ExitStack() as stack:

        def start(*arguments: Any) -> subprocess.Popen:
            return stack.enter_context(python("-m", "dask", *arguments, *local, cwd=folder, **QUIET))

        start("scheduler", "--port", 0)
        workers = [
            start("worker", "--nthreads", threads, "--no-nanny", "--local-directory", ".")
            for _ in range(size)
        ]
        wait_for(lambda: file.exists() and file.read_text().endswith("}"))
        yield json.loads(file.read_text())["address"], workers
