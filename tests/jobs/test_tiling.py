import numpy as np
import pytest
from typer.testing import CliRunner

import jaxbandit as jb
from jaxbandit.cli import app
from jaxbandit.jobs.job import Job
from jaxbandit.jobs.tasks import footprint_of
from jaxbandit.jobs.tiling import run_bytes
from jaxbandit.jobs.workers import Hardware
from jaxbandit.store.manifest import Shard
from jaxbandit.study.experiment import Experiment

LAPTOP = Hardware("cpu", ("cpu",), 2, 2**33, "")


def cards(count, gigabytes):
    return Hardware("gpu", ("card",) * count, count, int(gigabytes * 1e9), "")


def study(horizon, runs, arms=10, points=None):
    sweep = points and {"rate_scale": np.linspace(1, 2, points)}
    coins = jb.Bernoulli(losses=np.linspace(0.4, 0.6, arms))
    return Experiment(jb.Exp3(), jb.Arms(arms), coins, horizon, runs, sweep=sweep)


def tasks(job):
    return [task for _, task in job.tasks(job.ledger.wanted(Shard(0, job.shards)))]


@pytest.mark.parametrize(
    ("sizes", "shards"),
    [
        ((1000, 4096), 3),
        ((1000, 256, 10, 64), 3),
        ((10**8, 1024), 16),
        ((10**8, 1024, 2), 16),
        ((10**4, 10**6), 50),
    ],
)
def test_shares_are_fair_cover_every_run_once_and_ignore_the_hardware(sizes, shards):
    experiment = study(*sizes)
    here, there = (
        [ledger.wanted(Shard(number, shards)) for number in range(shards)]
        for ledger in (Job(experiment, hardware, shards, None).ledger for hardware in (LAPTOP, cards(8, 80)))
    )
    assert here == there
    owned = [[(cell, block) for cell, blocks in share.items() for block in blocks] for share in here]
    runs = [sum(len(block) for _, block in share) for share in owned]
    assert sum(runs) == experiment.runs * len(experiment.grid.points)
    assert len(set().union(*owned)) == sum(map(len, owned))
    assert max(runs) <= 1.15 * np.mean(runs)


def test_an_accelerators_tiles_follow_its_memory_and_reach_every_card():
    experiment = study(1000, 200_000, arms=1000)
    each = run_bytes(footprint_of(experiment.grid.distinct_cells[0], experiment.recording), "gpu")
    small, large = (tasks(Job(experiment, cards(1, size), 1, None))[0].tiling.width for size in (2, 16))
    assert 0.4e9 < small * each <= 1e9 < large * each <= 8e9
    assert len(tasks(Job(study(1000, 50_000), cards(8, 80), 1, None))) >= 7
    # A shard's tiles are not padded to the size of the whole job's.
    (task,) = tasks(Job(study(1000, 200_000), cards(1, 80), 10, None))
    assert task.tiling.width < 1.1 * 20_000


def test_a_folder_keeps_its_tiles_for_one_kind_of_card():
    first = Job(study(1000, 50_000), cards(8, 80), 1, [])
    later = Job(study(1000, 50_000), cards(1, 80), 1, [first.ledger.manifest])
    assert tasks(later)[0].tiling == tasks(first)[0].tiling


def test_work_past_the_devices_memory_is_refused_with_its_size():
    with pytest.raises(jb.InputError, match=r"needs about \d\.\d MB .* has 1\.0 MB"):
        Job(study(1000, 4096, arms=5000), cards(1, 0.001), 1, None)


def test_a_dry_run_reports_and_writes_nothing(tmp_path):
    (spec := tmp_path / "spec.toml").write_text(
        'horizon = 100000000\nruns = 1024\nactions = {kind = "Arms", k = 3}\npolicies = [{kind = "Exp3"}]\n'
        'adversary = {kind = "Bernoulli", losses = [0.2, 0.5, 0.6]}'
    )
    outcome = CliRunner().invoke(app, ["run", str(spec), "--out", str(tmp_path / "out"), "--dry-run"])
    _, row, output, duration = outcome.stdout.splitlines()
    assert row.split()[:4] == ["Exp3", "100,000,000", "16", "64"]
    assert output.startswith("Output: about 0.2 MB")  # 64 paths and three curves, on 320 rounds
    assert duration.startswith("Time: about ")
    assert list(tmp_path.iterdir()) == [spec]
