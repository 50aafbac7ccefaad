"""Kill, shard and distribute one job, on a disk and on S3, and compare the bits.

python scripts/cloud_checks.py needs the `dev` extra, and ten minutes. Words after it choose checks by name.
"""

import contextlib
import io
import multiprocessing
import random
import signal
import sys
import tempfile
import time
from pathlib import Path

import xarray as xr
from local_cloud import command, dask_cluster, finished, s3_server, wait_for

import jaxbandit as jb
from jaxbandit.cli import app
from jaxbandit.store.folder import Folder

SPEC = """\
horizon = 120000
runs = 12000
actions = {kind = "FiniteSet", points = [[1, 0], [0, 1], [-1, 0.5], [0.3, -1]]}
adversary = {kind = "LossSequence", losses = [[0.3, -0.2], [0.1, 0.4], [0.2, 0.1]], repeat = true}
policies = [{kind = "LinearExp3"}, {kind = "LinearExp3", name = "bold", rate_scale = 3}]
sweep = {horizon = [100, 120000]}
"""
KILLS = 20


def one_process(spec: Path, out: str, **options: object) -> str:
    with command("run", spec, "--out", out, **options) as job:
        return finished(job).splitlines()[0]


def four_devices(spec: Path, out: str) -> str:
    return one_process(spec, out, env={"XLA_FLAGS": "--xla_force_host_platform_device_count=4"})


def three_shards(spec: Path, out: str, shards: tuple[int, ...] = (0, 1, 2)) -> str:
    with contextlib.ExitStack() as stack:
        jobs = [stack.enter_context(command("run", spec, "--out", out, "--shard", f"{n}/3")) for n in shards]
        lines = [line for job in jobs for line in finished(job).splitlines() if line.startswith("Played")]
    with command("gather", out) as job:
        finished(job)
    return " ".join(lines)


def one_shard_twice(spec: Path, out: str) -> str:
    return three_shards(spec, out, (0, 1, 1, 2))


def dask_with_a_worker_killed(spec: Path, out: str) -> str:
    from distributed import Client

    with (
        tempfile.TemporaryDirectory() as scratch,
        dask_cluster(Path(scratch, "dask"), 2) as (address, workers),
    ):
        with Client(address) as client:
            client.wait_for_workers(2)
        with command("run", spec, "--out", out, "--scheduler", address) as job:
            wait_for(lambda: len(Folder(out).tiles.names()) >= 3)
            workers[0].kill()
            assert Folder(out).dataset().attrs["partial"]
            return finished(job).splitlines()[0]


def sigkill(spec: Path, out: str) -> str:
    """Each kill falls at a random time after the start, or after a tile is stored."""
    moments, stored = random.Random(0), []
    # These processes start with the libraries loaded, so that kills fall in the work and not in imports.
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload(
        ["__main__", "jaxbandit.study.spec", "jaxbandit.policies.linear_exp3", "s3fs"]
    )
    for number in range(KILLS):
        before = len(Folder(out).tiles.names())
        (job := processes.Process(target=_quietly, args=(["run", str(spec), "--out", out],))).start()
        if number % 3 == 2:
            wait_for(lambda: len(Folder(out).tiles.names()) > before)  # noqa: B023
        time.sleep(moments.uniform(0, 0.3 if number % 3 == 2 else 2))
        job.kill()
        job.join()
        assert job.exitcode == -signal.SIGKILL, f"it ended first, with status {job.exitcode}: lengthen SPEC"
        stored.append(int(jb.load(out).data.regret.count()) if Folder(out).manifests else 0)
    assert stored == sorted(stored)
    one_process(spec, out)
    return f"runs stored after each kill: {stored}"


def _quietly(arguments: list[str]) -> None:
    with contextlib.redirect_stderr(io.StringIO()):
        app(arguments)


CHECKS = one_process, four_devices, three_shards, one_shard_twice, dask_with_a_worker_killed, sigkill


def main(words: list[str]) -> None:
    from jaxbandit.study.spec import read_spec

    with tempfile.TemporaryDirectory() as scratch, s3_server() as bucket:
        (spec := Path(scratch, "spec.toml")).write_text(SPEC)
        expected = read_spec(spec).run(progress=False).data
        for check in CHECKS:
            for name, root in {"disk": scratch, "S3": bucket}.items():
                if not words or any(word in f"{check.__name__} {name}" for word in words):
                    remark = check(spec, out := f"{root}/{check.__name__}")
                    xr.testing.assert_identical(jb.load(out).data, expected)
                    print(f"{check.__name__}, {name}: identical. {remark}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
