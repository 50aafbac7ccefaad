"""Learning rates, which are a theorem's, a multiple of it, a number or a schedule; and their bounds."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any

import jax
import jax.numpy as jnp
import numpy as np
import pydantic
from jax.extend.core import jaxpr_as_fun

from jaxbandit.actions import ActionSet, Arms
from jaxbandit.errors import InputError
from jaxbandit.geometry.rows import Indices
from jaxbandit.inputs.fields import Floats, Positive, Probability, component
from jaxbandit.inputs.messages import unknown
from jaxbandit.protocols import SingleRunPolicy
from jaxbandit.tracing.functions import Traced

# A schedule is tabulated for every round.
MAX_SCHEDULED_HORIZON = 10**8
MAX_LEARNING_RATE = 1e6


@dataclass(frozen=True)
class NamedSchedule:
    """An optax schedule, kept as its table so that results and fingerprints show its numbers."""

    table: Mapping[str, Any]  # such as {schedule = "linear_schedule", init_value = 0.1, ...}

    def __call__(self, count: Any) -> Any:
        import optax  # a slow import that only schedules need

        arguments, names = (
            dict(self.table),
            [name for name in dir(optax.schedules) if name.endswith(("schedule", "decay"))],
        )
        if (name := arguments.pop("schedule", None)) not in names:
            raise InputError(unknown("optax schedule", name, names))
        try:
            if isinstance(scales := arguments.get("boundaries_and_scales"), Mapping):  # TOML's keys are text
                arguments["boundaries_and_scales"] = {int(step): scale for step, scale in scales.items()}
            schedule = getattr(optax.schedules, name)(**arguments)
        except (TypeError, ValueError) as error:
            raise InputError(f"{name}: {error}") from None
        return schedule(count)


def _number_or_schedule(value: Any, as_number: pydantic.ValidatorFunctionWrapHandler) -> Any:
    if isinstance(value, Mapping):
        return NamedSchedule(dict(value))
    return value if callable(value) else as_number(value)


# A positive number, or a function of the number of rounds played so far, such as an optax schedule.
LearningRate = Annotated[Positive, pydantic.WrapValidator(_number_or_schedule)]
# A learning rate, or a multiple of one, that float32 can work with.
Rate = Annotated[Positive, pydantic.Field(le=MAX_LEARNING_RATE)]


@component
class ExponentialWeights(SingleRunPolicy):
    """The parameters that every exponential-weights policy takes."""

    learning_rate: LearningRate | None = None
    _: KW_ONLY
    rate_scale: Positive | None = None
    exploration: Probability | None = None

    def __post_init__(self) -> None:
        _check_one_rate(self)

    def learning_rates(self, theorem_rate: float, horizon: int) -> Floats:
        """eta for every round, or just one entry if it is constant."""
        if callable(self.learning_rate):
            rates = _tabulate(self.learning_rate, horizon)
        else:
            rates = np.array([self.learning_rate or (self.rate_scale or 1.0) * theorem_rate])
        if (bad := np.flatnonzero(~((rates >= 0) & (rates <= MAX_LEARNING_RATE)))).size:
            raise InputError(
                f"the learning rate must lie between 0 and {MAX_LEARNING_RATE:g}, but in round {bad[0] + 1} "
                f"it is {rates[bad[0]]:g}" + (" (a schedule counts from 0)" if len(rates) > 1 else "")
            )
        return rates


@component
class ConstantRate(SingleRunPolicy):
    """The parameters of a policy whose learning rate is one number."""

    learning_rate: Rate | None = None
    _: KW_ONLY
    rate_scale: Rate | None = None

    def __post_init__(self) -> None:
        _check_one_rate(self)

    def rate(self, theorem_rate: float) -> float:
        return self.learning_rate or (self.rate_scale or 1.0) * theorem_rate


def _check_one_rate(policy: ExponentialWeights | ConstantRate) -> None:
    if policy.learning_rate is not None and policy.rate_scale is not None:
        raise InputError(
            f"{type(policy).__name__} takes learning_rate, or rate_scale as a multiple of the theorem's "
            "rate, but not both"
        )


def _tabulate(schedule: Callable[[Any], Any], horizon: int) -> Floats:
    if horizon > MAX_SCHEDULED_HORIZON:
        raise InputError(f"a learning-rate schedule can run for {MAX_SCHEDULED_HORIZON:,} rounds at most")
    traced = Traced.of_users(
        "a schedule", schedule, np.int32(0), call=lambda f, count: jnp.asarray(f(count)), horizon=0
    )
    # Step by step, since compiling the whole of each schedule would take longer.
    rates, *tripped = jax.vmap(jaxpr_as_fun(traced.jaxpr))(np.arange(horizon, dtype=np.int32))
    if (failed := np.flatnonzero(tripped)).size:
        message = traced.messages[int(tripped[0][failed[0]]) - 1]
        raise InputError(f"in round {failed[0]:,} (counted from 0) of the schedule, {message}")
    rates = np.asarray(rates, np.float64)
    if rates.shape != (horizon,):
        raise InputError(f"a schedule must give one number a round, not an array of shape {rates.shape[1:]}")
    return rates[:1] if (rates == rates[0]).all() else rates


def weights_bound(complexity: float, rates: Floats, costs: Floats) -> Callable[[Indices], Floats] | None:
    """The bound C / eta_t + (the sum of the rounds' costs), which needs a rate that never rises."""
    # Against the least rate so far, so that many small rises cannot pass for float32's rounding.
    if (rates > (1 + 1e-6) * np.minimum.accumulate(rates)).any():
        return None

    def bound(rounds: Indices) -> Floats:
        last = np.minimum(rounds, len(rates)) - 1
        spent = np.cumsum(costs)[last] + (rounds - 1 - last) * costs[-1]
        if complexity == 0:
            return spent
        return complexity / np.where(rates[last] > 0, rates[last], np.nan) + spent

    return bound


def count_arms(policy: SingleRunPolicy, actions: ActionSet) -> int:
    """k, for a policy that plays only arms."""
    if not isinstance(actions, Arms):
        raise InputError(
            f"{type(policy).__name__} plays Arms, not {type(actions).__name__}: "
            "use LinearExp3 or ContinuousWeights"
        )
    return actions.dimension


def power_of_two_below(limit: float) -> int:
    """The largest power of two that is at most `limit`, and at least 1."""
    return 1 << (max(int(limit), 1).bit_length() - 1)
