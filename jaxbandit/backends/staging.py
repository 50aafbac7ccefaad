"""A builder for the compiler's rules whose program is played by JAX, with a (runs,) array for each value."""

import functools
import itertools
import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxbandit.backends.arrays import SMALL
from jaxbandit.backends.scalars import COMPARISONS, Block, Buffer, Builder, Index, Value, known


def spread(*xs: Any) -> list[Any]:
    """The arrays in one shape. Those with fewer axes lack the first ones."""
    shape = max(map(np.shape, xs), key=len)
    return [x if np.shape(x) == shape else jnp.broadcast_to(x, shape) for x in xs]


_OPERATIONS: dict[str, Callable[..., Any]] = {
    **{op: getattr(lax, op) for op in (*COMPARISONS, "add", "sub", "mul", "div", "rem", "neg", "abs")},
    **{op: getattr(lax, op) for op in ("min", "max", "sqrt")},
    **{op: getattr(lax, f"bitwise_{op}") for op in ("and", "or", "xor")},
    "fma": lambda x, y, z: lax.add(lax.mul(x, y), z),
    "select": lambda *xs: lax.select(*spread(*xs)),
    "shl": lax.shift_left,
    "shr": lambda x, by: jnp.right_shift(x, by),
}
_CASTS: dict[str, Any] = {"convert": lax.convert_element_type, "bitcast": lax.bitcast_convert_type}


@dataclass
class Program:
    """The steps of a block that its results need, as a function of what it `reads` and of its parameters."""

    reads: list[Value]  # from the blocks around it
    parameters: list[Value]
    steps: list[Value]
    results: list[Value]
    runs: int

    def __call__(self, read: Sequence[Any], *arguments: Any) -> list[Any]:
        arrays = dict(zip([*self.reads, *self.parameters], [*read, *arguments], strict=True))
        # A GPU gives arithmetic on shared numbers a kernel of its own. So each run does it for itself, on
        # copies that XLA cannot tell to be equal.
        copies, always = dict[Value, Any](), lax.iota(np.int32, self.runs) != -1

        def array(value: Value) -> Any:
            if value not in arrays:  # a constant, or an entry of a shared array
                arrays[value] = value.detail(*map(array, value.args)) if value.args else value.detail
            return arrays[value]

        def copy(value: Value) -> Any:
            if value.varies or value.op == "const":
                return array(value)
            if value not in copies:
                copies[value] = lax.select(*spread(always, array(value), value.dtype.type(0)))
            return copies[value]

        copied = set[Value]()
        for step in reversed(self.steps):
            if _is_elementwise(step) and (step.varies or step in copied):
                copied.update(step.args)
        for step in self.steps:
            is_elementwise = _is_elementwise(step)
            arrays[step] = _applied(step, map(copy if is_elementwise and step.varies else array, step.args))
            if is_elementwise and step in copied and not step.varies:
                copies[step] = _applied(step, map(copy, step.args))
        return [jnp.asarray(array(value)) for value in self.results]


def _is_elementwise(step: Value) -> bool:
    return step.op not in ("call", "entry")


def _applied(step: Value, args: Iterable[Any]) -> Any:
    if step.op in _CASTS:
        return _CASTS[step.op](*args, step.dtype)
    return (step.detail or _OPERATIONS[step.op])(*args)


class Staging(Builder):
    """It unrolls every loop that a rule asks for, and its buffers are lists of values."""

    def __init__(self, runs: int) -> None:
        super().__init__(lanes=2, accumulators=SMALL)
        self.runs = runs
        self._cells: dict[tuple[Buffer, int], Value] = {}
        self._effects: list[Value] = []

    def op(self, op: str, *operands: Any, **options: Any) -> Value:
        """XLA's min and max pass a NaN on, so the rules' four steps for them become one."""
        if op == "select" and len(test := operands[0].args) == 2 and operands[0].op == "ne":
            first, other = operands[1:]
            if test[0] is test[1] is first and getattr(other, "op", "") == "select":
                order, *pair = other.args
                if order.op in ("lt", "gt") and tuple(pair) == order.args and pair[0] is first:
                    return super().op("min" if order.op == "lt" else "max", *pair)
        return super().op(op, *operands, **options)

    def loop(self, enter: Value, firsts: Sequence[Value], varying: Any, step: Any) -> Sequence[Value]:
        while enter.detail:
            enter, firsts = step(*firsts)
        return firsts

    def store(self, buffer: Buffer, index: Index, value: Value) -> None:
        self._cells[buffer, known(index)] = value

    def load(self, buffer: Buffer, index: Index, *choice: Value, count: int = 0) -> Value:
        if type(index := known(sum(choice, index))) is Value:
            return self.chosen([self.load(buffer, i) for i in range(buffer.size)], index)
        return (
            self._cells[buffer, index]
            if buffer.data is None
            else self.const(buffer.data[index], buffer.dtype)
        )

    def chosen(self, values: Sequence[Value], index: Value) -> Value:
        return functools.reduce(
            lambda x, i: index.eq(i).where(values[i], x), range(1, len(values)), values[0]
        )

    def call(
        self, function: Any, *args: Value, dtype: Any, varies: bool | None = None, has_effects: bool = False
    ) -> Value:
        """Any JAX function. Its result may be an array of any shape, with the runs last if it varies."""
        block = self.block if has_effects else self.home(args)
        varies = any(arg.varies for arg in args) if varies is None else varies
        block.steps.append(value := Value(block, "call", dtype, args, function, varies))
        self._effects += [value] * has_effects
        return value

    def mapped(self, function: Any, args: Sequence[Value], dtypes: Sequence[Any]) -> list[Value]:
        """The results of an elementwise JAX function."""
        value = self.call(lambda *xs: function(*spread(*xs)), *args, dtype=dtypes[0])
        results = self.unpacked(value, [(x, value.varies) for x in dtypes]) if len(dtypes) > 1 else [value]
        for each in value, *results:
            each.op = "map"
        return results

    def unpacked(self, results: Value, kinds: Sequence[tuple[Any, bool]]) -> list[Value]:
        """Each result of a call that has several, given its type and whether it varies."""
        return [
            self.call(operator.itemgetter(i), results, dtype=dtype, varies=varies)
            for i, (dtype, varies) in enumerate(kinds)
        ]

    def entry(self, whole: Value, index: tuple[int, ...]) -> Value:
        """A shared one is sliced where it is used, so that a kernel reads one table, not many numbers."""

        def take(x: Any) -> Any:
            limits, runs = [i + 1 for i in index], x.shape[len(index) :]
            return lax.slice(x, [*index, *[0] * len(runs)], [*limits, *runs]).reshape(runs)

        def make() -> Value:
            value = self.call(take, whole, dtype=whole.dtype)
            value.op = "call" if whole.varies else "entry"
            return value

        return self.once((whole, index), self.home([whole]), make)

    def program(
        self, likes: Sequence[Any], build: Callable[..., list[Value]], is_loop: bool = False
    ) -> Program:
        """`build(*parameters)`, in a block of its own."""
        block = self.block = Block(self, self.block, is_loop)
        parameters = [Value(block, "parameter", like.dtype, (), None, like.varies) for like in likes]
        results = build(*parameters)
        self.block, block.is_open = block.parent, False
        needed, waiting = dict[Value, None](), results + [x for x in self._effects if x.block is block]
        while waiting:
            if (value := waiting.pop()) not in needed:
                needed[value] = None
                waiting += value.args if value.block is block or value.op == "entry" else ()
        reads = [x for x in needed if x.block is not block and x.op not in ("const", "entry")]
        return Program(reads, parameters, [x for x in block.steps if x in needed], results, self.runs)

    def control(
        self, function: Any, args: Sequence[Value], programs: list[Program], has_effects: bool
    ) -> Value:
        """A call of `function(*args, ...)`, which is then given a list of what each program reads."""

        def grouped(*arrays: Any) -> Any:
            rest = iter(arrays[len(args) :])
            return function(
                *arrays[: len(args)], *(list(itertools.islice(rest, len(x.reads))) for x in programs)
            )

        reads = [value for program in programs for value in program.reads]
        return self.call(grouped, *args, *reads, dtype=None, has_effects=has_effects)
