"""What a policy and an adversary are. The package's own are written in just this way.

Each is a few methods of `jax.numpy` for a single run. `init` runs once on the host. The others are traced
once, so they must be pure and keep the state's shapes. Whatever part of the state they never change is
shared by all runs, and other values of it need no new compilation.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

if TYPE_CHECKING:
    from jax import Array

    from jaxbandit.actions.base import ActionSet
    from jaxbandit.geometry.chart import Frame
    from jaxbandit.geometry.rows import Indices
    from jaxbandit.inputs.fields import Floats
    from jaxbandit.regret.comparators import Comparator


class Choice(NamedTuple):
    """What `act` may return in place of a bare action.

    Attributes:
        memo: any pytree of arrays, which `update` gets if it names `memo`.
        drawn_from: the kit's distribution that the action was drawn from. Traces then show it, and
            control variates use it.
        drawn: what that distribution gave, if the action is only a translation of it.
    """

    action: Any
    memo: Any = None
    drawn_from: Any = None
    drawn: Any = None


@dataclass(frozen=True)
class Tuned:
    """What a policy's `init` may return in place of a bare state.

    Attributes:
        parameters: numbers to record in the result, such as the learning rate.
        bound: on expected regret after each of the given rounds, against any oblivious adversary.
        bound_needs_iid: whether it holds only where every round's losses come from one distribution.
        switching_bound: on expected regret at the horizon, against so many switches.
        refresh_interval: the rounds between calls of `refresh`, a power of two. By default it is the
            shortest that the kit's parts in the state ask for, or 64.
        frame: on a body, the coordinates in which `act` gives its points, if they are not the user's.
        review: given this tuning, each run's regret and its diagnostics: a finer tuning to play instead, or
            None if the runs are sound. It raises `SimulationError` if they are not, and none is finer.
        played_by: a policy whose methods play this state, in place of this one's.
    """

    state: Any
    _: KW_ONLY
    parameters: Mapping[str, float] = field(default_factory=dict)
    bound: Callable[[Indices], Floats] | None = None
    bound_needs_iid: bool = False
    switching_bound: Callable[[int], float] | None = None
    refresh_interval: int | None = None
    frame: Frame | None = None
    review: Callable[[Tuned, Floats, Mapping[str, Floats]], Tuned | None] | None = None
    played_by: SingleRunPolicy | None = None


class Part:
    """A piece of the kit that looks after itself, wherever it lies in a policy's state."""

    @property
    def refresh_interval(self) -> int | None:
        """The most rounds that may pass between refreshes, if it needs them more or less often than usual."""
        return None

    def started(self, key: Array) -> Self:
        return self

    def refreshed(self, key: Array, round: Array) -> Self:
        return self

    def diagnostics(self) -> Mapping[str, Array]:
        return {}


class SingleRunPolicy(ABC):
    """A learning rule, written in JAX for one run. Subclass it, and define `init`, `act` and `update`.

    Attributes:
        guards: set it to False to turn off the checks for overflow, indices out of range, swallowed NaNs
            and counts that have stopped growing.

    Example:
        >>> import jax.numpy as jnp
        >>> class Greedy(SingleRunPolicy):
        ...     def init(self, actions, horizon):
        ...         return jnp.zeros(actions.k)
        ...
        ...     def act(self, totals, key, round):
        ...         return jnp.argmin(totals)
        ...
        ...     def update(self, totals, arm, loss, round):
        ...         return totals.at[arm].add(loss)
    """

    guards: ClassVar[bool] = True

    @abstractmethod
    def init(self, actions: ActionSet, horizon: int) -> Any:
        """The state that all runs start from, as arrays or numbers in any pytree; or a `Tuned`."""

    def start(self, state: Any, key: Array) -> Any:
        """One run's state before the first round."""
        return state

    @abstractmethod
    def act(self, state: Any, key: Array, round: Array) -> Any:
        """The action in this round, counted from 0, or a `Choice`.

        On `Arms` it is an arm's number, on a finite set the number of a row of `actions.vertices`, and on
        a body a point of shape (d,).
        """

    @abstractmethod
    def update(self, state: Any, action: Array, loss: Array, round: Array, *_: Any, **named: Any) -> Any:
        """The state after seeing the action's loss. It may also name `memo`, and a fresh `key`."""

    def refresh(self, state: Any, key: Array, round: Array) -> Any:
        """Upkeep before the first round, and at least every `Tuned.refresh_interval` rounds after it."""
        return state

    def diagnostics(self, state: Any) -> Mapping[str, Array]:
        """Named numbers at the horizon, whose means go into the result.

        Those whose names end in `_regret` are reported in the user's units, as regret is.
        """
        return {}

    def inspect(
        self, state: Any, action: Array, loss: Array, round: Array, *_: Any, **named: Any
    ) -> Mapping[str, Array]:
        """Named arrays that a trace shows of a round. It takes what `update` takes."""
        return {}


@dataclass(frozen=True)
class Game:
    """What an adversary's `init` may return in place of a bare state.

    Attributes:
        scale: regret in the user's units is this multiple of regret in the model's.
        iid: whether, within a run, every round's losses are drawn afresh from one distribution.
        comparator: for mean losses whose best action is known in advance. `mean` then gives `kit.Means`.
        coordinates: an (r, d) matrix, for an adversary that sees the action a as `coordinates @ a`, and
            gives its loss vectors in the same coordinates.
    """

    state: Any
    _: KW_ONLY
    scale: float = 1.0
    iid: bool = False
    comparator: Comparator | None = None
    coordinates: Floats | None = None


class SingleRunAdversary(ABC):
    """A source of losses, written in JAX for one run. Subclass it, and define `mean` at least.

    Loss vectors have shape (d,), in your coordinates. Every action's loss must lie in [0, 1] on `Arms`, and
    in [-1, 1] elsewhere: a loss outside, or a NaN, raises `SimulationError`. On a body known only by
    its oracles, or a large `Polytope`, that is checked for the action played and 256 extreme points.

    Keys depend on the seed, the run and the round, so all policies face the same random numbers.

    Attributes:
        oblivious: set it to True, and `update` is given None for the action. Bounds are shown only then, or
            if there is no `update`.
        guards: as for a policy.

    Example:
        >>> import jax
        >>> import jax.numpy as jnp
        >>> import jaxbandit as jb
        >>> class Grudge(jb.SingleRunAdversary):
        ...     def init(self, actions, horizon):
        ...         return jnp.zeros(actions.k)
        ...
        ...     def mean(self, pulls, round):
        ...         return jnp.full_like(pulls, 0.2).at[jnp.argmax(pulls)].set(0.8)
        ...
        ...     def draw(self, pulls, mean, key, round):
        ...         return jax.random.bernoulli(key, mean)
        ...
        ...     def update(self, pulls, arm, key, round):
        ...         return pulls.at[arm].add(1)
        >>> result = jb.simulate(jb.Exp3(), jb.Arms(3), Grudge(), horizon=200, runs=32)
    """

    oblivious: ClassVar[bool] = False
    guards: ClassVar[bool] = True

    @property
    def natural_horizon(self) -> int | None:
        """The horizon to use when none is given."""
        return None

    def init(self, actions: ActionSet, horizon: int) -> Any:
        """The state that all runs start from, as arrays or numbers in any pytree; or a `Game`."""
        return ()

    def start(self, state: Any, key: Array) -> Any:
        """One run's state before the first round. Define it to draw an instance for each run."""
        return state

    @abstractmethod
    def mean(self, state: Any, round: Array) -> Any:
        """The mean loss vector in this round, counted from 0. Regret is measured with it."""

    def draw(self, state: Any, mean: Any, key: Array, round: Array) -> Any:
        """The loss vector that the policy meets, or a `kit.Noise`. Bounds need it to average to `mean`."""
        return mean

    def update(self, state: Any, action: Any, key: Array, round: Array) -> Any:
        """The state after a round. The action is an arm's number on `Arms`, and a (d,) point elsewhere."""
        return state
