"""Users' code is played as it was when it was prepared, or refused with the reason."""

import functools
import itertools
import pickle
import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import InitVar, dataclass

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from scipy import stats

import jaxbandit as jb
from jaxbandit.backends.stack import Stack
from jaxbandit.engine.tiles import play_tile
from jaxbandit.study.experiment import Experiment
from jaxbandit.tracing.functions import Traced
from tests.helpers import cube, simulate

ARMS, SECOND_LOSES = jb.Arms(2), jb.LossSequence([[0.0, 1.0]], repeat=True)


def means(policy, adversary=SECOND_LOSES, **options):
    return simulate(policy, ARMS, adversary, runs=4, **options).summary()["mean"].tolist()


class Stateless(jb.SingleRunPolicy):
    def init(self, actions, horizon):
        return ()

    def update(self, state, arm, loss, round):
        return state


class Tuned(Stateless):
    """It plays the losing arm for a tenth of the horizon."""

    def __init__(self):
        self.rounds, self.table, self.horizons = None, np.zeros(1), []

    def init(self, actions, horizon):
        self.rounds = self.rounds or horizon // 20
        self.horizons.append(horizon)
        self.table += self.horizons[0] // 20
        return ()

    def act(self, state, key, round):
        return jnp.int32(round < self.length())

    @functools.partial(jax.jit, static_argnums=0)
    def length(self):
        return self.rounds + jnp.sum(self.table)


def in_a_thread(work):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(work).result()


@pytest.mark.parametrize(
    "call",
    [lambda work: work(), in_a_thread, lambda work: jax.enable_x64(True)(work)(),
     lambda work: jax.default_matmul_precision("bfloat16")(work)()],
)  # fmt: skip
def test_each_point_of_a_sweep_plays_its_own_tuning_and_leaves_the_object_alone(call):
    policy = Tuned()
    assert call(lambda: means(policy, sweep={"horizon": [100, 1000]})) == [10, 100]
    assert (policy.rounds, policy.table[0], policy.horizons) == (None, 0, [])


def test_an_adversary_that_tunes_itself_is_swept():
    class Hard(jb.SingleRunAdversary):
        def init(self, actions, horizon):
            self.gap = horizon**-0.5
            return ()

        def mean(self, state, round):
            return jnp.array([self.gap, 0])

    class First(Stateless):
        def act(self, state, key, round):
            return 0

    assert means(First(), Hard(), sweep={"horizon": [100, 2500]}) == pytest.approx([10, 50], rel=1e-5)


def test_a_traced_function_outlives_its_arrays_and_can_be_sent_to_a_worker():
    table = np.arange(3, dtype=np.float32)

    def function(x, key):
        y = jax.lax.scan(lambda carry, _: (carry + table, None), x, None, length=2)[0]
        y = jax.lax.cond(x[0] > 0, lambda: y.at[1].add(table[1]), lambda: jnp.sort(y))
        noise = jax.random.gamma(key, 2.0) + jax.random.categorical(key, x).astype(float)
        return jax.nn.relu(jax.jit(lambda z: z * table)(y)) + jnp.linalg.solve(jnp.eye(3), x) + noise

    arguments = np.float32([1, 2, 4]), jax.random.key(1)
    expected, traced = np.array(function(*arguments)), Traced.of_users("f", function, *arguments)
    table[:] = 7
    for each in traced, pickle.loads(pickle.dumps(traced)):
        np.testing.assert_allclose(each(*arguments), expected, rtol=1e-6)


calls, shared_generator = 0, np.random.default_rng(0)


def count_calls(self):
    global calls
    calls += 1
    return calls > 10**6


def through_a_helper():
    return shared_generator.integers(2)


@pytest.mark.parametrize(
    ("arm", "message"),
    [
        (lambda self: np.random.randint(2), "draws from `np.random.randint`, in line"),  # noqa: NPY002
        (lambda self: random.choice([0, 1]), "draws from `random.choice`"),
        (lambda self: np.random.default_rng().integers(1), "draws from `np.random.default_rng`"),
        (lambda self: self.generator.integers(1), "draws from `self.generator.integers`"),
        (lambda self: through_a_helper(), "draws from `shared_generator.integers`"),
        (lambda self: stats.bernoulli.rvs(1e-9), "draws from `np.random`"),
        (lambda self: setattr(self, "t", 1) or 0, "changes `self.t`"),
        (lambda self: self.seen.append(0) or 0, "changes `self.seen`"),
        (lambda self: self.counts.fill(1) or 0, "changes `self.counts`"),
        (lambda self: next(self.turns), "computes something else each time"),
        (count_calls, "changes `calls`"),
    ],
)
def test_code_that_is_not_pure_is_refused_with_the_reason(arm, message):
    class Impure(Stateless):
        choose = arm

        def __init__(self):
            self.generator, self.turns = np.random.default_rng(0), itertools.cycle([0, 1])
            self.seen, self.counts = [], np.zeros(2)

        def act(self, state, key, round):
            return jnp.int32(self.choose())

    with pytest.raises(jb.InputError, match=f"`act` {message}"):
        means(Impure(), horizon=10)


def test_every_kind_of_users_code_is_checked():
    def noise(size=None):
        return random.random() * jnp.ones(size or ())

    class Noisy(jb.SingleRunAdversary):
        def mean(self, state, round):
            return noise(2)

    for problem in (
        (jb.Exp3(), ARMS, Noisy()),
        (jb.Exp3(), ARMS, jb.LossFunction(lambda round: noise(2))),
        (jb.Exp3(lambda count: noise()), ARMS, SECOND_LOSES),
        (jb.LinearExp3(estimator=lambda estimate: estimate * noise()), ARMS, SECOND_LOSES),
    ):
        with pytest.raises(jb.InputError, match=r"draws from `random\.random`"):
            simulate(*problem, 100)


def test_generators_in_init_and_caches_are_welcome():
    cache = {}

    class Cached(Stateless):
        def __init__(self):
            self.generator = np.random.default_rng(0)

        def init(self, actions, horizon):
            self.length = self.generator.integers(5, 50)
            return ()

        @functools.cached_property
        def twice(self):
            return 2 * self.length

        def act(self, state, key, round):
            return jnp.int32(round < self.twice + cache.setdefault("one", 1))

    assert (
        means(Cached(), sweep={"horizon": [100, 200]})
        == [2 * np.random.default_rng(0).integers(5, 50) + 1] * 2
    )


class Losing(Stateless):
    def act(self, state, key, round):
        return jnp.int32(round < self.length)


class Constants(Losing):
    def __init__(self):
        self.half = 1
        self.length = 2 * self.half


class Renamed(Losing):
    def __init__(self, n=1):
        self.half, self.length = n, 2 * n


class Defaulted(Losing):
    def __init__(self, half=1, length=None):
        self.half, self.length = half, length or 2 * half


@dataclass
class Fields(Losing):
    half: int = 1
    extra = 0

    @property
    def length(self):
        return 2 * self.half + self.extra


@dataclass
class Doubled(Fields):
    def __post_init__(self):
        self.half *= 2


@dataclass
class Hidden(Fields):
    more: InitVar[int] = 0

    def __post_init__(self, more):
        self.extra = more


def test_a_sweep_builds_the_object_that_the_user_would_have():
    extended = Fields()
    extended.extra = 1
    for policy, expected in (Constants(), [4, 6]), (extended, [5, 7]), (Defaulted(length=9), [9, 9]):
        assert means(policy, horizon=20, sweep={"half": [2, 3]}) == expected


@pytest.mark.parametrize("policy", [Renamed(), Defaulted(), Doubled(), Hidden(1, 5)])
def test_a_sweep_that_cannot_know_that_object_is_refused(policy):
    with pytest.raises(jb.InputError, match="cannot be rebuilt"):
        means(policy, horizon=20, sweep={"half": [2, 3]})


@dataclass
class Breaks(jb.SingleRunPolicy):
    good: object = 0
    bad: object = 0
    state: float = 0.0

    def init(self, actions, horizon):
        return 0.0

    def act(self, state, key, round):
        return jnp.where(round == 70, jnp.asarray(self.bad), jnp.asarray(self.good))

    def update(self, state, action, loss, round):
        return jnp.where(round == 80, self.state, 0.0) + 0 * loss


@dataclass
class Cheats(jb.SingleRunAdversary):
    expected: float = 0.5
    drawn: float = 0.5

    def mean(self, state, round):
        return jnp.array([jnp.where(round == 5, self.expected, 0.5), 0.25])

    def draw(self, state, mean, key, round):
        return mean.at[0].set(jnp.where(round == 9, self.drawn, mean[0]))


@pytest.mark.filterwarnings("ignore::jaxbandit.TuningWarning")
@pytest.mark.parametrize(
    ("problem", "message"),
    [
        ((Breaks(bad=2), ARMS, SECOND_LOSES), "round 70 .* policy's `act` returned 2, but .* 0 to 1"),
        ((Breaks(state=np.nan), ARMS, Cheats()), r"round 80 .* policy's `update` left a NaN.* loss of 0\.5"),
        ((Breaks([0, 1], [5, 0]), cube(2), Cheats()), r"round 70 .* `act` returned \[5, 0\], which is not"),
        ((Breaks([0, 1], [1, 1]), jb.Simplex(2), SECOND_LOSES), r"`act` returned \[1, 1\]"),
        ((Breaks(), ARMS, Cheats(np.nan)), r"round 5 .* adversary's `mean` gave \[nan, 0.25\]"),
        ((jb.Exp3(), ARMS, Cheats(drawn=-1)), r"round 9 .* adversary's `draw` gave \[-1, 0.25\]"),
        ((jb.ContinuousWeights(), cube(2), Cheats(1)), r"round 5 .* `mean` gave \[1, 0.25\].* 1.25 in size"),
    ],
)
def test_a_fault_names_its_owner_its_round_and_its_value(problem, message):
    with pytest.raises(jb.SimulationError, match=f"in run 0, .*{message}"):
        simulate(*problem, 100, 3)


def test_an_accelerators_rounds_past_the_horizon_never_reach_users_code():
    class Entropy(Breaks):
        def update(self, state, action, loss, round):
            return state + loss * jnp.log(loss)

    losses = jb.LossSequence([[0.5, 0.25]], repeat=True)
    for policy in Entropy(), jb.LinearExp3(estimator=lambda estimate, loss: estimate * loss / loss):
        experiment = Experiment(policy, ARMS, losses, 100, 16)
        (match,) = experiment.group(experiment.grid.distinct_cells, "gpu").matches.values()
        (outcome,), _ = play_tile(Stack.of(match), np.arange(16, dtype=np.uint32), "gpu", jax.devices()[0])
        assert not outcome.has_failed.any()


@dataclass
class Corrupted(jb.SingleRunAdversary):
    first: int
    last: int

    def start(self, state, key):
        return 0.5 + jnp.where(jax.random.bernoulli(key), 0.3, -0.3) * jnp.array([1, -1])

    def mean(self, means, round):
        return means

    def draw(self, means, mean, key, round):
        return jax.random.bernoulli(
            key, jnp.where((round >= self.first) & (round < self.last), 1 - mean, mean)
        )


def test_no_bound_is_shown_against_draws_that_do_not_have_their_stated_mean():
    assert simulate(jb.Exp3(), ARMS, Corrupted(0, 0), 4000, 2).summary()["bound"].notna().all()
    with pytest.warns(jb.TuningWarning, match="do not average to its `mean`"):
        result = simulate(jb.Exp3(), ARMS, Corrupted(1000, 1060), 4000, 2)
    assert result.data.bound.isnull().all()


def test_no_bound_is_shown_for_a_rate_that_rises_however_slowly():
    horizon = 2 * 10**6
    rising, falling = (optax.linear_schedule(1e-5, end, horizon) for end in (1.001e-5, 5e-6))
    assert jb.Exp3(rising).init(ARMS, horizon).bound is None
    assert jb.Exp3(falling).init(ARMS, horizon).bound(np.array([horizon])) > np.log(2) / 5e-6


def test_a_round_with_the_engines_keys_can_be_sent_to_a_worker():
    experiment = Experiment(jb.Exp3(), ARMS, Corrupted(0, 0), 100, 16)
    (match,) = experiment.group(experiment.grid.distinct_cells[:1], "cpu").matches.values()
    received, key = pickle.loads(pickle.dumps(match)), match.key(0, 0, 0)
    assert received.footprint == match.footprint
    for half in "learner", "opponent":
        here, there = (getattr(each, half) for each in (match, received))
        np.testing.assert_equal(*(jax.device_get(x.methods["start"](x.initial, key)) for x in (here, there)))
