"""Which back end plays, and what may change a run on it."""

import gc
import weakref
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxbandit as jb
from jaxbandit.backends import batches, native
from jaxbandit.jobs import tiling
from tests.engine.test_bind import ARMS, POINTS, TRIANGLE, Hesitant, name_of
from tests.engine.test_protocol import SECOND_LOSES, Stateless
from tests.helpers import cube, simulate
from tests.store.studies import invoke

pytestmark = pytest.mark.filterwarnings("ignore::jaxbandit.TuningWarning")

COINS, NOISY = jb.Bernoulli(losses=[0.2, 0.5, 0.6]), jb.NoisyLinear([0.1, -0.2])
PROBLEMS = [
    (jb.Exp3(0.05), ARMS, COINS),
    (Hesitant(), ARMS, jb.Adaptive()),
    (jb.LinearExp3(0.01), POINTS, NOISY),
    (jb.ContinuousWeights(0.01), cube(2), NOISY),
    (jb.ContinuousWeights(0.01, check_sampler=False), TRIANGLE, NOISY),
]


@pytest.mark.parametrize(("policy", "actions", "adversary"), PROBLEMS[:4], ids=name_of)
def test_vmap_gives_the_same_runs_up_to_rounding(policy, actions, adversary):
    fast, plain = (
        simulate(policy, actions, adversary, 150, 64, backend=each).data for each in ("auto", "vmap")
    )
    assert (fast.backend.item(), plain.backend.item()) == ("native", "vmap")
    # Rounding may tip a draw, and then that run goes its own way.
    assert np.isclose(fast.regret, plain.regret, rtol=1e-3, atol=1e-3).mean() > 0.95


@pytest.mark.parametrize(("policy", "actions", "adversary"), PROBLEMS, ids=name_of)
def test_a_runs_bits_depend_on_its_number_alone(policy, actions, adversary, monkeypatch):
    def regrets(runs, **options):
        return simulate(policy, actions, adversary, 150, runs, **options).data.regret

    expected = regrets(100).values[0]
    np.testing.assert_array_equal(regrets(9)[0], expected[:9])
    extras = ["realised_regret", *["action_shares"] * (actions in (ARMS, POINTS))]
    np.testing.assert_array_equal(regrets(100, record=extras, control_variates=True)[0], expected)
    if rate := getattr(policy, "learning_rate", None):
        swept = regrets(100, sweep={"learning_rate": [0.9 * rate, rate]})
        np.testing.assert_array_equal(swept.sel(learning_rate=rate)[0], expected)
    monkeypatch.setattr(tiling, "MAX_CPU_WIDTH", 32)
    np.testing.assert_array_equal(regrets(100)[0], expected)
    # A trace sums the same float32 terms in float64.
    traced = jb.trace(policy, actions, adversary, 150, run=7).regret[-1]
    assert traced.item() == pytest.approx(expected[7], abs=2e-5)


def test_a_primitive_without_a_native_form_falls_back_and_the_check_says_why():
    class Spectral(Stateless):
        def act(self, state, key, round):
            return jnp.int32(jnp.fft.fft(jax.random.uniform(key, (4,)))[0].real > 2)

    data = simulate(Spectral(), jb.Arms(2), SECOND_LOSES, 100, 256).data
    assert data.backend.item() == "vmap"
    assert abs(data.regret.mean() - 50) < 4 * 5 / 16
    with pytest.warns(jb.TuningWarning, match=r"plain vmap.*(fft|complex).*test_backends\.py"):
        jb.check_policy(Spectral(), jb.Arms(2), accelerators=False)


@pytest.mark.parametrize(("line", "options"), [('backend = "vmap"', []), ("", ["--backend", "vmap"])])
def test_a_spec_and_the_command_can_ask_for_vmap(line, options, tmp_path):
    (spec := tmp_path / "spec.toml").write_text(
        f'{line}\nhorizon = 150\nruns = 64\nactions = {{kind = "Arms", k = 3}}\n'
        'adversary = {kind = "Bernoulli", losses = [0.2, 0.5, 0.6]}\npolicies = [{kind = "Exp3"}]'
    )
    assert invoke("run", spec, "--out", tmp_path / "out", *options).exit_code == 0
    assert jb.load(tmp_path / "out").data.backend.item() == "vmap"
    assert invoke("run", spec, "--out", tmp_path / "other", "--backend", "fast").exit_code == 2


@dataclass
class Brief(Stateless):
    rounds: int

    def act(self, state, key, round):
        return jnp.int32(round < self.rounds)


def test_compiled_programs_are_freed(monkeypatch):
    made, build = [], native.Program.__init__

    def noted(program, *arguments):
        made.append(weakref.ref(program))
        build(program, *arguments)

    monkeypatch.setattr(native.Program, "__init__", noted)
    assert simulate(Brief(7), jb.Arms(2), SECOND_LOSES, 10, 4).data.regret.max() == 7
    assert made
    assert all(program() for program in made)
    for other in range(batches.KEPT):
        batches._slot(other)
    gc.collect()
    assert not any(program() for program in made)


def test_wide_tiles_get_more_lanes_and_the_same_bits():
    study = jb.Exp3(), jb.Arms(3), jb.Bernoulli(losses=[0.2, 0.5, 0.6]), 300
    wide, *others = (jb.simulate(*study, runs).data.regret.to_numpy() for runs in (16_384, 512, 100, 7))
    for narrow in others:
        np.testing.assert_array_equal(narrow, wide[:, : narrow.shape[1]])
