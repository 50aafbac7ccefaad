"""What can be shown of GPUs and TPUs without one."""

import jax
import numpy as np
import pytest
from reference_values import REFERENCES

import jaxbandit as jb
from jaxbandit.backends.batches import Stages, batch_for
from jaxbandit.backends.stack import Stack, varying_leaves
from jaxbandit.engine import loop
from jaxbandit.engine.tiles import play_tile
from jaxbandit.study.contract import check_accelerator_program
from jaxbandit.study.experiment import Experiment
from tests.helpers import cube, errors_apart
from tests.study.test_contract import ADVERSARIES, POLICIES, name_of

# A tile marked "gpu" gets the accelerators' program, and still runs on the CPU.
PLATFORMS = ["cpu", "gpu"]
RANDOM = np.random.default_rng(0)
LOSSES = jb.LossSequence(RANDOM.uniform(-0.05, 0.1, (1500, 3)))
PROBLEMS = {
    "few arms": (jb.Exp3(), jb.Arms(3), jb.Bernoulli(losses=[0.2, 0.5, 0.6])),
    "many arms": (jb.Exp3(exploration=0.1), jb.Arms(100), jb.Bernoulli(losses=RANDOM.uniform(size=100))),
    "few points": (jb.LinearExp3(), jb.FiniteSet(RANDOM.uniform(-1, 1, (20, 3))), LOSSES),
    "finite set": (jb.LinearExp3(), jb.FiniteSet(RANDOM.uniform(-1, 1, (70, 3))), LOSSES),
    "cube": (jb.ContinuousWeights(), cube(3), LOSSES),
    "shifted ball": (jb.ContinuousWeights(), jb.Ball([1, 0, 0]), LOSSES),
    "reflected": (jb.ContinuousWeights(), jb.Simplex(3), LOSSES),
    "adjusted": (jb.ContinuousWeights(), jb.LpBall(3, 3), LOSSES),
}


def match_for(problem, platform, horizon, runs=16, **options):
    experiment = Experiment(*problem, horizon=horizon, runs=runs, **options)
    cell = experiment.grid.distinct_cells[0]
    return experiment.group([cell], platform).matches[cell]


def play(problem, platform, horizon, runs=16, **options):
    """The `Outcome`, with the runs last. Its last record is the final regret."""
    match = match_for(problem, platform, horizon, runs, **options)
    (outcome,), _ = play_tile(Stack.of(match), np.arange(runs, dtype=np.uint32), platform)
    outcome = jax.tree.map(lambda leaf: np.asarray(leaf)[..., :runs], outcome)
    return outcome._replace(records=outcome.records[: match.last_mark + 1])


@pytest.mark.parametrize("name", PROBLEMS)
def test_lowers_for_cuda_and_tpu_at_full_precision_with_fixed_loops_and_no_library_solver(name):
    assert check_accelerator_program(Experiment(*PROBLEMS[name], horizon=1500, runs=16)) is None


@pytest.mark.parametrize("name", ["few arms", "few points", "cube"])
def test_accelerator_program_plays_the_same_runs_as_the_cpu_program(name):
    cpu, gpu = (play(PROBLEMS[name], platform, 1500).records for platform in PLATFORMS)
    # Rounding differs, so a rare run takes another arm and goes its own way.
    assert np.isclose(cpu, gpu, rtol=1e-3, atol=1e-3).all(axis=0).sum() >= 12


def test_accelerator_program_agrees_statistically_where_its_tree_of_sums_differs():
    cpu, gpu = (play(PROBLEMS["finite set"], platform, 1500, 512).records[-1] for platform in PLATFORMS)
    assert abs(errors_apart(cpu, gpu)) < 4


def test_accelerator_diagnostics_stop_at_the_horizon():
    problem = (
        jb.LinearExp3(0.3, exploration=0),
        jb.CubeVertices(2),
        jb.LossSequence([[0.5, 0.5]], repeat=True),
    )
    assert not play(problem, "gpu", 3).diagnostics["singular_share"].any()
    assert play(problem, "gpu", 256).diagnostics["singular_share"].any()


# Sixteen rounds, none unrolled: XLA's CPU compiler is slow on the accelerators' form.
BRIEFLY = Stages(loop.start, loop.play_fixed, loop.finish, (16, 1, 0))
NUMBERS = np.arange(16, dtype=np.uint32)


def steady(actions):
    return jb.LossSequence([np.linspace(0.05, 0.15, actions.dimension)], repeat=True)


@pytest.mark.filterwarnings("ignore::jaxbandit.TuningWarning")
@pytest.mark.parametrize(
    ("policy", "actions", "adversary"),
    [
        *((policy, actions, steady(actions)) for policy, actions in POLICIES),
        *((jb.Uniform(), actions, adversary) for adversary, actions in ADVERSARIES),
        *(PROBLEMS[name] for name in ("reflected",)),
    ],
    ids=name_of,
)
def test_every_policy_and_adversary_plays_as_on_the_native_back_end(policy, actions, adversary):
    stack, records = Stack.of(match_for((policy, actions, adversary), "gpu", 300)), {}
    for platform in PLATFORMS:
        batch = batch_for(BRIEFLY, stack, platform, most_lanes=16)
        state = batch.step(stack, batch.start(stack, NUMBERS, None), 0, 16)
        records[batch.name] = batch.saved(state)[0][:16]
    assert records["native"].any()
    assert np.isclose(records["xla"], records["native"], rtol=1e-3, atol=1e-4).all(axis=0).sum() >= 14


def test_a_sweep_resumes_from_a_checkpoint_that_plain_vmap_saved():
    matches = [match_for((jb.Exp3(rate), *PROBLEMS["few arms"][1:]), "gpu", 32) for rate in (0.1, 0.4)]
    stack = Stack(matches, varying_leaves(matches))
    fused, plain = (batch_for(BRIEFLY, stack, "gpu", backend) for backend in ("auto", "vmap"))
    halfway = plain.step(stack, plain.start(stack, NUMBERS, None), 0, 16)
    resumed = fused.restored(fused.start(stack, NUMBERS, None), saved := plain.saved(halfway))
    for again, original in zip(fused.saved(resumed), saved, strict=True):
        np.testing.assert_array_equal(again, original, strict=True)
    got, expected = (
        np.stack([outcome.records for outcome in batch.finish(stack, batch.step(stack, state, 16, 32))])
        for batch, state in ((fused, resumed), (plain, halfway))
    )
    assert not np.allclose(*expected)
    np.testing.assert_allclose(got, expected, atol=1e-4)


@pytest.mark.parametrize("name", ["SCRiBLe, disc", "ball FTRL, ellipsoid"])
def test_a_reference_value(name):
    (reference,) = (each for each in REFERENCES if each.name == name)
    problem = reference.policy, reference.actions, reference.adversary
    regrets = play(problem, "gpu", reference.horizon, 256).records[-1]
    assert abs(regrets.mean() - reference.mean) < 4 * np.hypot(regrets.std() / 16, reference.error)
