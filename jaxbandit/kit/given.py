"""The loss vectors that users give: as losses or rewards, inside the model or rescaled into it."""

from typing import Any, TypeVar

from jaxbandit.actions import ActionSet, Arms
from jaxbandit.errors import InputError
from jaxbandit.inputs.fields import Floats

T = TypeVar("T")


def losses_or_rewards(adversary: str, losses: T | None, rewards: T | None) -> T:
    """Whichever of the two was given."""
    given = [values for values in (losses, rewards) if values is not None]
    if len(given) != 1:
        raise InputError(f"{adversary} takes either losses or rewards: give exactly one of them")
    return given[0]


def loss_of_reward(actions: ActionSet, rewards: Any) -> Any:
    return 1 - rewards if isinstance(actions, Arms) else -rewards


def in_model(
    actions: ActionSet, given: Floats, are_rewards: bool, rescale: bool, row: str = "round"
) -> tuple[Floats, float]:
    """The (q, d) loss vectors in the model's units, and `Game.scale`. Messages call each one a `row`."""
    losses = loss_of_reward(actions, given) if are_rewards else given
    shift, scale = fitted(actions, losses, are_rewards, rescale, row)
    return ((losses - shift) / scale if rescale else losses), scale


def fitted(
    actions: ActionSet, losses: Floats, from_rewards: bool, rescale: bool, row: str = "round"
) -> tuple[Floats | float, float]:
    """The shift and scale that bring losses into the model. Without `rescale`, they must be there already."""
    try:
        if rescale:
            return actions.rescaling(losses)
        actions.check_losses(losses)
    except InputError as error:
        conversion = "1 - reward" if isinstance(actions, Arms) else "-reward"
        preamble = f"with each loss taken as {conversion}, " if from_rewards else ""
        raise InputError(preamble + str(error).replace("round", row)) from None
    return 0.0, 1.0


def fixed_losses(actions: ActionSet, given: Floats, are_rewards: bool, rescale: bool) -> Floats:
    """One (d,) loss vector in the user's units. Unless it is to be rescaled, it must be in the model."""
    if len(given) != actions.dimension:
        raise InputError(
            f"the vector has {len(given)} entries, but the actions have {actions.dimension} coordinates"
        )
    losses = loss_of_reward(actions, given) if are_rewards else given
    if not rescale:
        fitted(actions, losses[None], are_rewards, rescale)
    return losses


def check_coins(actions: ActionSet, bernoulli: bool) -> None:
    if bernoulli and not isinstance(actions, Arms):
        raise InputError(
            f"bernoulli=True tosses a coin for each of the Arms, not on {type(actions).__name__}"
        )
