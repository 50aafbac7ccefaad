"""An edit to users' code changes an experiment's description, and nothing else does."""

import importlib
import itertools
import sys

import numpy as np
import optax
import pytest

import jaxbandit as jb
from jaxbandit.jobs import workers
from jaxbandit.jobs.provenance import describe
from tests.helpers import simulate
from tests.store.studies import mirrored_svd

HELPERS = """\
def shrink(x):
    return 0.11 * x
"""
CODE = """\
import functools, os, pathlib
import jax, jax.numpy as jnp, numpy as np
import jaxbandit as jb
import own_helpers

HERE = os.path.dirname(__file__)
WEIGHTS = np.full(999, 0.12)
WORDS = {"one", "two", "three"}
RUNS = 100

class Base(jb.SingleRunPolicy):
    boost = 0.13

    def init(self, actions, horizon):
        return jnp.zeros(actions.k) + len(WORDS) + np.loadtxt(pathlib.Path(HERE, "prior.txt"))

    @staticmethod
    def weigh(loss):
        return 0.14 * loss

class Leader(Base):
    def act(self, totals, key, round):
        return jnp.argmin(totals)  # the best so far

    def update(self, totals, arm, loss, round):
        return totals.at[arm].add(self.weigh(own_helpers.shrink(loss)) + WEIGHTS[500])

class Grudge(jb.SingleRunAdversary):
    def __init__(self, level=0.15):
        self.level = level

    def mean(self, state, round):
        return jnp.array([self.level, 0.16])

def scaled(factor):
    return jax.jit(lambda estimate: factor * estimate)

def countdown(n, last=0.17):
    return countdown(n - 1) if n else last

def problem():
    return jb.Arms(2), jb.LossFunction(lambda round: jnp.array([countdown(2), 0.18]))

def seasons(depth, round):
    return jnp.array([depth, 0.19])

schedules = [lambda t: 0.21 / (t + 1), lambda t: 0.22 / (t + 1)], "the same line"
STUDY = {
    "policies": [Leader(), jb.Exp3(schedules[0][0]), jb.LinearExp3(estimator=scaled(0.23))],
    "adversaries": [Grudge(), jb.LossFunction(functools.partial(seasons, 0.24))],
    "problem": problem,
}
"""
_numbers = itertools.count()


@pytest.fixture
def imported(tmp_path, monkeypatch):
    """Imports the code afresh from a new folder, after replacing some text in it."""

    def load(old="", new="", prior="0.5"):
        (folder := tmp_path / str(next(_numbers))).mkdir()
        for name, text in {"own_helpers": HELPERS, "own_code": CODE}.items():
            (folder / f"{name}.py").write_text(text.replace(old, new))
            monkeypatch.delitem(sys.modules, name, raising=False)
        (folder / "prior.txt").write_text(prior)
        monkeypatch.syspath_prepend(folder)
        return importlib.import_module("own_code")

    return load


@pytest.mark.parametrize("number", [11, 12, 13, 14, 15, 16, 17, 18, 19, 21, 23, 24])
def test_sees_an_edit_to_anything_that_the_code_reads(number, imported):
    assert describe(imported().STUDY) != describe(imported(f"0.{number}", "0.99").STUDY)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("# the best so far", ""),
        ("RUNS = 100", "\n\nRUNS = 200"),
        ("0.22", "0.99"),
        ("the same line", "other"),
    ],
)
def test_ignores_the_folder_comments_and_what_the_code_does_not_read(old, new, imported):
    assert describe(imported().STUDY) == describe(imported(old, new).STUDY)


def test_describes_the_code_that_was_loaded_and_not_its_edited_file(imported, tmp_path):
    stale = imported()
    with open(stale.__file__, "w") as file:  # noqa: PTH123
        file.write(CODE.replace("0.16", "0.99"))
    assert describe(stale.Grudge()) != describe(imported("0.16", "0.99").Grudge())


def test_sees_code_with_no_file_and_the_values_that_a_library_encloses():
    assert (
        describe(eval("lambda t: 0.1")) == describe(eval("lambda t: 0.1")) != describe(eval("lambda t: 0.2"))
    )
    first, same, other = (describe(optax.linear_schedule(0.1, end, 9)) for end in (0.01, 0.01, 0.02))
    assert first == same != other


def test_sees_a_convex_bodys_functions():
    def disc(radius):
        return jb.ConvexBody(
            lambda a: (a**2).sum() <= radius**2, lambda y: -radius * y / np.linalg.norm(y), 2
        )

    assert describe(disc(1)) == describe(disc(1)) != describe(disc(2))


@pytest.mark.parametrize("machine", ["the same", "another"])
def test_a_folder_refuses_edited_code_and_a_changed_file_that_it_reads(
    machine, imported, tmp_path, monkeypatch
):
    def play(code, runs):
        return simulate(code.Leader(), jb.Arms(2), code.Grudge(), 10, runs, out=tmp_path / "out")

    play(imported(prior="0.5 0.25"), 8)
    if machine == "another":
        monkeypatch.setattr(workers, "host", lambda: machine)
    with pytest.raises(jb.InputError, match="policy 'Leader' differs in its settings, data or code"):
        play(imported("0.11", "0.99", prior="0.5 0.25"), 16)
    for prior in "0.5 0.251", "0.25 0.5":
        with pytest.raises(jb.InputError, match=r"policy 'Leader' .* computes something else"):
            play(imported(prior=prior), 16)
    rounded = "0.5000003 0.25" if machine == "another" else "0.5 0.25"
    assert play(imported(prior=rounded), 16).data.regret.count() == 16


@pytest.mark.parametrize("reader", ["schedule", "losses"])
def test_another_machine_notices_a_changed_file_behind_a_function(reader, tmp_path, monkeypatch):
    path = str(tmp_path / "number.npy")

    def play(number, runs):
        np.save(path, number)
        policy = jb.Exp3(lambda t: np.load(path) / (t + 1) ** 0.5) if reader == "schedule" else jb.Exp3()
        losses = jb.LossFunction(lambda t: np.array([0.5, np.load(path) if reader == "losses" else 0.1]))
        return simulate(policy, jb.Arms(2), losses, 10, runs, out=tmp_path / "out")

    play(0.2, 8)
    monkeypatch.setattr(workers, "host", lambda: "another")
    with pytest.raises(jb.InputError, match="computes something else"):
        play(0.3, 16)
    assert play(0.2, 16).data.regret.count() == 16


class Stubborn(jb.SingleRunPolicy):
    """It always plays the row that a file names."""

    def __init__(self, folder):
        self.folder = str(folder)

    def init(self, actions, horizon):
        return np.load(f"{self.folder}/row.npy")

    def act(self, row, key, round):
        return row

    def update(self, row, *_):
        return row


def test_another_machine_may_choose_other_coordinates_but_not_another_state(tmp_path, monkeypatch):
    def play(row, runs):
        np.save(tmp_path / "row.npy", np.int32(row))
        actions, losses = jb.FiniteSet([[1, 0], [0, 1], [-1, -1]]), jb.LossSequence([[0.25, 0.5]] * 8)
        return simulate(Stubborn(tmp_path), actions, losses, runs=runs, out=tmp_path / "out")

    play(0, 8)
    monkeypatch.setattr(workers, "host", lambda: "another")
    monkeypatch.setattr(np.linalg, "svd", mirrored_svd)
    with pytest.raises(jb.InputError, match="computes something else"):
        play(1, 16)
    np.testing.assert_allclose(play(0, 16).data.regret, np.full((1, 16), 8 * (0.25 + 0.75)), rtol=1e-5)
