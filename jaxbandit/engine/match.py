"""One round of one run: a policy against an adversary."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.backends.keys import round_key
from jaxbandit.engine.faults import SHOWN, Checks, Fault
from jaxbandit.engine.learner import Learner
from jaxbandit.engine.opponent import Opponent, Response
from jaxbandit.protocols import Choice
from jaxbandit.pytrees import pytree, static

# Each use of random numbers has a stream of its own. The adversary's are the same for every policy.
START, ACT, UPDATE, REFRESH, ADVERSARY_START, ADVERSARY = _STREAMS = range(6)


def streams(seed: int, instance: int = 0) -> np.ndarray:
    """Each random instance of a problem has its own."""
    words = np.random.SeedSequence(seed, spawn_key=(instance,) if instance else ()).generate_state(
        2 * len(_STREAMS)
    )
    return words.reshape(-1, 2)


class State(NamedTuple):
    run: Array  # its number
    learner: list[Any]
    opponent: Any
    recorders: tuple[Any, ...]
    fault: Fault


class Turn(NamedTuple):
    """What happened in one round."""

    round: Array
    mark: Array  # the number of the next recorded round
    choice: Choice
    action: Array  # an arm's number, or a point of the `loss_frame`
    response: Response
    is_live: Any  # False in an accelerator's rounds past the horizon


class Recorder(ABC):
    """Keeps something besides regret, on request. It never changes the play."""

    @property
    def footprint(self) -> int:
        return 0

    @abstractmethod
    def start(self) -> Any: ...

    @abstractmethod
    def observe(self, state: Any, turn: Turn) -> Any: ...

    def refreshed(self, state: Any, round: Array) -> Any:
        return state

    @abstractmethod
    def report(self, state: Any) -> Mapping[str, Array]: ...


@pytree
class Match:
    learner: Learner
    opponent: Opponent
    recorders: tuple[Recorder, ...]
    streams: Any
    marks: Any  # the increasing numbers of rounds after which to record
    last_mark: Any  # the number of the horizon's
    explains: bool = static(default=False)  # whether to keep the details of a fault

    @property
    def footprint(self) -> int:
        """About how many numbers one run works on at a time."""
        return (
            self.learner.methods.footprint
            + self.opponent.footprint
            + sum(each.footprint for each in self.recorders)
        )

    def key(self, stream: int, run: Array, round: Any) -> Array:
        return round_key(self.streams[stream], run, round)

    def start(self, run: Array, messages: list[str] | None = None) -> State:
        learner, checks = self.learner, Checks(Fault.none(self.explains), 0, messages=messages)
        own = learner.methods.own(
            checks.call("policy", learner.methods["start"], learner.initial, self.key(START, run, 0))
        )
        opponent = self.opponent.start(self.key(ADVERSARY_START, run, 0), checks)
        return State(run, own, opponent, tuple(recorder.start() for recorder in self.recorders), checks.fault)

    def refreshed(self, state: State, round: Array, messages: list[str] | None = None) -> State:
        learner, checks = self.learner, Checks(state.fault, round, messages=messages)
        whole = checks.call(
            "policy",
            learner.methods["refresh"],
            learner.whole(state.learner),
            self.key(REFRESH, state.run, round),
            round,
        )
        recorded = tuple(
            each.refreshed(own, round) for each, own in zip(self.recorders, state.recorders, strict=True)
        )
        return State(
            state.run,
            learner.methods.own(whole),
            self.opponent.refreshed(state.opponent),
            recorded,
            checks.fault,
        )

    def turn(
        self, state: State, round: Array, mark: Array, is_live: Any = True, messages: list[str] | None = None
    ) -> tuple[State, Turn]:
        (methods, placing), run = (self.learner.methods, self.learner.placing), state.run
        whole, checks = self.learner.whole(state.learner), Checks(state.fault, round, is_live, messages)
        choice = checks.call("policy", methods["act"], whole, self.key(ACT, run, round), round)
        shown, template = jnp.ravel(choice.action)[:SHOWN], placing.templates[0]
        if methods.is_users:
            message = f"the policy's `act` returned {template}, {placing.templates[1]}"
            checks.require(placing.exists(choice.action), message, jnp.float32(0), shown)
        action = placing.felt(choice.action, is_trusted=not methods.is_users)
        response = self.opponent.respond(
            state.opponent, action, self.key(ADVERSARY, run, round), round, checks
        )
        # Past the horizon our own policies are shown a loss of 0, which spares them a copy of their state.
        loss = response.loss if is_live is True or methods.is_users else jnp.where(is_live, response.loss, 0)
        seen = choice.action, loss, round, choice.memo, self.key(UPDATE, run, round)
        own, opponent = methods.own(checks.call("policy", methods["update"], whole, *seen)), response.state
        message = (
            f"the policy's `update` left a NaN in its state, after action {template} and a loss of {{0:.6g}}"
        )
        checks.no_nan(own, methods.is_users, message, loss, shown)
        if is_live is not True:
            opponent = _chosen(is_live, opponent, state.opponent)
            own = _chosen(is_live, own, state.learner) if methods.runs_users_code else own
        turn = Turn(round, mark, choice, action, response, is_live)
        recorded = tuple(
            each.observe(old, turn) for each, old in zip(self.recorders, state.recorders, strict=True)
        )
        return State(run, own, opponent, recorded, checks.fault), turn


def _chosen(is_new: Array, new: Any, old: Any) -> Any:
    return jax.tree.map(lambda new, old: jnp.where(is_new, new, old), new, old)
