"""Play given actions against an adversary, without a policy."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

import jaxbandit as jb
from jaxbandit.actions.frame import loss_frame, loss_span
from jaxbandit.backends.batches import Stages, run_once
from jaxbandit.backends.keys import round_key
from jaxbandit.engine.faults import Checks, Fault
from jaxbandit.engine.match import streams
from jaxbandit.jobs.cells import Problem


class Played(NamedTuple):
    """Rounds are on the first axis, and runs on the last."""

    loss: np.ndarray
    excess: np.ndarray
    mean: np.ndarray
    realised: np.ndarray | None
    unscored: np.ndarray | None


def prepare(adversary, actions, horizon):
    """The problem, which has the adversary's `game`, `opponent` and `comparator`."""
    problem = Problem(actions, adversary, horizon)
    assert problem.opponent
    return problem


def _play(shared, run):
    opponent, actions, rounds, (first, second, *_) = shared

    def step(state, given):
        action, round = given
        key, checks = round_key(second, run, round), Checks(Fault.none(False), round)
        after, loss, excess, means, realised = opponent.respond(state, action, key, round, checks)
        return opponent.refreshed(after), (loss, excess, means.excess(action), means.level, realised)

    start = opponent.start(round_key(first, run, 0), Checks(Fault.none(False), 0))
    state, outputs = jax.lax.scan(step, jax.tree.map(jnp.asarray, start), (actions, rounds))
    return outputs, opponent.unscored(state)


def play(problem, points, rounds=None, runs=2):
    """Play (n, d) points, or arms by number."""
    points = np.asarray(points)
    if frame := loss_frame(problem.actions):
        points = np.float32(frame.from_actions(points))
    else:
        points = np.int32(points.argmax(axis=1) if points.ndim == 2 else points)
    rounds = np.int32(np.arange(len(points)) if rounds is None else rounds)
    shared = problem.opponent, points, rounds, streams(0)
    outputs = run_once(Stages(_play), shared, np.arange(runs, dtype=np.uint32))
    (loss, excess, foretold, level, realised), unscored = jax.tree.map(np.float64, outputs)
    np.testing.assert_allclose(foretold, excess, atol=1e-4)
    return Played(loss, excess, excess + level, realised, unscored)


def some_actions(actions, count, seed=0):
    """Extreme points of the set; on `Arms`, as vectors."""
    return actions.minimise(np.random.default_rng(seed).normal(size=(count, actions.dimension)))


def check_realised(actions, points, played, means):
    """The realised vectors give the losses seen, lie in the model, and average to the (d, runs) means."""
    basis, dual = loss_span(actions)
    played = played._replace(realised=np.einsum("tsr,sd->tdr", played.realised, dual))
    means = (basis @ dual).T @ means
    np.testing.assert_allclose(np.einsum("td,tdr->tr", points, played.realised), played.loss, atol=1e-5)
    actions.check_losses(played.realised.transpose(0, 2, 1).reshape(-1, actions.dimension))
    # Projected on the means too, since that is where an error in a run's own signal would show.
    errors = played.realised - means[None]
    for error in *errors.transpose(1, 0, 2), np.einsum("tdr,dr->tr", errors, means - means.mean()):
        assert abs(error.mean()) <= 4 * error.std() / np.sqrt(error.size) + 1e-7
    if isinstance(actions, jb.Arms):
        correlations = np.corrcoef(errors.transpose(1, 0, 2).reshape(actions.k, -1))
        assert np.abs(correlations - np.eye(actions.k)).max() < 4 / np.sqrt(played.loss.size)
