"""A graph as machine code that plays a run in each SIMD lane.

An array that each run has its own of is laid out as (groups, *shape, lanes).
"""

import ctypes
import math
import time
import weakref
from collections.abc import Sequence
from typing import Any

import jax.monitoring
import llvmlite.binding as llvm
import numpy as np

from jaxbandit.backends.assembly import LINE, Assembly
from jaxbandit.backends.elementary import ELEMENTWISE
from jaxbandit.backends.lowering import lower
from jaxbandit.backends.machines import Machine, host
from jaxbandit.backends.nodes import Graph, Node, Region, Unsupported
from jaxbandit.backends.scalars import Builder

__all__ = ["Machine", "Program", "Unsupported", "grouped", "host", "lanes_for", "listing", "runs_last"]

COMPILED = "/jaxbandit/native_compile_duration"  # the event for listeners of `jax.monitoring`
MAX_LOOP_LENGTH = 2560  # instructions, so that a core keeps them decoded
_INSTRUCTIONS = {"threefry2x32": 70, "exp": 12, "log": 20, "erf_inv": 40}
_PLAY = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64)  # a call through this releases the GIL


def lanes_for(graph: Graph, machine: Machine | None = None) -> int:
    """Several registers' worth, to hide latency, while the hot loop's arrays and code fit in the caches."""
    loops = [node.regions[0] for node in graph.body.walk() if node.op == "loop"]
    bodies, width = [x for x in loops if not any(map(_is_open_ended, x.nodes))], (machine or host()).width
    if any(_largest(body) > 128 for body in bodies) or any(x.size > 10_000 for x in graph.own):
        return width
    length = max(map(_length, bodies), default=MAX_LOOP_LENGTH)
    return width * next((copies for copies in (8, 4) if copies * length <= MAX_LOOP_LENGTH), 2)


def _length(region: Region) -> int:
    """About how many instructions one register of runs takes. Branches count as rare."""
    length = 0
    for node in region.nodes:
        if node.op == "loop":
            length += _length(node.regions[0]) * node.params.get("length", 4)
        elif node.varies and (node.op in ELEMENTWISE or node.op.startswith(("reduce", "arg", "cum", "dot"))):
            sizes = [x.size for x in (*(node.outputs or [node]), *node.args)]
            length += max(sizes) * _INSTRUCTIONS.get(node.op, 1)
    return length


def _is_open_ended(node: Node) -> bool:
    """Whether this is a loop whose length the caller gives, as that of the rounds is."""
    return node.op == "loop" and "length" not in node.params and not node.outputs[0].varies


def _largest(region: Region) -> int:
    """The size of the largest array that each run works through in a region. Branches count as rare."""
    sizes = []
    for node in region.nodes:
        if node.op == "loop":
            sizes += [_largest(node.regions[0]), *(x.size for x in node.outputs if x.varies)]
        elif node.varies and (node.op in ELEMENTWISE or node.op == "dot_general"):
            sizes += [x.size for x in (node, *node.args) if x.varies]
    return max(sizes, default=0)


def _empty(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """An array that starts on a cache line, so that no vector straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(size + LINE, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.ctypes.data % LINE)


def grouped(array: Any, lanes: int) -> np.ndarray:
    """A copy of a (*shape, runs) array in the programs' layout. The last run fills any lanes left over."""
    *shape, runs = np.shape(array)
    groups = -(-runs // lanes)
    padded = (
        np.pad(array, [(0, 0)] * len(shape) + [(0, -runs % lanes)], "edge")
        if runs % lanes
        else np.asarray(array)
    )
    result = _empty((groups, *shape, lanes), padded.dtype)
    result[...] = np.moveaxis(padded.reshape(*shape, groups, lanes), -2, 0)
    return result


def runs_last(array: np.ndarray, dtype: Any = None) -> np.ndarray:
    """A copy of an array in the programs' layout, as (*shape, runs)."""
    groups, *shape, lanes = array.shape
    return np.array(np.moveaxis(array, 0, -2), dtype, order="C").reshape(*shape, groups * lanes)


def _assemble(graph: Graph, lanes: int, machine: Machine) -> tuple[Assembly, list[int]]:
    """The program's text, and each output's place among its arguments."""
    if lanes < 1 or lanes & (lanes - 1):
        raise ValueError(f"lanes must be a power of 2, not {lanes}")
    b = Builder(lanes, max(1, machine.registers * 3 // 4 // max(1, lanes // machine.width)))
    inputs, outputs = lower(graph, b)
    is_own = {buffer: i >= len(graph.shared) for i, buffer in enumerate(inputs)} | dict.fromkeys(
        outputs, True
    )
    return Assembly(b, machine, is_own, outputs), list(map(list(is_own).index, outputs))


def listing(graph: Graph, lanes: int, machine: Machine) -> str:
    """The program in the assembly language of any machine. Nothing is run."""
    text = _assemble(graph, lanes, machine)[0].text()
    with llvm.create_context() as context, llvm.parse_assembly(text, context) as module:
        module.verify()
        return machine.target().emit_assembly(module)


def _free(engine: Any, context: Any) -> None:
    engine.close()  # first, since its module lives in the context
    context.close()


class Program:
    """Machine code for a graph, freed with this object. Raises `Unsupported` if there can be none."""

    def __init__(self, graph: Graph, lanes: int, machine: Machine | None = None) -> None:
        machine, began = machine or host(), time.perf_counter()
        assembly, self._places = _assemble(graph, lanes, machine)
        self.lanes, self.scratch_bytes = lanes, assembly.scratch
        self._shared, self._own, outputs = (
            list(map(_type, nodes)) for nodes in (graph.shared, graph.own, graph.outputs)
        )
        inputs = len(self._shared) + len(self._own)
        self._fresh = [kind for kind, place in zip(outputs, self._places, strict=True) if place >= inputs]
        self._constants = [np.ascontiguousarray(buffer.data) for buffer in assembly.constants]
        context = llvm.create_context()
        module = llvm.parse_assembly(assembly.text(), context)
        module.verify()
        engine = llvm.create_mcjit_compiler(module, machine.target())
        weakref.finalize(self, _free, engine, context).atexit = False  # a thread may still be playing at exit
        engine.finalize_object()
        self._play = _PLAY(engine.get_function_address("play"))
        jax.monitoring.record_event_duration_secs(COMPILED, time.perf_counter() - began)

    def __call__(self, shared: Sequence[Any], own: Sequence[np.ndarray], groups: int) -> list[np.ndarray]:
        """The outputs. The arrays in `own` are overwritten and may be returned, so must not overlap."""
        arrays = [np.asarray(x, dtype, order="C") for x, (_, dtype) in zip(shared, self._shared, strict=True)]
        for x, (_, dtype) in zip(own, self._own, strict=True):
            is_usable = isinstance(x, np.ndarray) and x.flags.writeable and id(x) not in map(id, arrays)
            arrays.append(np.array(x, dtype, order="C", copy=None if is_usable else True))
        shapes = [shape for shape, _ in self._shared]
        shapes += [(groups, *shape, self.lanes) for shape, _ in self._own]
        if [x.shape for x in arrays] != shapes:
            raise ValueError(f"expected arrays of shapes {shapes}, not {[x.shape for x in arrays]}")
        arrays += [_empty((groups, *shape, self.lanes), dtype) for shape, dtype in self._fresh]
        arrays += [*self._constants, _empty((self.scratch_bytes,), np.uint8)]
        self._play((ctypes.c_void_p * len(arrays))(*(x.ctypes.data for x in arrays)), groups)
        return [arrays[place] for place in self._places]


def _type(node: Node) -> tuple[tuple[int, ...], np.dtype]:
    return node.shape, node.dtype
