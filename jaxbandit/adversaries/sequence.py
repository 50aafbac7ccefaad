"""A fixed sequence of loss vectors."""

from dataclasses import KW_ONLY

from jaxbandit.actions import ActionSet
from jaxbandit.errors import InputError
from jaxbandit.inputs.fields import Floats, Matrix, component
from jaxbandit.kit.given import in_model, losses_or_rewards
from jaxbandit.kit.scripts import ScriptedAdversary, TableScript
from jaxbandit.protocols import Game


@component
class LossSequence(ScriptedAdversary):
    """Round t has the loss vector y_t, and action a loses <a, y_t>. Every run faces the same sequence.

    Args:
        losses: (n, d), one row a round. Each loss must lie in [0, 1] on `Arms`, and in [-1, 1] elsewhere.
        rewards: instead of losses. The loss is 1 - reward on `Arms`, and -reward elsewhere.
        repeat: start again when the rows run out. One repeated row is a constant loss.
        rescale: bring the losses into range first. Regret is still reported in their own units.
    """

    losses: Matrix | None = None
    _: KW_ONLY
    rewards: Matrix | None = None
    repeat: bool = False
    rescale: bool = False

    def __post_init__(self) -> None:
        self._given()

    @property
    def natural_horizon(self) -> int | None:
        return None if self.repeat else len(self._given())

    def init(self, actions: ActionSet, horizon: int) -> Game:
        table = self._given()[:horizon]
        if len(table) < horizon and not self.repeat:
            raise InputError(
                f"the sequence has {len(table):,} rounds, fewer than the horizon of {horizon:,}: "
                "shorten the horizon, or pass repeat=True to play the sequence again"
            )
        table, scale = in_model(actions, table, self.rewards is not None, self.rescale)
        return TableScript.game(actions, horizon, table, scale)

    def _given(self) -> Floats:
        return losses_or_rewards("LossSequence", self.losses, self.rewards)
