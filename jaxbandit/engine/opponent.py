"""An adversary bound to an action set and a horizon, and how a round of it is scored."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.actions import ActionSet, Arms
from jaxbandit.actions.base import once_per_set
from jaxbandit.actions.frame import loss_frame, loss_span
from jaxbandit.engine.faults import SHOWN, Checks, vector_template
from jaxbandit.engine.methods import KEY, ROUND, Methods, Tracer, is_users, traced_once
from jaxbandit.engine.scorers import Score, Scorer, scorer_for
from jaxbandit.inputs.fields import Floats
from jaxbandit.kit.arrays import pick, product
from jaxbandit.kit.losses import Means, Noise
from jaxbandit.protocols import Game, SingleRunAdversary
from jaxbandit.pytrees import pytree, single, static
from jaxbandit.tracing.functions import as_state, as_vector
from jaxbandit.tracing.purity import borrowed

# A loss may leave its range by this much: it is a float32 sum of products.
ROUNDING = 1e-4


class State(NamedTuple):
    own: list[Any]
    score: Score | None


class Response(NamedTuple):
    state: State  # after the round
    loss: Array  # what the policy sees
    # How far its mean exceeds the comparator's. Summing this, not the loss, keeps the digits of regret.
    excess: Array
    # These cost nothing unless they are recorded. Off arms, the vector is in `loss_span`'s coordinates.
    means: Means
    realised: Array | None


@pytree
class Vectors:
    """For an adversary that gives plain loss vectors, whose best action each run has to find."""

    scorer: Scorer
    # It sees the point x of the `loss_frame` as `offset + matrix @ x`. These are None on arms.
    offset: Array | None = None
    matrix: Array | None = None
    to_span: Array | None = None  # takes its loss vectors to the coordinates of `loss_span`


@pytree
class Opponent:
    initial: list[Any]
    vectors: Vectors | None  # None if its means are `Means`
    methods: Methods = static()
    is_oblivious: bool = static()

    @property
    def is_noisy(self) -> bool:
        """Whether the loss seen can differ from its mean."""
        return self.methods["draw"].output is not None

    @property
    def footprint(self) -> int:
        points = getattr(self.vectors.scorer, "points", None) if self.vectors else None
        scored = 3 * self.methods["mean"].output.size if self.vectors else 0
        return self.methods.footprint + scored + (0 if points is None else len(points))

    def start(self, key: Array, checks: Checks) -> State:
        own = self.methods.own(checks.call("adversary", self.methods["start"], self.initial, key))
        return State(own, self.vectors.scorer.start() if self.vectors else None)

    def refreshed(self, state: State) -> State:
        return state._replace(score=state.score and state.score._replace(totals=state.score.totals.settle()))

    def unscored(self, state: State) -> Array | None:
        return self.vectors.scorer.unscored(state.score) if self.vectors and state.score else None

    def respond(self, state: State, action: Array, key: Array, round: Array, checks: Checks) -> Response:
        """The action is an arm's number, or a point of the `loss_frame`."""
        whole, keys = self.methods.whole(self.initial, state.own), jax.random.split(key)
        vectors, score = self.vectors, None
        mean = checks.call("adversary", self.methods["mean"], whole, round)
        drawn = checks.call("adversary", self.methods["draw"], whole, mean, keys[0], round)
        seen = action
        if vectors is None:
            means, excess = mean, mean.excess(action)
            expected = excess + mean.level
        else:
            assert state.score
            score, level = vectors.scorer.add(state.score, mean)
            means = Means(mean - level, jnp.float32(0), level)
            if vectors.matrix is not None and vectors.offset is not None:
                seen = product(vectors.matrix, action) + vectors.offset
                means = Means(product(mean, vectors.matrix), product(mean, vectors.offset) - level, level)
            expected = _loss_of(seen, mean)
            excess = expected - level
            if self.methods.is_users:
                self._check("mean", mean, seen, checks)
                self._check("draw", drawn, seen, checks)
        if drawn is None:
            loss, realised = expected, None
        elif isinstance(drawn, Noise):
            loss = drawn.loss(action, expected)
            realised = drawn.vector(action, loss)
        else:
            assert vectors
            loss, realised = (
                _loss_of(seen, drawn),
                drawn if vectors.to_span is None else product(vectors.to_span, drawn),
            )
        own = self.methods.own(checks.call("adversary", self.methods["update"], whole, seen, keys[1], round))
        checks.no_nan(own, self.methods.is_users, "the adversary's `update` left a NaN in its state")
        return Response(State(own, score), loss, excess, means, realised)

    def _check(self, name: str, vector: Any, action: Array, checks: Checks) -> None:
        if self.vectors and vector is not None and not isinstance(vector, Noise):
            reach = jnp.maximum(self.vectors.scorer.reach(vector), jnp.abs(_loss_of(action, vector)))
            rule = (
                "under which an action's loss is {0:.6g} in size; the most is 1"
                if action.ndim
                else "but each arm's loss must lie in [0, 1]"
            )
            message = f"the adversary's `{name}` gave {vector_template(len(vector), 1)}, {rule}"
            checks.require(reach <= 1 + ROUNDING, message, reach, vector[:SHOWN])


def face(adversary: SingleRunAdversary, actions: ActionSet, horizon: int) -> tuple[Opponent, Game]:
    """Check the adversary against the problem, or raise `InputError`."""
    with borrowed(adversary):
        game = given if isinstance(given := adversary.init(actions, horizon), Game) else Game(given)
        state = as_state(game.state) if is_users(adversary) else game.state
        reacts = getattr(adversary.update, "__func__", None) is not SingleRunAdversary.update
        is_oblivious, frame = bool(adversary.oblivious) or not reacts, loss_frame(actions)
        size = actions.dimension if game.coordinates is None else len(game.coordinates)
        shape = () if frame is None else (frame.matrix.shape[1] if game.comparator else size,)
        methods = traced_once(
            _trace, adversary, state, horizon, None if game.comparator else size, shape, is_oblivious
        )
    vectors = None
    if not game.comparator:
        vectors = _vectors(actions, None if game.coordinates is None else _Same(game.coordinates))
    return Opponent(jax.tree.leaves(state), vectors, methods, is_oblivious), game


class _Same:
    """An array that is equal only to itself, so that the points of a sweep can share a scorer."""

    def __init__(self, array: Floats) -> None:
        self.array = array

    def __hash__(self) -> int:
        return id(self.array)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and self.array is other.array


@once_per_set
def _vectors(actions: ActionSet, coordinates: _Same | None) -> Vectors:
    if isinstance(actions, Arms) or (frame := loss_frame(actions)) is None:
        return Vectors(scorer_for(actions, None))
    dual = np.eye(actions.dimension) if coordinates is None else coordinates.array
    arrays = dual @ frame.offset, dual @ frame.matrix, (dual @ loss_span(actions).basis).T
    return Vectors(scorer_for(actions, dual), *map(single, arrays))


def _trace(tracer: Tracer, size: int | None, shape: tuple[int, ...], is_oblivious: bool) -> Methods:
    """`size` is that of a loss vector, or None for an adversary that gives `Means`."""

    def mean(method: Any, state: Any, round: Array) -> Any:
        given = method(state, round)
        return given if size is None else as_vector("`mean`", given, size)

    def draw(method: Any, state: Any, mean: Any, key: Array, round: Array) -> Any:
        given = method(state, mean, key, round)
        if given is mean or isinstance(given, Noise):
            return None if given is mean else given
        return as_vector("`draw`", given, size or 0)

    def update(method: Any, state: Any, action: Array, key: Array, round: Array) -> Any:
        return method(state, None if is_oblivious else action, key, round)

    tracer.start(lambda method, state, key: method(state, key))
    tracer.add("draw", draw, tracer.add("mean", mean, ROUND).output, KEY, ROUND)
    action = jax.ShapeDtypeStruct(shape, np.float32) if shape else ROUND
    title = "`update`, which is given no action since `oblivious` is set," if is_oblivious else ""
    tracer.add_change("update", update, action, KEY, ROUND, title=title)
    return tracer.methods()


def _loss_of(action: Array, losses: Array) -> Array:
    return product(action, losses) if action.ndim else pick(losses, action)
