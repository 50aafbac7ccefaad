"""Real processes on 127.0.0.1. scripts/cloud_checks.py has the long versions."""

import contextlib
import multiprocessing
import signal
import sys
import time

import pytest
import xarray as xr
from local_cloud import command, dask_cluster, finished, python, s3_server, wait_for

import jaxbandit as jb
from jaxbandit.store.folder import Folder
from jaxbandit.store.packing import unpack
from jaxbandit.study.spec import read_spec

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="POSIX signals")

SPEC = """\
horizon = 20000
runs = 4096
actions = {kind = "Arms", k = 3}
adversary = {kind = "Bernoulli", losses = [0.2, 0.5, 0.6]}
policies = [{kind = "Exp3"}]
"""
ANNOUNCING = """\
import os, signal, sys
from jaxbandit.cli import app
from jaxbandit.jobs.tasks import Task
signal.signal(signal.SIGINT, signal.default_int_handler)
play = Task.play
Task.play = lambda *arguments: os.write(2, b"A tile begins\\n") and play(*arguments)
app(sys.argv[1:])
"""
OWN_CODE = """\
import dataclasses
import jax
import jax.numpy as jnp
import jaxbandit as jb

@jax.tree_util.register_dataclass
@dataclasses.dataclass
class Totals:
    losses: jax.Array

class Leader(jb.SingleRunPolicy):
    def init(self, actions, horizon):
        return Totals(jnp.zeros(actions.k))

    def act(self, state, key, round):
        return jnp.argmin(state.losses + jax.random.uniform(key, state.losses.shape))

    def update(self, state, arm, loss, round):
        return Totals(state.losses.at[arm].add(loss))

def seasons(round):
    return jnp.array([0.4, 0.5 + 0.3 * jnp.sin(round % 7)])
"""


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    spec = tmp_path_factory.mktemp("study") / "spec.toml"
    spec.write_text(SPEC)
    return spec, read_spec(spec).run(progress=False).data


def test_shards_at_once_on_s3_survive_kills(study):
    spec, expected = study
    with s3_server() as bucket, contextlib.ExitStack() as stack:
        folder = Folder(out := f"{bucket}/study")

        def shard(number, **options):
            return stack.enter_context(
                command("run", spec, "--out", out, "--shard", f"{number}/3", **options)
            )

        jobs = [shard(number) for number in range(2)]
        wait_for(folder.manifest_names)
        jobs[0].kill()
        read_spec(spec).run(False, out=out, shard="2/3")
        assert finished(jobs[1]).startswith("Devices: 1 x cpu")
        finished(shard(0))
        with python("-X", "importtime", "-m", "jaxbandit", "gather", out) as job:
            assert "jaxlib" not in finished(job)
        xr.testing.assert_identical(jb.load(out).data, expected)


@pytest.mark.usefixtures("keyboard")
def test_a_job_is_stopped_and_resumed_across_shards_devices_and_a_cluster(tmp_path, monkeypatch):
    from distributed import Client

    monkeypatch.setenv("XLA_FLAGS", "--xla_force_host_platform_device_count=2")
    (spec := tmp_path / "spec.toml").write_text(SPEC.replace("20000", "200000"))
    folder = Folder(out := tmp_path / "out")

    def rounds():
        files = (folder.checkpoints / name for name in folder.begun())
        return {file.path: unpack(content, file)["round"] for file in files if (content := file.read())}

    def stop_a_shard(number, sent):
        with python("-c", ANNOUNCING, "run", spec, "--out", out, "--shard", f"{number}/2") as job:
            for _ in range(2):  # a tile on each device
                next(line for line in job.stderr if "A tile begins" in line)
            job.send_signal(sent)
            finished(job, 128 + sent)

    def checkpoint_often(often):
        """And slowly, so that the job is still under way when the signal comes."""
        from jaxbandit.store.writing import Checkpoint

        Checkpoint.is_due = lambda _: often and not time.sleep(0.5)

    stop_a_shard(0, signal.SIGTERM)
    stop_a_shard(1, signal.SIGINT)
    before = rounds()
    assert (len(before) >= 4, folder.tiles.names()) == (True, [])
    with dask_cluster(tmp_path / "dask", 1, threads=2) as (address, _), Client(address) as client:
        client.wait_for_workers(1)
        client.run(checkpoint_often, True)
        with command("run", spec, "--out", out, "--shard", "1/2", "--scheduler", address) as job:
            wait_for(lambda: any(round > before.get(name, round) for name, round in rounds().items()))
            job.terminate()
            finished(job, 128 + signal.SIGTERM)
        client.run(checkpoint_often, False)
        read_spec(spec).run(False, out=out, shard="1/2", client=client)
    with command("run", spec, "--out", out) as job:
        assert finished(job).startswith("Devices: 2 x cpu")
    assert not rounds()
    xr.testing.assert_identical(jb.load(out).data, read_spec(spec).run(False).data)


def test_ctrl_c_ends_the_command_even_where_python_would_drop_it(study, tmp_path):
    code = """
import gc, signal, sys
from jaxbandit.cli import app
signal.signal(signal.SIGINT, signal.default_int_handler)
def interrupt(*_):
    if "numpy" in sys.modules:
        gc.callbacks.remove(interrupt)
        signal.raise_signal(signal.SIGINT)
gc.callbacks.append(interrupt)
app(sys.argv[1:])
"""
    with python("-c", code, "run", study[0], "--out", tmp_path / "out") as job:
        finished(job, -signal.SIGINT)
    assert not (tmp_path / "out").exists()


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.usefixtures("study")
def test_a_fork_of_a_process_that_has_simulated_is_refused():
    problem = jb.Exp3(), jb.Arms(2), jb.Bernoulli(losses=[0.2, 0.5]), 10
    with multiprocessing.get_context("fork").Pool(1) as pool, pytest.raises(jb.InputError, match="spawn"):
        pool.apply_async(jb.simulate, problem).get(30)


def test_every_virtual_device_is_used_and_a_missing_gpu_is_refused(study, tmp_path):
    spec, expected = study
    code = """
import pathlib, sys, pytest, jaxbandit as jb
from jaxbandit.jobs import tasks
from jaxbandit.study import spec
used, play, experiment = set(), tasks.Task.play, spec.read_spec(pathlib.Path(sys.argv[1]))
tasks.Task.play = lambda task, device, report: used.add(device) or play(task, device, report)
experiment.run(out=sys.argv[2])
assert len(used) == 4
pytest.raises(jb.InputError, experiment.run, device="gpu").match("JAX finds no GPU")
"""
    with python(
        "-c", code, spec, tmp_path, env={"XLA_FLAGS": "--xla_force_host_platform_device_count=4"}
    ) as job:
        finished(job)
    xr.testing.assert_identical(jb.load(tmp_path).data, expected)


def test_a_cluster_loses_a_worker_and_plays_code_that_it_does_not_have(study, tmp_path):
    from distributed import Client

    spec, expected = study
    with dask_cluster(tmp_path / "dask", 2) as (address, workers), Client(address) as client:
        client.wait_for_workers(2)
        with command("run", spec, "--out", tmp_path / "out", "--scheduler", address) as job:
            wait_for(lambda: all(client.processing().values()))
            workers[0].kill()
            assert finished(job).startswith("Devices: 2 x cpu on 2 Dask workers")
        xr.testing.assert_identical(jb.load(tmp_path / "out").data, expected)

        (tmp_path / "not_on_workers.py").write_text(OWN_CODE)
        (spec := tmp_path / "spec.toml").write_text(
            'horizon = 50\nruns = 32\nactions = {kind = "Arms", k = 2}\n'
            'adversary = {kind = "LossFunction", losses = "not_on_workers:seasons"}\n'
            'policies = [{kind = "not_on_workers:Leader"}]'
        )
        experiment = read_spec(spec)
        experiment.run(False, out=tmp_path / "own", client=client)
        xr.testing.assert_identical(jb.load(tmp_path / "own").data, experiment.run(False).data)
