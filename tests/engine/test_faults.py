"""The guards stop a simulation and name the line, wherever a user's code is played."""

import re
from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
import pytest

import jaxbandit as jb
from tests.engine.test_bind import Wrapper
from tests.helpers import simulate

pytestmark = pytest.mark.filterwarnings("ignore::jaxbandit.TuningWarning")

ARMS, SECOND_LOSES = jb.Arms(2), jb.LossSequence([[0.0, 1.0]], repeat=True)


def overflows(round):
    return jnp.float32((round + 1) ** 4 > 0) / 4


def overruns(round):
    return jnp.full(100, 0.25)[round]


def ranks_a_nan(round):
    return jnp.argmin(jnp.array([1.0, (round - 70) / (round - 70)])) / 4


MISTAKES = [
    (overflows, 215, "an integer overflowed"),
    (overruns, 100, "an index is out of range"),
    (ranks_a_nan, 70, "a NaN was ranked"),
]


def line_of(function):
    return rf"test_faults\.py, line {function.__code__.co_firstlineno + 1}, `return .*`"


@dataclass
class Uses(jb.SingleRunPolicy):
    function: object

    def init(self, actions, horizon):
        return ()

    def act(self, state, key, round):
        return jnp.int32(self.function(round) >= 0)

    def update(self, state, arm, loss, round):
        return state


@dataclass
class Gives(jb.SingleRunAdversary):
    function: object

    def mean(self, state, round):
        return jnp.array([0, self.function(round)])


PLACES = {
    "policy": lambda f: (Uses(f), ARMS, SECOND_LOSES),
    "wrapped": lambda f: (Wrapper(Uses(f), "in the state"), ARMS, SECOND_LOSES),
    "adversary": lambda f: (jb.Exp3(), ARMS, Gives(f)),
    "losses": lambda f: (jb.Exp3(), ARMS, jb.LossFunction(lambda round: jnp.array([0, f(round)]))),
    "schedule": lambda f: (jb.Exp3(lambda round: 0.1 + f(round)), ARMS, SECOND_LOSES),
    "estimator": lambda f: (
        jb.LinearExp3(estimator=lambda estimate, round: estimate + f(round)),
        ARMS,
        SECOND_LOSES,
    ),
}


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize(("function", "round", "words"), MISTAKES)
def test_a_mistake_is_named_with_its_line_and_round(function, round, words, place):
    error = jb.InputError if place in ("losses", "schedule") else jb.SimulationError
    with pytest.raises(error, match=f"round {round} .*{line_of(function)}: {words}"):
        simulate(*PLACES[place](function), 300, 4)


@pytest.mark.parametrize("place", ["policy", "losses", "estimator"])
def test_a_mistake_that_lies_past_the_horizon_is_none(place):
    assert np.isfinite(simulate(*PLACES[place](overruns), 100, 4).data.regret).all()


def test_a_count_that_has_stopped_growing_is_named():
    class LeastPulled(jb.SingleRunPolicy):
        def init(self, actions, horizon):
            return jnp.full(2, 2.0**24 - 10)

        def act(self, pulls, key, round):
            return jnp.argmin(pulls)

        def update(self, pulls, arm, loss, round):
            return pulls + (jnp.arange(2) == arm)

    with pytest.raises(
        jb.SimulationError, match=f"round 20 .*{line_of(LeastPulled.update)}: a float32 count"
    ):
        simulate(LeastPulled(), ARMS, SECOND_LOSES, 2**24 + 100, 1)


def test_guards_can_be_turned_off_also_inside_a_wrapper():
    class Reckless(Uses):
        guards = False

    for policy in Reckless(overruns), Wrapper(Reckless(overruns), "on self"):
        assert (simulate(policy, ARMS, SECOND_LOSES, 300, 4).data.regret == 300).all()


def test_the_same_mistake_on_another_line_is_named_there():
    def again(round):
        return jnp.full(100, 0.25)[round]

    for function in overruns, again:
        with pytest.raises(jb.SimulationError) as caught:
            simulate(Uses(function), ARMS, SECOND_LOSES, 300, 4)
        assert re.search(line_of(function), str(caught.value))


def in_disc(point):
    return point @ point <= jnp.ones(2)[jnp.int32(2 * (point @ point > 1.5))]


def test_a_mistake_in_a_membership_test_is_named():
    disc = jb.ConvexBody(in_disc, lambda loss: -loss / np.linalg.norm(loss), 2, within=jb.Ball([0, 0]))
    with pytest.raises(jb.SimulationError, match=f"{line_of(in_disc)}: an index is out of range"):
        simulate(jb.ContinuousWeights(), disc, jb.LossSequence([[0.3, -0.3]], repeat=True), 300, 4)
