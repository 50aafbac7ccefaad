"""What a graph is made of, and the passes that tidy one: what is needed, what varies, and in what order."""

import heapq
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from jax.extend import source_info_util

UPDATES = {
    "dynamic_update_slice",
    "scatter",
    *(f"scatter-{op}" for op in ("add", "sub", "mul", "min", "max")),
}


class Unsupported(Exception):
    """A back end cannot compute this exactly, so another must. The message says what, and on which line."""


@dataclass(eq=False, repr=False, slots=True)
class Node:
    """An array, or an operation with several `outputs`.

    `op` is the name of `primitive`, or else one of these:
    - "input", "const" (`params["value"]`), and "blank", whose entries are all written before they are read;
    - "fma": args[0] * args[1] + args[2];
    - "loop": `args` are the first values of its region's carries. It repeats while carry 0 is true;
    - "cond": runs the region numbered args[0];
    - "carry" and "output": number `position` among those of `maker`.
    """

    op: str
    args: tuple["Node", ...]
    shape: tuple[int, ...]
    dtype: Any
    region: "Region"
    params: dict[str, Any] = field(default_factory=dict)
    primitive: Any = None
    sources: tuple[Any, ...] = ()  # of its equation, and then of the calls around it
    has_effects: bool = False
    varies: bool = False  # from run to run
    is_kept: bool = False  # behind a barrier: it must not be worked out twice, and rounded in two ways
    outputs: tuple["Node", ...] = ()
    regions: tuple["Region", ...] = ()
    captured: tuple["Node", ...] = ()  # what its regions read from outside
    maker: Any = None
    position: int = 0

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def inputs(self) -> tuple["Node", ...]:
        return self.args + self.captured

    @property
    def line(self) -> str:
        """Where the user wrote it, if that is known."""
        return next(filter(None, map(source_info_util.summarize, self.sources)), "")


class Region:
    """The whole function, a loop's body or a branch. Its nodes may read those of the regions around it."""

    def __init__(self, parent: "Region | None" = None, is_loop: bool = False) -> None:
        self.depth: int = parent.depth + 1 if parent else 0
        self.floor: Region = parent.floor if parent and is_loop else self  # work is hoisted no further out
        self.is_open = True
        self.nodes: list[Node] = []
        self.carries: list[Node] = []
        self.results: list[Node] = []

    def walk(self) -> Iterator[Node]:
        for node in self.nodes:
            yield node
            for region in node.regions:
                yield from region.walk()


@dataclass(eq=False)
class Graph:
    """One run's function, from what all runs share and what is each run's own."""

    shared: list[Node]
    own: list[Node]
    body: Region

    @property
    def outputs(self) -> list[Node]:
        return self.body.results


def tidy(body: Region) -> None:
    """Drop what no result needs, put the rest in order, and mark what varies from run to run."""
    _prune(body, _needed(body))
    while _spread_variation(body):
        pass


def _needed(body: Region) -> set[Node]:
    needed, waiting = set(), body.results + [node for node in body.nodes if node.has_effects]
    while waiting:
        node = waiting.pop()
        if node in needed:
            continue
        needed.add(node)
        maker, position = node.maker, node.position
        waiting += [inner for region in node.regions for inner in region.nodes if inner.has_effects]
        if node.op == "loop":
            waiting.append(node.regions[0].carries[0])
        elif node.op == "carry":
            waiting += [maker.args[position], maker.regions[0].results[position]]
        elif node.op == "output" and maker.op == "loop":
            waiting += [maker, maker.regions[0].carries[position]]
        elif node.op == "output":
            waiting += [maker, *(region.results[position] for region in maker.regions)]
        else:
            waiting += node.args
    return needed


def _prune(region: Region, needed: set[Node]) -> None:
    region.nodes = [node for node in region.nodes if node in needed]
    for node in region.nodes:
        if not node.regions:
            continue
        kept = [i for i, value in enumerate(node.regions[0].carries or node.outputs) if value in needed]
        node.outputs = tuple(node.outputs[i] for i in kept)
        if node.op == "loop":
            node.args = tuple(node.args[i] for i in kept)
            node.regions[0].carries = [node.regions[0].carries[i] for i in kept]
        read = []
        for inner in node.regions:
            inner.results = [inner.results[i] for i in kept]
            _prune(inner, needed)
            read += [value for user in inner.nodes for value in user.inputs] + inner.results
        for values in node.outputs, node.regions[0].carries:
            for position, value in enumerate(values):
                value.position = position
        node.captured = tuple(dict.fromkeys(value for value in read if value.region not in node.regions))
    region.nodes = _reads_first(region.nodes)


def _reads_first(nodes: list[Node]) -> list[Node]:
    """Put off whatever may change an array in place, so that the array's other readers need no copy of it."""
    ranks = {node: (node.op in UPDATES or bool(node.regions), i) for i, node in enumerate(nodes)}
    users: dict[Node, list[Node]] = {node: [] for node in nodes}
    missing: dict[Node, int] = {}
    effects: list[Node] = []
    for node in nodes:
        makers = {value.maker or value for value in node.inputs} & ranks.keys()
        if node.has_effects:
            makers, effects = makers.union(effects), [node]
        missing[node] = len(makers)
        for maker in makers:
            users[maker].append(node)
    ready, ordered = sorted(ranks[node] for node in nodes if not missing[node]), []
    while ready:
        ordered.append(nodes[heapq.heappop(ready)[1]])
        for user in users[ordered[-1]]:
            missing[user] -= 1
            if not missing[user]:
                heapq.heappush(ready, ranks[user])
    return ordered


def _spread_variation(region: Region) -> bool:
    """One pass forward. True if a carry has begun to vary since its readers were passed."""
    again = False
    for node in region.nodes:
        if node.op == "loop":
            (body,) = node.regions
            for carry, first in zip(body.carries, node.args, strict=True):
                carry.varies |= first.varies
            again |= _spread_variation(body)
            for carry, result, output in zip(body.carries, body.results, node.outputs, strict=True):
                output.varies = carry.varies or result.varies or body.carries[0].varies
                again |= output.varies != carry.varies
                carry.varies = output.varies
        elif node.op == "cond":
            again |= sum(map(_spread_variation, node.regions)) > 0
            for i, output in enumerate(node.outputs):
                output.varies = node.args[0].varies or any(inner.results[i].varies for inner in node.regions)
        elif node.args:
            node.varies = any(arg.varies for arg in node.args)
            for output in node.outputs:
                output.varies = node.varies
    return again
