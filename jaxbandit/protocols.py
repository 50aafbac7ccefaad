"""What the engine asks of a policy and an adversary.

Each has two halves. Users build the host half, a `Policy` or an `Adversary`, which is checked and tuned
once in float64. It yields the device half, a `Player` or an `Opponent`: a pytree of float32 arrays whose
methods play one round for a whole tile of runs.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from jaxbandit.errors import InputError

if TYPE_CHECKING:
    from jax import Array

    from jaxbandit.actions.base import ActionSet, Indices
    from jaxbandit.actions.frame import Frame
    from jaxbandit.inputs.fields import Floats
    from jaxbandit.numerics.faults import Fault
    from jaxbandit.numerics.random import Round
    from jaxbandit.numerics.rows import Rows, Tile

    # Each run's arm, or its point in the coordinates of `Plan.frame`.
    Action = Array | Rows


class Means(NamedTuple):
    """A round's mean losses, as each action's excess over the comparator's loss. They ignore the action."""

    slopes: Rows  # on arms, each arm's excess; otherwise the mean loss vector in the player's frame
    origin: Array  # the excess at the frame's origin; 0 on arms
    level: Array  # an action's mean loss is its excess plus this


class Player(ABC):
    """A policy on the device. Every array in its state has the runs on its last axis."""

    has_control_variate: ClassVar[bool] = False

    @property
    @abstractmethod
    def footprint(self) -> int:
        """About how many numbers one run works on at a time. Tiles are sized from it."""

    @property
    def fusable_rounds(self) -> int:
        """How many rounds, with their refreshes, make one accelerator kernel: a power of two."""
        return 1

    @abstractmethod
    def init(self, tile: Tile, now: Round) -> Any:
        """The state before the first round."""

    def refresh(self, state: Any, now: Round) -> Any:
        """Upkeep before the first round, and at least every `Plan.refresh_interval` rounds after it."""
        return state

    @abstractmethod
    def act(self, state: Any, now: Round) -> tuple[Action, Any]:
        """Each run's action, and a memo of whatever `update` needs to know about the choice."""

    @abstractmethod
    def update(self, state: Any, memo: Any, loss: Array, now: Round) -> Any:
        """The state after seeing the loss of the action played."""

    def diagnostics(self, state: Any) -> Mapping[str, Array]:
        """Named numbers, one for each run, whose means go into the result.

        Those whose names end in `_regret` are reported in the user's units, as regret is.
        """
        return {}

    def fault(self, state: Any) -> tuple[Fault, Sequence[str]] | None:
        """For users' code: what first went wrong in each run, and a format string for each kind of fault."""
        return None

    def control_variate(
        self, state: Any, memo: Any, loss: Array, means: Means, usual: Means, now: Round
    ) -> tuple[Array, Array]:
        """The round's expected excess given the past, and a term whose mean given the past is zero.

        The term is <c, estimate - its conditional mean>, with c the gradient, in the summed estimates, of
        the expected excess under the `usual` losses, which stand for those to come.
        `state` is the one that `act` saw.
        """
        raise NotImplementedError

    def inspect(self, state: Any, memo: Any, loss: Array, now: Round) -> Mapping[str, Array]:
        """What a trace shows of a round, such as `probabilities`, `estimate` and `theta`, with runs last."""
        return {}


@dataclass(frozen=True)
class Plan:
    """A policy, tuned to one action set and horizon."""

    player: Player
    # A power of two.
    refresh_interval: int = 64
    # The coordinates in which the player gives its actions. None if it plays arms.
    frame: Frame | None = None
    parameters: Mapping[str, float] = field(default_factory=dict)
    # A bound on expected regret after each of the given rounds, against any oblivious adversary.
    bound: Callable[[Indices], Floats] | None = None
    # Whether that bound holds only where every round's losses are drawn afresh from one distribution.
    bound_needs_iid: bool = False
    # A bound on expected regret at the horizon, against a comparator that switches at most so many times.
    switching_bound: Callable[[int], float] | None = None
    # Takes what `Player.inspect` gave for one run, with the rounds first, to the user's coordinates.
    translate: Callable[[dict[str, Floats]], dict[str, Floats]] = dict
    # Given this plan, each run's regret and its diagnostics: a finer plan to play instead, or None if the
    # runs are sound. It raises `SimulationError` if they are not and nothing finer can be done.
    review: Callable[[Plan, Floats, Mapping[str, Floats]], Plan | None] | None = None


class Policy(ABC):
    """A learning rule, as users describe it."""

    @abstractmethod
    def prepare(self, actions: ActionSet, horizon: int) -> Plan:
        """Tune to the problem, or raise `InputError` if this policy cannot play it."""


class Response(NamedTuple):
    state: Any  # the opponent's, after the round
    loss: Array  # what the player sees
    # How far its mean exceeds the comparator's. Summing this, not the loss, keeps the digits of regret.
    excess: Array


class Opponent(ABC):
    """An adversary on the device. Every array in its state has the runs on its last axis."""

    @property
    def footprint(self) -> int:
        """About how many numbers one run works on at a time."""
        return 0

    def init(self, tile: Tile, now: Round) -> Any:
        """The state before the first round."""
        return ()

    def refresh(self, state: Any) -> Any:
        """Upkeep whenever the player has its own, such as settling sums. It must change no loss."""
        return state

    @abstractmethod
    def means(self, state: Any, now: Round) -> Means: ...

    def chances(self, state: Any, now: Round) -> tuple[Rows, Rows]:
        """On arms, each one's mean loss and 1 minus it. For coins, each must keep its digits near 0."""
        excesses, _, level = self.means(state, now)
        return excesses + level, excesses * -1 + (1 - level)

    @abstractmethod
    def respond(self, state: Any, action: Action, now: Round) -> Response: ...

    def realised(self, state: Any, action: Action, loss: Array, now: Round) -> Rows:
        """The round's whole loss vector, if `Game.noisy`. Off arms, it is in `loss_span`'s coordinates."""
        raise NotImplementedError

    def fault(self, state: Any) -> tuple[Fault, Sequence[str]] | None:
        """As for a `Player`."""
        return None

    def unscored(self, state: Any) -> Array | None:
        """Each run's summed mean loss vector, as in `realised`, if the device cannot find its best action.

        The excesses are then plain mean losses, and the host takes off the best action's at the horizon.
        """
        return None


class Game(ABC):
    """An adversary, checked against one action set and horizon."""

    # Regret in the user's units is this multiple of regret in the model's.
    scale: float = 1.0
    # Whether the losses ignore the actions played, and have the means that they claim. Bounds need both.
    oblivious: bool = True
    # Whether, within a run, every round's losses are drawn afresh from one distribution.
    iid: bool = False
    # Whether the loss seen can differ from its mean.
    noisy: bool = False

    @abstractmethod
    def opponent(self, frame: Frame | None) -> Opponent:
        """The device half, for a player that acts in the coordinates of `Plan.frame`."""

    @abstractmethod
    def hindsight_regret(self, rounds: Indices) -> Floats:
        """What turns the summed excess into regret, after each of these rounds. It is 0 at the horizon."""

    def fixed_regret(self, point: Floats, rounds: Indices) -> Floats | None:
        """The expected regret of play whose mean is always this (d,) point; None if it must be simulated."""
        return None

    def switching_advantage(self, switches: int) -> float:
        """How much less than the best fixed action the best sequence with so many switches loses."""
        raise InputError("this adversary has no switching comparator")


class Adversary(ABC):
    """A source of losses, as users describe it."""

    @property
    def natural_horizon(self) -> int | None:
        """The horizon to use when none is given."""
        return None

    @abstractmethod
    def prepare(self, actions: ActionSet, horizon: int) -> Game:
        """Check the losses against the problem, or raise `InputError`."""
