"""Functions for one run, compiled for many. Every back end means what `jit(vmap(...))` means."""

import functools
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from typing import Any, Literal, NamedTuple
from weakref import WeakKeyDictionary

import jax
import numpy as np

from jaxbandit.backends import graph, native, xla
from jaxbandit.backends.devices import available_devices
from jaxbandit.backends.stack import Stack, is_key, plain_leaves

Backend = Literal["auto", "vmap"]
# So many sets of compiled programs are kept. Older ones are freed.
KEPT = 128


class Stages(NamedTuple):
    """What each run does. `shared` is a pytree of arrays, and `options` go to the step, or else the start."""

    start: Callable[..., Any]  # (shared, the run's number) -> a state
    step: Callable[..., Any] | None = None  # (shared, state, first, stop, *options) -> a state like it
    finish: Callable[..., Any] | None = None  # (shared, state) -> the result
    options: tuple[Hashable, ...] = ()


class Batch(ABC):
    """The stages, compiled for the runs of every tree in a stack. A state is held as the back end likes."""

    name: str
    reason: str = ""  # what kept it off a faster back end

    @abstractmethod
    def start(self, stack: Stack, runs: np.ndarray, device: Any) -> Any: ...

    @abstractmethod
    def step(self, stack: Stack, state: Any, first: int, stop: int) -> Any:
        """The old state may be overwritten."""

    @abstractmethod
    def finish(self, stack: Stack, state: Any) -> list[Any]:
        """Each tree's result, with the runs last. There may be more runs than were started."""

    @abstractmethod
    def restored(self, like: Any, saved: list[np.ndarray]) -> Any:
        """A state like this one, from what `saved` gave."""

    def saved(self, state: Any) -> list[np.ndarray]:
        return [np.array(leaf) for leaf in jax.tree.leaves(state)]


class FlatStages:
    """The stages as functions from lists of plain arrays to such lists. Keys are held as their data."""

    def __init__(self, stages: Stages, shape: Any) -> None:
        self.stages, (self.structure, types) = stages, shape
        self._types = [jax.ShapeDtypeStruct(*each) for each in types]
        self.shared = (
            jax.eval_shape(plain_leaves, self._types) if any(map(is_key, self._types)) else self._types
        )
        self.state: Any = None  # its pytree of shapes, once `start` has been traced
        self.result: Any = None

    def start(self, shared: list[Any], own: list[Any]) -> list[Any]:
        options = () if self.stages.step else self.stages.options
        state = self.stages.start(self._tree(shared), *own, *options)
        self.state = self.result = jax.tree.map(
            lambda leaf: jax.ShapeDtypeStruct(leaf.shape, leaf.dtype), state
        )
        return plain_leaves(state)

    def step(self, shared: list[Any], own: list[Any]) -> list[Any]:
        assert self.stages.step
        return plain_leaves(
            self.stages.step(self._tree(shared[:-2]), self._state(own), *shared[-2:], *self.stages.options)
        )

    def finish(self, shared: list[Any], own: list[Any]) -> list[Any]:
        assert self.stages.finish
        result = self.stages.finish(self._tree(shared), self._state(own))
        self.result = jax.tree.map(lambda _: 0, result)
        return plain_leaves(result)

    def unflatten(self, result: list[Any]) -> Any:
        return jax.tree.unflatten(jax.tree.structure(self.result), result)

    def _tree(self, shared: list[Any]) -> Any:
        return jax.tree.unflatten(self.structure, _typed(self._types, shared))

    def _state(self, own: list[Any]) -> Any:
        return _typed(self.state, own)


class Native(Batch):
    """Machine code for this CPU, with a run in each SIMD lane. The trees are played one after another."""

    name = "native"

    def __init__(self, flat: FlatStages, most_lanes: int) -> None:
        start = graph.trace(flat.start, flat.shared, [jax.ShapeDtypeStruct((), np.uint32)])
        state = [jax.ShapeDtypeStruct(node.shape, node.dtype) for node in start.outputs]
        rounds = [jax.ShapeDtypeStruct((), np.int32)] * 2
        step = flat.stages.step and graph.trace(flat.step, flat.shared + rounds, state)
        finish = flat.stages.finish and graph.trace(flat.finish, flat.shared, state)
        self.flat, self.lanes = flat, min(most_lanes, native.lanes_for(step or start))
        self._start = native.Program(start, self.lanes)
        self._step = native.Program(step, self.lanes) if step else None
        self._finish = native.Program(finish, self.lanes) if finish else None

    def start(self, stack: Stack, runs: np.ndarray, device: Any) -> Any:
        groups = -(-len(runs) // self.lanes)
        return [self._start(shared, [native.grouped(runs, self.lanes)], groups) for shared in stack.leaves]

    def step(self, stack: Stack, state: Any, first: int, stop: int) -> Any:
        assert self._step
        return [
            self._step([*shared, first, stop], own, len(own[0]))
            for shared, own in zip(stack.leaves, state, strict=True)
        ]

    def finish(self, stack: Stack, state: Any) -> list[Any]:
        if self._finish:
            state = [
                self._finish(shared, own, len(own[0]))
                for shared, own in zip(stack.leaves, state, strict=True)
            ]
        return [self.flat.unflatten(list(map(native.runs_last, own))) for own in state]

    def saved(self, state: Any) -> list[np.ndarray]:
        return list(map(native.runs_last, jax.tree.leaves(state)))  # another CPU may have other lanes

    def restored(self, like: Any, saved: list[np.ndarray]) -> Any:
        likes, structure = jax.tree.flatten(like)
        arrays = (array[..., : len(old) * self.lanes] for array, old in zip(saved, likes, strict=True))
        return jax.tree.unflatten(structure, [native.grouped(array, self.lanes) for array in arrays])


class Mapped(Batch):
    """`jit(vmap(...))`, with the runs on the last axis and the trees, if there are several, on the first."""

    name = "vmap"

    def __init__(self, flat: FlatStages, varying: tuple[bool, ...], size: int) -> None:
        self.flat, self.size = flat, size
        self._placed: WeakKeyDictionary[Stack, dict[Any, list[Any]]] = WeakKeyDictionary()

        def compiled(function: Callable[..., list[Any]], extra: int, own_axis: int | None) -> Any:
            batched = self.over_runs(function)
            if size > 1:
                axes = [0 if varies else None for varies in varying] + [None] * extra
                batched = jax.vmap(batched, (axes, own_axis), axis_size=size)
            return jax.jit(batched, keep_unused=True, donate_argnums=(1,) if extra else ())

        self._start, self._step, self._finish = (
            compiled(flat.start, 0, None),
            compiled(flat.step, 2, 0),
            compiled(flat.finish, 0, 0),
        )

    @staticmethod
    def over_runs(function: Callable[..., list[Any]]) -> Callable[..., list[Any]]:
        return jax.vmap(function, (None, -1), -1)

    def start(self, stack: Stack, runs: np.ndarray, device: Any) -> Any:
        return self._start(self._shared(stack, device), [jax.device_put(runs, device)])

    def step(self, stack: Stack, state: Any, first: int, stop: int) -> Any:
        return self._step([*self._shared(stack, _device(state)), np.int32(first), np.int32(stop)], state)

    def finish(self, stack: Stack, state: Any) -> list[Any]:
        if self.flat.stages.finish:
            state = self._finish(self._shared(stack, _device(state)), state)
        state = self._joined(state)
        return [
            self.flat.unflatten([x[at] for x in state] if self.size > 1 else state) for at in range(self.size)
        ]

    def restored(self, like: Any, saved: list[np.ndarray]) -> Any:
        return [
            jax.device_put(new.view(old.dtype), old.device, may_alias=False)
            for new, old in zip(saved, like, strict=True)
        ]

    @staticmethod
    def _joined(state: Any) -> list[Any]:
        return state

    def _shared(self, stack: Stack, device: Any) -> list[Any]:
        """Many tiles share a stack, whose tables should reach each device once."""
        if device not in (copies := self._placed.setdefault(stack, {})):
            leaves = stack.leaves[0]
            if self.size > 1:
                columns = zip(zip(*stack.leaves, strict=True), stack.varying, strict=True)
                leaves = [np.stack(column) if varies else column[0] for column, varies in columns]
            copies[device] = jax.device_put(leaves, device)
        return copies[device]


class Fused(Mapped):
    """The same, in the form that an accelerator runs in the fewest kernels."""

    name = "xla"

    @staticmethod
    def over_runs(function: Callable[..., list[Any]]) -> Callable[..., list[Any]]:
        return functools.partial(xla.for_runs, function)

    def saved(self, state: Any) -> list[np.ndarray]:
        return super().saved(self._joined(state))  # as the other back ends save it

    def restored(self, like: Any, saved: list[np.ndarray]) -> Any:
        pairs = zip(like, saved, strict=True)
        held = [old.holding(new) if isinstance(old, xla.Split) else new for old, new in pairs]
        leaves, structure = jax.tree.flatten(like)
        return jax.tree.unflatten(structure, super().restored(leaves, jax.tree.leaves(held)))

    @staticmethod
    @jax.jit
    def _joined(state: Any) -> list[Any]:
        return [x.joined() if isinstance(x, xla.Split) else x for x in state]


def batch_for(
    stages: Stages, stack: Stack, platform: str, backend: Backend = "auto", most_lanes: int = 64
) -> Batch:
    """The fastest back end that can play these stages on this kind of device, unless "vmap" is asked for."""
    is_x64, reason = jax.enable_x64.value, ""
    if backend == "auto" and platform == "cpu":
        if isinstance(found := _once(_native, stages, stack.shape, most_lanes, is_x64), Batch):
            return found
        reason = found
    size, kind = len(stack.trees), Fused if backend == "auto" and platform != "cpu" else Mapped
    return _once(_mapped, kind, stages, stack.shape, stack.varying if size > 1 else (), size, reason, is_x64)


def _device(state: Any) -> Any:
    return jax.tree.leaves(state)[0].device


def _native(stages: Stages, shape: Any, most_lanes: int, is_x64: bool) -> Batch | str:
    try:
        return Native(FlatStages(stages, shape), most_lanes)
    except graph.Unsupported as error:
        return str(error)


def _mapped(
    kind: type[Mapped], stages: Stages, shape: Any, varying: Any, size: int, reason: str, is_x64: bool
) -> Batch:
    batch = kind(FlatStages(stages, shape), varying, size)
    batch.reason = reason
    return batch


@functools.lru_cache(KEPT)
def _slot(*key: Hashable) -> tuple[threading.Lock, list[Any]]:
    return threading.Lock(), []


def _once(make: Callable[..., Any], *arguments: Hashable, _finding: Any = threading.Lock()) -> Any:  # noqa: B008
    """Threads that need the same programs wait for one of them to compile."""
    with _finding:
        lock, made = _slot(make, *arguments)
    with lock:
        if not made:
            made.append(make(*arguments))
    return made[0]


def _typed(likes: Any, plain: list[Any]) -> Any:
    """The inverse of `plain_leaves`."""
    leaves, structure = jax.tree.flatten(likes)
    typed = [
        jax.random.wrap_key_data(x, dtype=like.dtype) if is_key(like) else x
        for x, like in zip(plain, leaves, strict=True)
    ]
    return jax.tree.unflatten(structure, typed)


def run_once(stages: Stages, shared: Any, runs: np.ndarray) -> Any:
    """The result of stages that have no step, on the default device, as NumPy arrays with the runs last."""
    device, stack = available_devices()[0], Stack.of(shared)
    batch = batch_for(stages, stack, device.platform, most_lanes=1 << (len(runs) - 1).bit_length())
    (result,) = batch.finish(stack, batch.start(stack, runs, device))
    return jax.tree.map(lambda leaf: np.asarray(leaf)[..., : len(runs)], result)
