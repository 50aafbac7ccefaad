"""Requests that fail, are mistyped, or meet another in the same folder."""

import numpy as np
import pytest

import jaxbandit as jb
from jaxbandit.jobs.tasks import Task
from jaxbandit.store.admission import Claim
from tests.helpers import simulate
from tests.store.studies import ARMS, BLOCK, assert_same, contents, invoke, study


class Always(jb.SingleRunPolicy):
    def __init__(self, arm):
        self.arm = arm

    def init(self, actions, horizon):
        return np.int32(self.arm)

    def act(self, arm, key, round):
        return arm

    def update(self, arm, *_):
        return arm


@pytest.mark.parametrize("then", [{}, {"mine": Always(1)}])
def test_a_failed_policy_hides_nothing_and_can_be_withdrawn_or_corrected(then, tmp_path, played):
    finished = study(out=tmp_path)
    with pytest.raises(jb.SimulationError):
        study({"Exp3": jb.Exp3(), "mine": Always(3)}, out=tmp_path)
    with pytest.warns(UserWarning, match="A later one failed"):
        assert_same(jb.load(tmp_path), finished)
    assert invoke("gather", tmp_path).stdout == f"{finished!r}\n"
    played.clear()
    result = study({"Exp3": jb.Exp3(), **then}, out=tmp_path)
    assert sum(map(len, played)) == 4096 * len(then)
    assert_same(result, study({"Exp3": jb.Exp3(), **then}))
    assert_same(jb.load(tmp_path), result)


def test_a_policy_that_finished_in_a_failed_request_is_shown_and_kept(tmp_path):
    policies = {"Exp3": jb.Exp3(), "good": Always(1), "bad": Always(3)}
    study(runs=8, out=tmp_path)
    study(policies, 8, out=tmp_path, shard="1/3")
    with pytest.raises(jb.SimulationError):
        study(policies, 8, out=tmp_path)
    with pytest.warns(UserWarning, match="failed"):
        assert jb.load(tmp_path).summary()["runs"].tolist() == [8, 8, 0]
    with pytest.raises(jb.InputError, match="'good' is no longer in the spec"):
        study(runs=8, out=tmp_path)


def test_runs_from_before_a_data_file_was_corrected_are_not_used(tmp_path, monkeypatch):
    path = str(tmp_path / "losses.npy")

    def play(losses, **options):
        np.save(path, losses)
        adversary = jb.LossFunction(lambda round: np.load(path))
        return simulate(Always(1), ARMS, adversary, 8, 4096, out=tmp_path / "out", **options)

    def fail(*_):
        raise jb.SimulationError("a rare fault")

    assert play([0, 0.25, 1], shard="0/2").data.regret.count() > 0
    with pytest.raises(jb.InputError, match="computes something else"):
        play([0, 0.5, 1])
    with monkeypatch.context() as patch:
        patch.setattr(Task, "play", fail)
        with pytest.raises(jb.SimulationError):
            play([0, 0.25, 1])
    assert (play([0, 0.5, 1]).data.regret == 8 * 0.5).all()


@pytest.mark.parametrize("mistake", [{"seed": 1}, {"runs": 16}, {"runs": 10**6}, {"policies": jb.Exp3(0.1)}])
def test_a_request_that_stored_nothing_leaves_no_trace(mistake, tmp_path):
    study(**mistake, out=tmp_path, shard="9999/10000")
    assert_same(study(out=tmp_path), study())


@pytest.mark.parametrize("mistake", [{"runs": 409600}, {"policies": {"Exp3": jb.Exp3(), "b": jb.Exp3(0.1)}}])
def test_an_unfinished_extension_shows_every_finished_run_and_can_be_withdrawn(mistake, tmp_path, played):
    finished = study(out=tmp_path)
    played.clear()
    study(**mistake, out=tmp_path, shard="7/1000")
    assert len(played) == 1
    np.testing.assert_array_equal(jb.load(tmp_path).data.regret[0, :4096], finished.data.regret[0])
    assert_same(study(out=tmp_path), finished)
    assert_same(jb.load(tmp_path), finished)
    assert len(played) == 1


@pytest.mark.parametrize("change", [{"seed": 1}, {"policies": jb.Exp3(0.1)}, {"policies": jb.Uniform()}])
def test_work_under_way_is_not_given_up_for_another_experiment(change, tmp_path):
    study(out=tmp_path, shard="0/2")
    before = contents(tmp_path)
    with pytest.raises(jb.InputError, match="another experiment"):
        study(**change, out=tmp_path)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("first", [4096, jb.Precision(0.08)])
def test_a_looser_precision_keeps_the_finer_result(first, tmp_path, played):
    finer = study(runs=first, out=tmp_path).data.regret
    assert finer.count() > 3 * BLOCK
    for _ in range(2):
        looser = study(runs=jb.Precision(10), out=tmp_path).data.regret
        np.testing.assert_array_equal(looser[:, : finer.size], finer)
    with pytest.raises(jb.InputError, match="already holds"):
        study(runs=jb.Precision(10, max_runs=1024), out=tmp_path)


def meanwhile(monkeypatch, other):
    """Have another job come and go just after the next one has claimed its folder."""
    record = Claim.__init__

    def overtaken(*arguments):
        monkeypatch.setattr(Claim, "__init__", record)
        record(*arguments)
        other()

    monkeypatch.setattr(Claim, "__init__", overtaken)


def test_a_job_that_has_lost_its_folder_stops_and_leaves_the_result_alone(tmp_path, monkeypatch):
    meanwhile(monkeypatch, lambda: study(out=tmp_path))
    with pytest.raises(jb.InputError, match="another request has taken"):
        study(seed=1, out=tmp_path)
    assert_same(jb.load(tmp_path / "result.nc"), study())


@pytest.mark.parametrize(("running", "other"), [(8192, 4096), (4096, 8192)])
def test_of_two_jobs_at_once_the_larger_gives_the_result(running, other, tmp_path, monkeypatch):
    study(out=tmp_path)
    meanwhile(monkeypatch, lambda: study(runs=other, out=tmp_path))
    assert study(runs=running, out=tmp_path).data.regret.count() == running
    assert [jb.load(path).data.regret.count() for path in (tmp_path, tmp_path / "result.nc")] == [8192] * 2
