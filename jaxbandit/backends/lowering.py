"""From a graph to a scalar program: what is worked out when, where it is kept, and what changes in place."""

import collections
import functools
import itertools
from collections.abc import Iterable, Sequence

import numpy as np

from jaxbandit.backends import matrices, reductions  # noqa: F401  (they add their rules)
from jaxbandit.backends.arrays import (
    SMALL,
    Array,
    Held,
    Like,
    Mutable,
    Stored,
    copied,
    entries,
    fill,
    settled,
    stored,
)
from jaxbandit.backends.elementary import ELEMENTWISE
from jaxbandit.backends.nodes import UPDATES, Graph, Node, Region, Unsupported
from jaxbandit.backends.rules import RULES
from jaxbandit.backends.scalars import FLOAT, Buffer, Builder, Value

_LONGEST_RECIPE = 100  # operations, in an entry that is worked out only when it is read
_READ_ONCE = (
    "reduce_",
    "arg",
    "cum",
    "reshape",
    "squeeze",
    "transpose",
    "rev",
    "slice",
    "concatenate",
    "stack",
)


def lower(graph: Graph, b: Builder) -> tuple[list[Buffer], list[Buffer]]:
    """Build the program. Returns the buffers of the inputs and of the outputs, which may be among them."""
    lowering, inputs = _Lowering(b), []
    for node in (*graph.shared, *graph.own):
        _check_type(node)
        buffer = b.buffer(node.size, node.dtype, node.varies, is_writable=node.varies)
        lowering.arrays[node] = Stored(b, node, buffer)
        inputs.append(buffer)
    own = {(i, x.shape, x.dtype): inputs[len(graph.shared) + i] for i, x in enumerate(graph.own)}
    targets = [
        Stored(b, Like(x.shape, x.dtype, True), own.get((i, x.shape, x.dtype)))
        for i, x in enumerate(graph.outputs)
    ]
    with np.errstate(all="ignore"):  # folding constants overflows just as the program would
        _assign(targets, lowering.region(graph.body, graph.own))
    return inputs, [target.buffer for target in targets]


def _check_type(node: Node) -> None:
    if not isinstance(node.dtype, np.dtype) or not (node.dtype == FLOAT or node.dtype.kind in "biu"):
        raise Unsupported(f"numbers of type {node.dtype}")


def _assign(targets: Sequence[Stored], sources: Sequence[Array]) -> None:
    """Write all the sources at once: none sees what another has written."""
    moves = [
        (t, s) for t, s in zip(targets, sources, strict=True) if getattr(s, "buffer", None) is not t.buffer
    ]
    written: set[Buffer] = set()
    for i, (target, source) in enumerate(moves):
        if not written.isdisjoint(source.reads) or not source.reads.get(target.buffer, True):
            moves[i] = target, settled(source)[0]
        written.add(target.buffer)
    for target, source in moves:
        fill([target], [source])


def _origin(node: Node, region: Region) -> tuple[Node, list[Node]]:
    """The array that a region began with, of which `node` is a changed copy, and the updates on the way."""
    updates = []
    while node.region is region:
        if node.op in UPDATES:
            updates.append(node)
            node = node.args[0]
        elif node.op == "output" and node.maker.regions:
            found = [_origin(inner.results[node.position], inner) for inner in node.maker.regions]
            updates += [update for _, more in found for update in more]
            outer = [origin for origin, _ in found if origin.region not in node.maker.regions]
            if node.maker.op == "cond" and not outer:
                break
            node = outer[0] if node.maker.op == "cond" else node.maker.args[node.position]
        else:
            break
    return node, updates


def _has_shared_index(update: Node) -> bool:
    indices = update.args[2:] if update.op == "dynamic_update_slice" else update.args[1:2]
    return not any(index.varies for index in indices) and any(index.region.depth for index in indices)


def _is_in_memory(output: Node) -> bool:
    """Whether a loop or a cond keeps an array in a buffer: a large one, or one that it fills row by row."""
    if output.size > SMALL or output.size <= 8:
        return output.size > SMALL
    regions = output.maker.regions
    return any(
        any(map(_has_shared_index, _origin(inner.results[output.position], inner)[1])) for inner in regions
    )


class _Lowering:
    def __init__(self, b: Builder) -> None:
        self.b = b
        self.arrays: dict[Node, Array] = {}  # only those that are still to be read

    def region(self, region: Region, owned: Iterable[Node]) -> list[Array]:
        """The results. Nothing after the region reads the `owned` nodes, so it may overwrite them."""
        users: dict[Node, list[Node | None]] = collections.defaultdict(list)
        for node in region.nodes:
            for value in dict.fromkeys(node.inputs):
                users[value].append(node)
        for value in region.results:
            users[value].append(None)
        owned = set(owned)
        self.forget(value for value in owned if value not in users)
        for node in region.nodes:
            mortal = [
                value for value in dict.fromkeys(node.inputs) if value.region is region or value in owned
            ]
            dying = [value for value in mortal if users[value][-1] is node]
            results = self.node(node, dying)
            self.forget(dying)
            outputs = node.outputs or (node,)[: len(results)]
            for output, array in zip(outputs, results, strict=True):
                if output in users and not _can_wait(output, array, users[output]):
                    array = self.worked_out(array, output) if len(outputs) == 1 else settled(array)[0]
                if output in users:
                    self.arrays[output] = array
        results = [self.arrays[value] for value in region.results]
        self.forget(value for value in region.results if value.region is region or value in owned)
        return results

    def forget(self, nodes: Iterable[Node]) -> None:
        for node in nodes:
            self.arrays.pop(node, None)

    def node(self, node: Node, dying: list[Node]) -> list[Array]:
        if node.regions:
            return self.loop(node, dying) if node.op == "loop" else self.cond(node, dying)
        try:
            if node.op not in RULES:
                raise Unsupported("which has no scalar form")
            for output in node.outputs or (node,):
                _check_type(output)
            args = [self.arrays[arg] for arg in node.args]
            if node.op in UPDATES:
                args = self.update_arguments(node, dying)
            results = RULES[node.op](self.b, node, *args, **node.params)
        except Unsupported as error:
            raise Unsupported(f"{node.op}, {error}" + (f", at {node.line}" if node.line else "")) from None
        return [results] if isinstance(results, Array) else list(results)

    def is_free(self, array: Array, like: Node, dying: Iterable[Node]) -> bool:
        """Whether an array's buffer can be overwritten, since only the dying nodes read it."""
        if not isinstance(array, Stored) or not array.buffer.is_writable:
            return False
        readers = {node for node, other in self.arrays.items() if array.buffer in other.reads}
        return array.buffer.varies == (like.varies and self.b.lanes > 1) and readers <= set(dying)

    def worked_out(self, array: Array, node: Node) -> Mutable:
        """An array's entries, written if possible over those that they are made from."""
        for buffer, is_aligned in array.reads.items():
            if is_aligned and array.size > SMALL and (buffer.size, buffer.dtype) == (array.size, array.dtype):
                target = Stored(self.b, node, buffer)
                if self.is_free(target, node, ()):
                    fill([target], [array])
                    return target
        return settled(array)[0]

    def detach(self, array: Array, nodes: Iterable[Node]) -> None:
        """Work out now any smaller arrays that read this one's buffer, so that they do not tie it up."""
        for node in nodes:
            other = self.arrays[node]
            if isinstance(array, Stored) and array.buffer in other.reads and other.size < array.size:
                self.arrays[node] = settled(other)[0]

    def update_arguments(self, node: Node, dying: list[Node]) -> list[Array]:
        """The arguments of an update, where the first is an array that it may change."""
        x = self.arrays[node.args[0]]
        self.detach(x, [other for other in self.arrays if other.region is node.region])
        others = [self.arrays[arg] for arg in node.args[1:]]
        is_held = node.size <= SMALL and all(other.size <= SMALL for other in others)
        if (is_held and not _has_shared_index(node)) or not self.is_free(x, node, dying):
            return [copied(x, is_held, node), *others]
        assert isinstance(x, Stored)
        target = Stored(self.b, node, x.buffer)
        return [target, *(settled(other)[0] if x.buffer in other.reads else other for other in others)]

    def loop(self, node: Node, dying: list[Node]) -> list[Array]:
        b, (body,) = self.b, node.regions
        homes: dict[int, Stored] = {}
        held = [i for i, output in enumerate(node.outputs) if not _is_in_memory(output)]
        firsts = [value for i in held for value in entries(self.arrays[node.args[i]])]
        for i, (arg, output) in enumerate(zip(node.args, node.outputs, strict=True)):
            if i in held:
                continue
            self.detach(self.arrays[arg], [other for other in self.arrays if other.region is node.region])
            first = self.arrays[arg]
            is_taken = any(home.buffer in first.reads for home in homes.values())
            if not is_taken and self.is_free(first, output, set(dying) - set(node.captured)):
                homes[i] = Stored(b, output, next(iter(first.reads)))
            else:
                homes[i] = Stored(b, output) if arg.op == "blank" else stored(first, output)
        self.forget(set(dying) - set(node.captured))
        is_masked = node.outputs[0].varies and b.lanes > 1

        def step(*carries: Value) -> tuple[Value, list[Value]]:
            going = carries[0]
            if is_masked:
                b.block.mask = going
            self.arrays.update(zip(body.carries, self.joined(node, carries, homes), strict=True))
            results = self.region(body, body.carries)
            nexts = [value for i in held for value in entries(results[i])]
            _assign(list(homes.values()), [results[i] for i in homes])
            if is_masked:
                nexts = [going & nexts[0], *map(going.where, nexts[1:], carries[1:])]
            return b.op("any", nexts[0]), nexts

        firsts[0] = b.active(firsts[0]) if is_masked else firsts[0]
        varying = [node.outputs[i].varies for i in held for _ in range(node.outputs[i].size)]
        return self.joined(node, b.loop(b.op("any", firsts[0]), firsts, varying, step), homes)

    def cond(self, node: Node, dying: list[Node]) -> list[Array]:
        """The branches run one after another, each in its own lanes, and write to the same places."""
        b, index = self.b, self.arrays[node.args[0]].at(())
        # Lanes that take another branch still need what a shared buffer held, so it must stay as it is.
        owned = [
            x for x in dying if not index.varies or all(buffer.varies for buffer in self.arrays[x].reads)
        ]
        homes: dict[int, Stored] = {}
        for i, output in enumerate(node.outputs):
            if _is_in_memory(output):
                origins = [self.arrays.get(_origin(branch.results[i], branch)[0]) for branch in node.regions]
                free = [x.buffer for x in origins if isinstance(x, Stored) and self.is_free(x, output, owned)]
                taken = [home.buffer for home in homes.values()]
                homes[i] = Stored(b, output, next((buffer for buffer in free if buffer not in taken), None))
        held = [i for i in range(len(node.outputs)) if i not in homes]
        before, last = dict(self.arrays), len(node.regions) - 1

        def run(branch: Region, kept: list[int]) -> list[Value]:
            results = self.region(branch, owned)
            nexts = [value for i in kept for value in entries(results[i])]
            _assign(list(homes.values()), [results[i] for i in homes])
            self.arrays = dict(before)
            return nexts

        idle = next((branch for branch in node.regions if not branch.nodes), None)
        values: Sequence[Value]
        if idle:  # it only hands arrays on, so its values serve as the default
            values = [value for i in held for value in entries(before[idle.results[i]])]
        else:
            values = [b.const(0, node.outputs[i].dtype) for i in held for _ in range(node.outputs[i].size)]
        for number, branch in enumerate(node.regions):
            is_taken = index <= 0 if number == 0 else index >= last if number == last else index.eq(number)
            if branch is idle:
                b.when(is_taken, functools.partial(run, branch, []), [])
            else:
                values = b.when(is_taken, functools.partial(run, branch, held), values)
        return self.joined(node, values, homes)

    def joined(self, node: Node, values: Iterable[Value], homes: dict[int, Stored]) -> list[Array]:
        """The arrays of a loop or a cond, from the values of the held ones and the buffers of the rest."""
        remaining = iter(values)
        return [
            Stored(self.b, x, homes[i].buffer)
            if i in homes
            else Held(self.b, x, itertools.islice(remaining, x.size))
            for i, x in enumerate(node.outputs)
        ]


def _can_wait(node: Node, array: Array, users: list[Node | None]) -> bool:
    """Whether an array's entries are best worked out as they are read."""
    if isinstance(array, Mutable):
        return True
    if array.size <= SMALL:  # but for a view of a table, whose entries are better loaded where they are used
        return bool(array.reads) and not array.cost and not any(buffer.is_writable for buffer in array.reads)
    user = users[0]
    is_repeated = user is not None and (user.outputs or (user,))[0].size > node.size
    if is_repeated and any(buffer.is_writable and buffer.size > array.size for buffer in array.reads):
        return False  # a row or column, which would keep its matrix from being overwritten
    if array.cost <= (0 if array.reads else 3):
        return True
    if len(users) > 1 or array.cost > _LONGEST_RECIPE:
        return False
    if user is None or user.op.startswith(_READ_ONCE):
        return True
    if user.op in UPDATES:
        return node is not user.args[0]
    return not is_repeated and (user.op in ELEMENTWISE or user.op in ("broadcast_in_dim", "dynamic_slice"))
