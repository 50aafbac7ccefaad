import dataclasses
import functools
import inspect
import pickle
from typing import Literal

import jax.numpy as jnp
import numpy as np
import pytest

import jaxbandit as jb
from jaxbandit.errors import InputError
from jaxbandit.inputs.fields import Count, Matrix, Positive, Probability, Vector, component


@component
class Base:
    points: Matrix
    _: dataclasses.KW_ONLY
    learning_rate: Positive | None = None

    def __post_init__(self):
        if len(self.points) > 3:
            raise InputError("at most three points")

    @functools.cached_property
    def center(self):
        return self.points.mean(axis=0)


@component
class Derived(Base):
    particles: Count = 8
    exploration: Probability = 0.0
    design: Literal["optimal", "uniform"] | Vector = "optimal"


@component
class Holder:
    body: Base


POINTS = [[0, 2], [2, 4]]


def test_components_behave_as_frozen_dataclasses():
    made = Derived(POINTS, 4, learning_rate=1)
    assert made.center is made.center
    assert Holder(made).body is made
    moved = dataclasses.replace(made, points=[[5, 5]])
    assert (moved.center.tolist(), moved.particles, moved.learning_rate) == ([5, 5], 4, 1)
    assert list(inspect.signature(Base).parameters) == ["points", "learning_rate"]
    with pytest.raises(dataclasses.FrozenInstanceError):
        made.particles = 2


def test_components_pickle():
    copy = pickle.loads(pickle.dumps(Derived(POINTS, 4)))
    assert (copy.points.tolist(), copy.particles) == (POINTS, 4)


@pytest.mark.parametrize("count", [100, 1e2, np.int32(100), jnp.asarray(100)])
def test_whole_numbers_of_any_type_are_counts(count):
    particles = Derived(POINTS, count).particles
    assert (type(particles), particles) == (int, 100)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"learning_rat": 1}, "unknown parameter 'learning_rat'; did you mean 'learning_rate'"),
        ({"eta": 1}, "choose from: points, "),
        ({"learning_rate": -1}, r"^Derived: learning_rate must be greater than 0 \(given -1\)$"),
        ({"learning_rate": np.inf}, "learning_rate must be a finite number"),
        ({"exploration": np.nan}, "exploration must be a finite number"),
        ({"particles": True}, "particles: expected a number, not True"),
        ({"particles": np.True_}, "particles: expected a number, not True"),
        ({"particles": 2.5}, "particles must be a valid integer"),
        ({"design": "optimum"}, "design must be 'optimal' or 'uniform'"),
        ({"design": [1, np.nan]}, "^Derived: design: entry 2 is NaN"),
    ],
)
def test_bad_keywords_get_one_line(arguments, message):
    with pytest.raises(InputError, match=message) as caught:
        Derived(POINTS, **arguments)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "points is required"),
        (([[np.nan]],), "^Base: points: row 1, column 1 is NaN"),
        ((POINTS, 0.1), "too many positional arguments; name them: learning_rate="),
        ((np.eye(4),), "^at most three points$"),
    ],
)
def test_bad_positional_arguments_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        Base(*arguments)


def test_a_refusal_can_be_sent_back_from_a_dask_worker():
    from distributed.core import error_message

    with pytest.raises(jb.InputError) as refusal:
        jb.Subsets(3, 2)
    assert type(pickle.loads(error_message(refusal.value)["exception"].data)) is jb.InputError
