"""Resuming, extending, sharding and refusing, within one process."""

import errno
import os
import pickle
import shutil
import signal
import time
import warnings
from dataclasses import replace
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import xarray as xr

import jaxbandit as jb
from jaxbandit.engine import tiles
from jaxbandit.jobs import cluster, workers
from jaxbandit.jobs.tasks import Task
from jaxbandit.results.storage import Place
from jaxbandit.store import packing, writing
from jaxbandit.store.admission import Claim
from tests.helpers import simulate
from tests.store.studies import ARMS, BLOCK, COINS, assert_same, contents, invoke, mirrored_svd, study


@pytest.mark.parametrize("out", ["odd [name]::*", "memory://folder/out"])
def test_a_stored_job_equals_one_in_memory_and_is_never_played_again(out, tmp_path, monkeypatch, played):
    monkeypatch.chdir(tmp_path)
    settings, expected = dict(jax.config.values), study()
    assert_same(study(out=out), expected)
    played.clear()
    assert_same(study(out=out), expected)
    assert_same(jb.load(out), expected)
    assert (played, dict(jax.config.values)) == ([], settings)
    expected.save(f"{out}/copy.nc")
    assert_same(jb.load(f"{out}/copy.nc"), expected)


def test_more_runs_and_policies_play_only_what_is_new(tmp_path, played):
    before = study(out=tmp_path).data.regret.values
    played.clear()
    after = study(runs=5000, out=tmp_path).data.regret.values
    assert sorted(block.start for block in played) == [5 * BLOCK, 6 * BLOCK, 7 * BLOCK]
    np.testing.assert_array_equal(after[:, :4096], before)
    played.clear()
    both = study([jb.Exp3(0.1), jb.Exp3()], 5000, out=tmp_path).data  # which renames the first
    assert sum(map(len, played)) == 5000
    np.testing.assert_array_equal(both.regret[1], after[0])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"runs": 4095}, "already holds 4,096 runs"),
        ({"seed": 1}, "`seed` differs"),
        ({"policies": jb.Exp3(0.1)}, "policy 'Exp3' differs"),
        ({"policies": jb.Uniform()}, "policy 'Exp3' is no longer in the spec"),
    ],
)
@pytest.mark.parametrize("keep_tiles", [True, False])
def test_anything_else_is_refused_and_changes_nothing(change, message, keep_tiles, tmp_path):
    study(out=tmp_path)
    if not keep_tiles:
        shutil.rmtree(tmp_path / "tiles")
    before = contents(tmp_path)
    with pytest.raises(jb.InputError, match=message):
        study(**change, out=tmp_path)
    assert contents(tmp_path) == before


def test_of_two_experiments_that_start_at_once_the_later_withdraws(tmp_path, monkeypatch):
    record = Claim.__init__

    def overtaken(*arguments):
        monkeypatch.setattr(Claim, "__init__", record)
        study(out=tmp_path)
        record(*arguments)

    monkeypatch.setattr(Claim, "__init__", overtaken)
    with pytest.raises(jb.InputError, match="another experiment"):
        study(seed=1, out=tmp_path)
    assert_same(jb.load(tmp_path), study())


def test_shards_are_fair_and_a_partial_result_says_so(tmp_path, played):
    options = {"record": ["action_shares", "realised_regret"], "control_variates": True}
    part = study(out=tmp_path, shard="1/3", **options)
    assert sorted(block.start for block in played) == [BLOCK, 4 * BLOCK]
    assert_same(jb.load(tmp_path), part)
    assert "partial" in repr(part)
    whole, kept = study(**options), part.data.regret.notnull()
    xr.testing.assert_equal(part.data.regret, whole.data.regret.where(kept))
    assert part.data.mean_regret[0, -1] == pytest.approx(float(part.data.regret.mean()))
    played.clear()
    refused = invoke("gather", tmp_path)
    assert (refused.exit_code, "from shards 0,2 of 3" in refused.stderr) == (2, True)
    assert invoke("status", tmp_path).stdout.splitlines()[1].split() == ["Exp3", "1,408", "4,096", "34%"]
    assert not played
    for shard in (0, 2, 2):
        study(out=tmp_path, shard=(shard, 3), **options)
    assert invoke("gather", tmp_path).stdout == f"{whole!r}\n"
    assert_same(jb.load(tmp_path), whole)


def test_a_job_with_no_runs_yet_can_be_read(tmp_path, played):
    empty = study(out=tmp_path, shard="7/8")
    assert not played
    assert empty.data.mean_regret.isnull().all()
    assert empty.summary()["runs"].item() == 0
    assert "partial" in repr(jb.load(tmp_path))


@pytest.mark.parametrize("runs", [256, jb.Precision(0.06, max_runs=8000)])
def test_a_sharded_sweep_gives_the_same_bits_also_to_a_precision(runs, tmp_path, played):
    options = {"sweep": {"learning_rate": {"geomspace": [0.01, 0.3, 64 if runs == 256 else 4]}}, "runs": runs}
    expected, shares = study(**options), []
    total = sum(map(len, played))
    for turn in range(12):
        played.clear()
        result = study(**options, out=tmp_path, shard=(turn % 3, 3))
        shares.append(sum(map(len, played)))
        if "partial" not in result.data.attrs:
            break
    assert_same(result, expected)
    assert sum(shares) == total
    assert len(shares) > 3 if runs != 256 else max(shares) <= 1.15 * total / 3


class Doubtful(jb.Exp3):
    """Its review asks for a halved learning rate once, and then warns, or fails if it explores."""

    def init(self, actions, horizon):
        def last_word(*_):
            if self.exploration:
                raise jb.SimulationError("it did not keep up")
            warnings.warn("only just", jb.TuningWarning, stacklevel=1)

        finer = replace(jb.Exp3(self.learning_rate / 2).init(actions, horizon), review=last_word)
        return replace(super().init(actions, horizon), review=lambda *_: finer)


def test_gathering_never_skips_a_review(tmp_path):
    out = tmp_path / "out"
    for shard in (0, 1):
        study(Doubtful(0.1), out=out, shard=(shard, 2))
    assert "from shard 0 of 2; a sampler did not keep up" in invoke("gather", out).stderr
    with pytest.warns(jb.TuningWarning, match="only just"):
        study(Doubtful(0.1), out=out, shard=(0, 2))
    (out / "result.nc").unlink()
    with pytest.warns(jb.TuningWarning, match="only just"):
        result = jb.load(out)
    assert (result.data.learning_rate.item(), "partial" in result.data.attrs) == (0.05, False)
    np.testing.assert_array_equal(result.data.regret, study(jb.Exp3(0.05)).data.regret)
    for file in (out / "tiles").iterdir():
        stored = packing.unpack(file.read_bytes(), file)
        file.write_bytes(packing.pack({**stored, "verdicts": {}}))
    assert "have not been checked" in invoke("gather", out).stderr
    assert jb.load(out).data.attrs["partial"] == 1


def test_a_failed_review_fails_the_gathering_too(tmp_path):
    with pytest.raises(jb.SimulationError, match="did not keep up"):
        study(Doubtful(0.1, exploration=0.1), out=tmp_path)
    assert invoke("gather", tmp_path).exit_code == 1
    with pytest.warns(UserWarning, match="failed: .* did not keep up"):
        assert jb.load(tmp_path).data.regret.count() == 0
    assert_same(study({"Doubtful": jb.Exp3()}, out=tmp_path), study({"Doubtful": jb.Exp3()}))


@pytest.mark.parametrize("damage", [lambda b: b[:-1], lambda b: b"", lambda b: b[:-9] + b"?" + b[-8:]])
def test_a_damaged_tile_is_noticed_and_played_again(damage, tmp_path, played):
    study(out=tmp_path, shard="0/2")
    file = next((tmp_path / "tiles").iterdir())
    study(out=tmp_path, shard="1/2")
    file.write_bytes(damage(file.read_bytes()))
    played.clear()
    with pytest.warns(UserWarning, match="damaged or truncated"):
        result = study(out=tmp_path)
    assert {block.start for block in played} <= {0, 2 * BLOCK, 4 * BLOCK}
    assert played
    assert_same(result, study())


def test_files_carry_a_version_and_cannot_hold_objects(monkeypatch):
    with pytest.raises(TypeError):
        packing.pack(np.array([pickle], object))
    with monkeypatch.context() as patch:
        patch.setattr(packing, "FORMAT_VERSION", 2)
        later = packing.pack({})
    with pytest.raises(jb.InputError, match="format version 2"):
        packing.unpack(later, Place.of("file"))


def test_a_full_disk_is_named_and_keeps_what_was_stored(tmp_path, monkeypatch):
    study(out=tmp_path, shard="0/2")
    write = Path.write_bytes

    def until_full(path, content):
        if path.parent.name != "tiles":
            return write(path, content)
        write(path, content[:100])
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", until_full)
        with pytest.raises(OSError, match=r"No space left on device\. What was stored is kept"):
            study(out=tmp_path)
    assert jb.load(tmp_path).data.regret.count() == 3 * BLOCK
    assert_same(study(out=tmp_path), study())


class Keyed(jb.SingleRunAdversary):
    def start(self, state, key):
        return key, jnp.bfloat16(0.25)

    def mean(self, state, round):
        return state[1] * jax.random.uniform(state[0], (3,))


@pytest.mark.usefixtures("keyboard")
@pytest.mark.parametrize(("adversary", "platform"), [(COINS, "cpu"), (COINS, "gpu"), (Keyed(), "cpu")])
def test_ctrl_c_checkpoints_a_tile_which_goes_on_to_the_same_bits(adversary, platform, tmp_path, monkeypatch):
    threads = workers.Threads(jax.devices())
    threads.hardware = threads.hardware._replace(platform=platform, slots=1)
    monkeypatch.setattr(cluster, "Threads", lambda _: threads)
    monkeypatch.setattr(tiles, "STRETCH_WORK", 1)
    monkeypatch.setattr(writing, "CHECKPOINT_SECONDS", 0)
    problem, save, saved = (jb.Exp3(), ARMS, adversary, 1500, 16), writing.Checkpoint.save, []

    def interrupting(checkpoint, round, leaves):
        saved.append(round)
        save(checkpoint, round, leaves)
        if len(saved) == 2:
            signal.raise_signal(signal.SIGINT)
            time.sleep(3 * workers.POLL_SECONDS)  # for the main thread to hear of it

    monkeypatch.setattr(writing.Checkpoint, "save", interrupting)
    with pytest.raises(KeyboardInterrupt):
        simulate(*problem, out=tmp_path)
    (file,), stopped_at = (tmp_path / "checkpoints").iterdir(), len(saved)
    assert packing.unpack(file.read_bytes(), file)["round"] == saved[-1] > saved[1]
    assert_same(simulate(*problem, out=tmp_path), simulate(*problem))
    assert saved[stopped_at] > saved[stopped_at - 1]
    assert not file.exists()


@pytest.mark.usefixtures("keyboard")
def test_a_checkpoint_is_not_taken_up_in_other_coordinates(tmp_path, monkeypatch):
    def play(**options):
        actions, losses = (
            jb.FiniteSet([[1, 0], [0, 1], [-1, -1]]),
            jb.LossSequence([[0.25, 0.5]], repeat=True),
        )
        return simulate(jb.LinearExp3(), actions, losses, 1000, 16, **options)

    def interrupted(*arguments, play=Task.play):
        signal.raise_signal(signal.SIGINT)
        time.sleep(3 * workers.POLL_SECONDS)
        return play(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(Task, "play", interrupted)
        with pytest.raises(KeyboardInterrupt):
            play(out=tmp_path)
    assert any((tmp_path / "checkpoints").iterdir())
    monkeypatch.setattr(np.linalg, "svd", mirrored_svd)
    load = writing.Checkpoint.load
    monkeypatch.setattr(writing.Checkpoint, "load", lambda own: load(own) and pytest.fail("it was taken up"))
    assert_same(play(out=tmp_path), play())
    assert not any((tmp_path / "checkpoints").iterdir())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shard": "3/3", "out": "out"}, "from 0 to N - 1"),
        ({"shard": (-1, 3), "out": "out"}, "from 0 to N - 1"),
        ({"shard": "0/3"}, "needs `out`"),
        ({"device": "cuda:0"}, "must be 'cpu', 'gpu' or 'tpu'"),
        ({"out": "nowhere://out"}, "Protocol not known"),
        ({"out": "simplecache::memory://out"}, "a cache would hide"),
        ({"out": "file/out"}, "cannot write to the folder"),
        ({"client": "an address"}, "must be a dask.distributed.Client"),
    ],
)
def test_mistakes_are_refused_before_any_work(options, message, tmp_path, monkeypatch, played):
    monkeypatch.chdir(tmp_path)
    Path("file").touch()
    with pytest.raises(jb.InputError, match=message):
        study(**options)
    assert (played, os.listdir()) == ([], ["file"])  # noqa: PTH208
