"""All that laying out a result needs besides the runs. It is made before the work."""

import hashlib
import json
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from jaxbandit.errors import InputError
from jaxbandit.inputs.arrays import Floats
from jaxbandit.store.behaviour import Behaviour

# Raise this whenever the same spec would give other runs. Runs of two revisions are never merged.
RULES_REVISION = 2


def fingerprint(description: Any) -> str:
    return hashlib.sha256(json.dumps(description).encode()).hexdigest()


def cell_name(key: str) -> str:
    """The part of a sheet's or a verdict's key that is the same for any blocks and any plan."""
    return key.partition("-")[0]


class Shard(NamedTuple):
    number: int
    total: int

    @classmethod
    def of(cls, given: Any) -> Self:
        if given is None:
            return cls(0, 1)
        parts = given.split("/") if isinstance(given, str) else given
        match [str(part).strip() for part in parts] if isinstance(parts, list | tuple) else None:
            case [number, total] if number.isdecimal() and total.isdecimal() and int(number) < int(total):
                return cls(int(number), int(total))
        raise InputError(f"a shard is I/N with I from 0 to N - 1, such as 0/4, not {given!r}")


@dataclass(frozen=True, eq=False)
class Sheet:
    """One cell: a tuned policy on one problem. Regret and bounds are in the model's units."""

    key: str  # a digest of everything that decides its pieces, under which they are stored
    name: str | None  # the policy's; None for uniform play
    label: str
    runs: int
    target_se: float | None
    block: int
    batch: int  # how many cells share a tile on a CPU
    turn: int  # blocks are dealt to the shards in turn, and this is the first block's
    scale: float
    hindsight: Floats  # at each recorded round up to its horizon
    switching_advantage: float
    behaviour: Behaviour | None  # None if it runs no code of the user's
    # These come from the plan, which a review may replace.
    parameters: dict[str, float]
    bound: Floats | None
    switching_bound: float
    has_review: bool
    refinements: int = 0
    least_runs: int = 0  # those that an earlier request finished, which a looser precision keeps

    @property
    def cell(self) -> str:
        return cell_name(self.key)

    def block_at(self, start: int) -> range:
        return range(start, min(start + self.block, self.runs))

    def owner(self, block: range, shards: int) -> int:
        return (self.turn + block.start // self.block) % shards

    def refined(self, plan: dict[str, Any]) -> Self:
        return replace(self, key=f"{self.key}+", batch=1, refinements=self.refinements + 1, **plan)


@dataclass(frozen=True, eq=False)
class Manifest:
    spec: dict[str, Any]  # with digests for large arrays and for code
    fingerprint: str  # of the spec apart from its runs
    shards: int
    versions: str
    environment: str  # a digest of the libraries and the kinds of device
    # For each group, by its first cell's key: the blocks and cells in a tile in that environment.
    tiles: dict[str, list[int]]
    rounds: np.ndarray
    paths: int
    axes: dict[str, list[Any]]
    sheets: list[Sheet]
    # The next three have an entry for each point of the axes, in row-major order.
    cells: dict[str, list[int]]  # for each policy, the numbers of its sheets
    defaults: dict[str, list[dict[str, float]]]  # what it would have chosen for the swept parameters
    uniform: list[Floats | int]  # uniform play's regret in the user's units, or the number of its sheet
    rules: int = 0  # the `RULES_REVISION` that plays it

    @cached_property
    def behaviours(self) -> dict[str, Behaviour | None]:
        return {sheet.cell: sheet.behaviour for sheet in self.sheets}

    def has_spec_of(self, other: Self) -> bool:
        return json.dumps(self.spec) == json.dumps(other.spec)

    def as_data(self) -> dict[str, Any]:
        data = {field.name: getattr(self, field.name) for field in fields(self)}
        return {**data, "sheets": [vars(sheet) for sheet in self.sheets]}

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        return cls(**{**data, "sheets": [Sheet(**sheet) for sheet in data["sheets"]]})
