"""Finite sets that are described, not listed: subsets, a cube's vertices, and paths in a graph."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from math import comb
from typing import Annotated, Any

import numpy as np
import pydantic

from jaxbandit.actions.finite import Finite
from jaxbandit.errors import InputError
from jaxbandit.geometry.shapes import Cube
from jaxbandit.inputs.edges import Node, as_node, is_grouped, read_graph
from jaxbandit.inputs.fields import Count, Floats, component
from jaxbandit.inputs.limits import MAX_POINTS, check_dimension, check_listable

Exits = dict[Node, list[tuple[int, Node]]]  # for each node, the edges that leave it and where they lead


@component
class Subsets(Finite):
    """The 0/1 vectors of R^d with exactly `m` ones, in the order of `itertools.combinations`."""

    m: Count
    d: Count

    def __post_init__(self) -> None:
        check_dimension(self.d)
        if self.m > self.d:
            raise InputError(f"there is no subset of m = {self.m} out of d = {self.d} items")
        check_listable(comb(self.d, self.m), self.d, f"the subsets of {self.m} out of {self.d}")

    @cached_property
    def vertices(self) -> Floats:
        members = np.array(list(itertools.combinations(range(self.d), self.m)))
        points = np.zeros((len(members), self.d))
        np.put_along_axis(points, members, 1.0, axis=1)
        return points


@component
class CubeVertices(Finite):
    """The 2^d points of {-1, 1}^d."""

    d: Count

    def __post_init__(self) -> None:
        check_dimension(self.d)
        check_listable(2**self.d, self.d, f"the vertices of a cube in R^{self.d}")

    @cached_property
    def vertices(self) -> Floats:
        return Cube().vertices(self.d)


@component
class Paths(Finite):
    """The paths from `source` to `target` that visit no node twice, as 0/1 vectors over the edges.

    Coordinate i says whether the path uses `edges[i]`. Nodes are integers, strings or tuples.

    Args:
        edges: pairs of nodes, a networkx graph or its edges, a DataFrame, a file or a `Table`.
        directed: whether an edge leads only from its first node to its second. A networkx graph says so
            itself. Pairs are directed by default, but it is asked if they look like an undirected graph's.
    """

    edges: Any
    source: Annotated[Node, pydantic.PlainValidator(lambda value: as_node(value))]
    target: Annotated[Node, pydantic.PlainValidator(lambda value: as_node(value))]
    directed: bool | None = None

    def __post_init__(self) -> None:
        graph, said = read_graph(self.edges), self.directed
        if None not in (said, graph.directed) and said != graph.directed:
            raise InputError(
                f"directed is {said}, but the graph is {'' if graph.directed else 'un'}directed. "
                "Leave it out, or overrule the graph by giving list(graph.edges)"
            )
        object.__setattr__(self, "edges", graph.edges)
        object.__setattr__(self, "directed", False not in (said, graph.directed))
        check_dimension(len(self.edges))
        nodes = {node for edge in self.edges for node in edge}
        for name, node in ("source", self.source), ("target", self.target):
            if node not in nodes:
                twin = next((other for other in nodes if str(other) == str(node)), None)
                hint = "" if twin is None else f"; did you mean {twin!r}?"
                raise InputError(f"the {name}, {node!r}, is not an end of any edge{hint}")
        if self.source == self.target:
            raise InputError(f"the source and the target are both {self.source!r}")
        if said is None and graph.directed is None and self._could_be_undirected(graph.is_export):
            raise InputError(
                "the edges could be one-way or two-way, which gives other paths, and networkx lists both "
                "alike. Set directed to true or false"
            )
        _ = self.vertices  # listing them is what shows that there are some, and not too many

    @cached_property
    def vertices(self) -> Floats:
        exits, what = self._exits(bool(self.directed)), f"the paths from {self.source!r} to {self.target!r}"
        if not exits[self.source]:
            hint = "; if the edges are two-way, set directed to false" * bool(self._exits(False)[self.source])
            raise InputError(f"no path leads from {self.source!r} to {self.target!r}{hint}")
        check_listable(self._count_if_acyclic(exits), len(self.edges), what)
        paths = list(self._walk(exits))
        check_listable(len(paths), len(self.edges), what)
        points = np.zeros((len(paths), len(self.edges)))
        for point, path in zip(points, paths, strict=True):
            point[path] = 1.0
        return points

    def _could_be_undirected(self, is_export: bool) -> bool:
        """Whether they could be an undirected graph's edges, and would then give other paths."""
        # Plain pairs are suspect only if they are in networkx's order, and their direction wastes an edge.
        if not is_export and (not is_grouped(self.edges) or self.vertices.any(axis=0).all()):
            return False
        order: TopologicalSorter[Node] = TopologicalSorter()
        for tail, head in self.edges:
            order.add(head, *{tail} - {head})
        try:
            order.prepare()
            one_way, two_way = (list(self._walk(self._exits(each), 10**5)) for each in (True, False))
        except CycleError:  # networkx lists undirected edges from earlier nodes to later ones
            return False
        except InputError:  # too many to compare
            return True
        return one_way != two_way

    def _exits(self, directed: bool) -> Exits:
        """The edges that can be part of a path."""
        entries: Exits = defaultdict(list)
        for index, (first, second) in enumerate(self.edges):
            for tail, head in [(first, second)] if directed else [(first, second), (second, first)]:
                if tail not in (head, self.target) and head != self.source:
                    entries[head].append((index, tail))
        exits: Exits = defaultdict(list)
        waiting = [self.target]
        for head in waiting:
            for index, tail in entries[head]:
                if tail not in exits:
                    waiting.append(tail)
                exits[tail].append((index, head))
        return defaultdict(list, {node: sorted(leaving) for node, leaving in exits.items()})

    def _count_if_acyclic(self, exits: Exits) -> int:
        heads = {node: [head for _, head in leaving] for node, leaving in exits.items()}
        counts: dict[Node, int] = {}
        try:
            for node in TopologicalSorter(heads).static_order():
                counts[node] = 1 if node == self.target else sum(counts[head] for head in heads[node])
        except CycleError:
            return 0
        return counts[self.source]

    def _walk(self, exits: Exits, steps: int = 8 * MAX_POINTS) -> Iterator[list[int]]:
        """Depth-first search. With cycles, the paths can only be counted by walking them."""
        trail = {self.source: -1}  # each node on the way, and the edge that led to it
        branches = [iter(exits[self.source])]
        for _ in range(steps):
            index, head = next(branches[-1], (-1, self.source))
            if index < 0:
                branches.pop()
                trail.popitem()
                if not branches:
                    return
            elif head == self.target:
                yield [*list(trail.values())[1:], index]
            elif head not in trail:
                trail[head] = index
                branches.append(iter(exits[head]))
        raise InputError(f"the graph has too many paths: listing them takes over {steps:,} steps")
