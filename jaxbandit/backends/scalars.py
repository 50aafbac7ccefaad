"""A program on single numbers, with loops and buffers.

As it is built, work is folded, shared and hoisted.
"""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

BOOL, INT, WORD, FLOAT, DOUBLE = map(np.dtype, ("bool", "int32", "uint32", "float32", "float64"))
COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")

_TINY = np.finfo(FLOAT).tiny
_COMMUTATIVE = {"add", "mul", "and", "or", "xor", "min", "max", "eq", "ne"}
_FOLDS: dict[str, Callable[..., Any]] = {
    **{name: getattr(operator, name) for name in (*COMPARISONS, "add", "sub", "mul", "neg", "xor")},
    **{"and": operator.and_, "or": operator.or_, "shl": operator.lshift, "shr": operator.rshift},
    **{"min": np.minimum, "max": np.maximum, "rem": np.fmod, "abs": abs},
    "div": lambda a, b: a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b,
}


def _operator(op: str, is_reflected: bool = False) -> Callable[..., Any]:
    return lambda a, b: a.builder.op(op, b, a) if is_reflected else a.builder.op(op, a, b)


class Value:
    """One number of each run. The operators build more of the program, but for `==`, which is identity."""

    __slots__ = ("args", "block", "builder", "detail", "dtype", "op", "varies")
    __array_ufunc__ = None  # so that NumPy's numbers leave arithmetic to these operators

    def __init__(self, block: "Block", op: str, dtype: Any, args: Any, detail: Any, varies: bool) -> None:
        self.block, self.builder, self.op, self.dtype = block, block.builder, op, dtype
        self.args, self.detail, self.varies = args, detail, varies

    __add__, __sub__, __mul__, __truediv__ = map(_operator, ("add", "sub", "mul", "div"))
    __radd__, __rsub__, __rmul__, __rtruediv__ = (_operator(op, True) for op in ("add", "sub", "mul", "div"))
    __and__, __or__, __xor__, __lshift__, __rshift__ = map(_operator, ("and", "or", "xor", "shl", "shr"))
    __lt__, __le__, __gt__, __ge__, eq, ne = map(_operator, ("lt", "le", "gt", "ge", "eq", "ne"))

    def __neg__(self) -> "Value":
        return self.builder.op("neg", self)

    def __abs__(self) -> "Value":
        return self.builder.op("abs", self)

    def __invert__(self) -> "Value":
        return self ^ ~self.dtype.type(0)

    def __bool__(self) -> bool:
        raise TypeError("a value is not known until the program runs")

    def where(self, if_true: Any, if_false: Any) -> "Value":
        return self.builder.op("select", self, if_true, if_false)

    def astype(self, dtype: Any) -> "Value":
        """A float must fit the integer that it becomes."""
        return self if dtype == self.dtype else self.builder.op("convert", self, dtype=dtype)

    def view(self, dtype: Any) -> "Value":
        return self if dtype == self.dtype else self.builder.op("bitcast", self, dtype=dtype)


Index = Any  # an int, or an int32 `Value`


def known(index: Index) -> Index:
    """An int, if the value is known before the program runs."""
    return int(index.detail) if type(index) is Value and index.op == "const" else index


@dataclass(eq=False)
class Buffer:
    """Numbers in memory. If they vary, each entry is a number for every lane, side by side."""

    size: int
    dtype: np.dtype
    varies: bool
    mask: Value | None = None  # the lanes that were active when it was made
    is_writable: bool = True
    data: np.ndarray | None = None  # a constant's entries
    version: int = 0


@dataclass(eq=False, repr=False)
class Block:
    """Steps that run if `enter` is true, and then for as long as `again` is, if it is a loop."""

    builder: "Builder"
    parent: Any = None
    is_loop: bool = False
    mask: Value | None = None  # the lanes whose results count, where None is all
    is_open: bool = True
    steps: list[Any] = field(default_factory=list)
    enter: Any = None
    again: Any = None
    firsts: Sequence[Value] = ()
    carries: Sequence[Value] = ()
    nexts: Sequence[Value] = ()
    results: Sequence[Value] = ()

    def __post_init__(self) -> None:
        self.depth: int = self.parent.depth + 1 if self.parent else 0
        self.floor: Block = self.parent.floor if self.is_loop else self  # work is hoisted no further out


class Builder:
    """Its operations are a processor's: shifts, integer divisions and indices must be in range."""

    def __init__(self, lanes: int, accumulators: int) -> None:
        self.lanes, self.accumulators = lanes, accumulators  # how many sums the registers can hold at once
        self.top = self.block = Block(self)
        self._made: dict[Any, Any] = {}

    def const(self, number: Any, dtype: np.dtype = INT) -> Value:
        if type(number) is Value:
            return number
        number = dtype.type(number)
        key = dtype, number.tobytes()
        if key not in self._made:
            self._made[key] = Value(self.top, "const", dtype, (), number, False)
        return self._made[key]

    def op(self, op: str, *operands: Any, dtype: Any = None, detail: Any = None) -> Value:
        """A pure operation. Plain numbers take the type of the values beside them."""
        like = next((x.dtype for x in operands[op == "select" :] if type(x) is Value), dtype or INT)
        args = tuple([x if type(x) is Value else self.const(x, like) for x in operands])
        if op in _COMMUTATIVE and args[0].op == "const":
            args = args[::-1]
        dtype = BOOL if op in COMPARISONS else like if dtype is None else dtype
        simpler = self._simplified(op, args, dtype)
        if simpler is not None:
            return simpler
        key = op, args, dtype, detail
        value = self._made.get(key)
        if value is None or not value.block.is_open:
            block, varies = self.home(args), op != "any" and any(arg.varies for arg in args)
            value = self._made[key] = Value(block, op, dtype, args, detail, varies)
            block.steps.append(value)
        return value

    def home(self, values: Sequence[Value]) -> Block:
        """The outermost block in which these all exist, but inside any branch."""
        block = self.block.floor
        for value in values:
            if value.block.depth > block.depth:
                block = value.block
        return block

    def _simplified(self, op: str, args: tuple[Value, ...], dtype: np.dtype) -> Value | None:
        first, last = args[0], args[-1]
        if op == "select":
            if first.op == "const" or args[1] is last:
                return args[1] if first.detail else last
            return None
        if op == "any":
            return None if first.varies else first
        if op == "fma":  # not folded, since NumPy would round twice
            return None
        if last.op != "const":
            return self._offset_outside(op, first, last) if dtype == INT else None
        if first.op == "const":
            if op == "bitcast":
                return self.const(first.detail.view(dtype), dtype)
            numbers = [_flushed(arg.detail) for arg in args]
            if op == "convert":
                return self.const(numbers[0].astype(dtype), dtype)
            return self.const(_flushed(_FOLDS[op](*numbers)), dtype) if op in _FOLDS else None
        if op in ("mul", "div") and last.detail == 1:
            return first
        if dtype.kind == "f":
            return None
        if op in ("add", "sub", "or", "xor", "shl", "shr", "and", "mul") and not last.detail:
            return last if op in ("and", "mul") else first
        if op in ("and", "or") and dtype == BOOL:
            return first if op == "and" else last
        return self._offset_outside(op, first, last) if dtype == INT else None

    def _offset_outside(self, op: str, first: Value, last: Value) -> Value | None:
        """Keep an index as a value plus a constant, so that neighbouring entries share one address."""
        if op == "add" and _has_offset(last):
            return first + last.args[0] + last.args[1]
        if op == "add" and _has_offset(first):
            base, offset = first.args
            return base + (offset + last) if last.op == "const" else base + last + offset
        if op == "mul" and _has_offset(first) and last.op == "const":
            return first.args[0] * last + first.args[1] * last
        return None

    def buffer(self, size: int, dtype: np.dtype, varies: bool, **fields: Any) -> Buffer:
        return Buffer(size, dtype, varies and self.lanes > 1, self.block.mask, **fields)

    def _address(self, index: Index) -> tuple[Value, int]:
        index = self.const(index)
        if index.op == "const":
            return self.const(0), known(index)
        return (index.args[0], known(index.args[1])) if _has_offset(index) else (index, 0)

    def load(self, buffer: Buffer, index: Index, *choice: Value, count: int = 0) -> Value:
        """An entry. Given a `choice` below `count`, each lane takes the entry that many further on.

        Loads are never hoisted: a number that waits outside a loop would only be stored and loaded again.
        """
        base, offset = self._address(index)
        if buffer.data is not None and base.op == "const" and not choice:
            return self.const(buffer.data[offset], buffer.dtype)
        key = buffer, buffer.version, base, offset, choice, count, self.block
        if key not in self._made:
            varies, op = buffer.varies or base.varies or bool(choice), "lookup" if choice else "load"
            value = Value(self.block, op, buffer.dtype, (base, *choice), (buffer, offset, count), varies)
            self._made[key] = value
            self.block.steps.append(value)
        return self._made[key]

    def store(self, buffer: Buffer, index: Index, value: Value) -> None:
        """Lanes that have been switched off since the buffer was made keep what they had."""
        base, offset = self._address(index)
        assert value.dtype == buffer.dtype
        assert buffer.is_writable
        assert buffer.varies or not (value.varies or base.varies)
        mask = [self.block.mask] if buffer.varies and self.block.mask is not buffer.mask else []
        buffer.version += 1
        step = Value(
            self.block, "store", buffer.dtype, (base, value, *mask), (buffer, offset, 0), buffer.varies
        )
        self.block.steps.append(step)

    def once(self, key: Any, block: Block, make: Callable[[], Any]) -> Any:
        """What `make` builds at the end of an enclosing block, or has built where it can still be seen."""
        if key not in self._made or not self._made[key][0].is_open:
            inner, self.block = self.block, block
            self._made[key] = block, make()
            self.block = inner
        return self._made[key][1]

    def loop(
        self,
        enter: Value,
        firsts: Sequence[Value],
        varying: Sequence[bool],
        step: Callable[..., tuple[Value, Sequence[Value]]],
    ) -> Sequence[Value]:
        """The last carries, where `step(*carries)` gives whether to go on, and the next ones."""
        block = Block(self, self.block, True, self.block.mask, enter=enter, firsts=firsts)
        block.carries = self._joins(block, "carry", block, varying)
        self.block = block
        block.again, block.nexts = step(*block.carries)
        assert all(old.varies or not new.varies for old, new in zip(block.carries, block.nexts, strict=True))
        return self._close(block, varying)

    def when(
        self, condition: Value, body: Callable[[], Sequence[Value]], otherwise: Sequence[Value]
    ) -> Sequence[Value]:
        """`body()` in the lanes where the condition holds. It is skipped if there are none."""
        mask = self.active(condition) if condition.varies else self.block.mask
        enter = self.op("any", mask if condition.varies else condition)
        block = self.block = Block(self, self.block, False, mask, enter=enter, firsts=otherwise)
        pairs = list(zip(body(), otherwise, strict=True))
        block.nexts = [condition.where(new, old) if condition.varies else new for new, old in pairs]
        return self._close(block, [condition.varies or new.varies or old.varies for new, old in pairs])

    def active(self, condition: Value) -> Value:
        return condition if self.block.mask is None else condition & self.block.mask

    def _close(self, block: Block, varying: Sequence[bool]) -> Sequence[Value]:
        assert [value.dtype for value in block.firsts] == [value.dtype for value in block.nexts]
        self.block, block.is_open = block.parent, False
        self.block.steps.append(block)
        block.results = self._joins(self.block, "result", block, varying)
        return block.results

    def _joins(self, home: Block, op: str, block: Block, varying: Sequence[bool]) -> list[Value]:
        pairs = enumerate(zip(block.firsts, varying, strict=True))
        return [
            Value(home, op, x.dtype, (), (block, i), varies and self.lanes > 1) for i, (x, varies) in pairs
        ]


def _has_offset(value: Value) -> bool:
    return value.op == "add" and value.args[1].op == "const"


def _flushed(number: Any) -> Any:
    """As the processor is told to, take numbers below the normal range as 0."""
    return number * FLOAT.type(0) if number.dtype == FLOAT and abs(number) < _TINY else number


def needed(top: Block, outputs: Sequence[Buffer]) -> set[Any]:
    """The values, blocks and buffers on which the outputs depend."""
    stores: dict[Buffer, list[Value]] = {}
    blocks = [top]
    for block in blocks:
        for step in block.steps:
            if type(step) is Block:
                blocks.append(step)
            elif step.op == "store":
                stores.setdefault(step.detail[0], []).append(step)
    found: set[Any] = {None}
    waiting: list[Any] = list(outputs)
    while waiting:
        item = waiting.pop()
        if item in found:
            continue
        found.add(item)
        if type(item) is Buffer:
            waiting += stores.get(item, ())
        elif type(item) is Block:
            waiting += item.parent, item.enter, item.again
        elif item.op in ("carry", "result"):
            block, i = item.detail
            waiting += block, block.firsts[i], block.nexts[i]
        else:
            waiting += item.block, *item.args, item.detail[0] if item.op in ("load", "lookup") else None
    return found
