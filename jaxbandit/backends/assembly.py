"""A scalar program as LLVM's text. A value that varies is one vector for each register's worth of lanes."""

import itertools
import struct
from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxbandit.backends.machines import Machine
from jaxbandit.backends.nodes import Unsupported
from jaxbandit.backends.scalars import BOOL, COMPARISONS, FLOAT, Block, Buffer, Builder, Value, needed

_FLOAT_INTRINSICS = {"fma": "fmuladd", "abs": "fabs", **{op: op for op in ("sqrt", "floor", "ceil", "rint")}}


def _element(dtype: np.dtype) -> str:
    return "i1" if dtype == BOOL else _in_memory(dtype)


def _in_memory(dtype: np.dtype) -> str:
    return f"i{8 * dtype.itemsize}" if dtype.kind != "f" else "float" if dtype == FLOAT else "double"


def _literal(number: Any) -> str:
    if number.dtype.kind == "f":
        return f"0x{struct.pack('>d', number).hex()}"
    return str(int(number))


def _mangled(kind: str) -> str:
    """A type, as the names of intrinsics spell it."""
    return (
        kind.strip("<>")
        .replace(" x ", "")
        .replace("float", "f32")
        .replace("double", "f64")
        .replace("ptr", "p0")
        .join(("v" * ("<" in kind), ""))
    )


class Assembly:
    """`group` plays one group of lanes. It finds buffer i at `pointers[i]`, plus `strides[i]` for each group.

    The arguments come first among the pointers, then the `constants`, then `scratch` bytes of working memory.
    """

    def __init__(
        self, b: Builder, machine: Machine, arguments: dict[Buffer, bool], outputs: Sequence[Buffer]
    ) -> None:
        self.machine, self.lanes, self.width = machine, b.lanes, min(b.lanes, machine.width)
        self.parts = range(b.lanes // self.width)
        self.needed = needed(b.top, outputs)
        self.lines: list[str] = []
        self.declarations: dict[str, None] = {}
        self.names: dict[Any, Any] = {}
        self.scopes: list[dict[Any, str]] = [{}]
        self.counter = itertools.count()
        self.label = "entry"
        buffers = [item for item in dict.fromkeys(self._buffers(b.top)) if item not in arguments]
        self.constants = [buffer for buffer in buffers if buffer.data is not None]
        self.scratch = 0
        for i, buffer in enumerate([*arguments, *self.constants]):
            stride = self._bytes(buffer) * arguments.get(buffer, False)
            self.names[buffer] = self._step("i8", self._pointer(i), self.emit(f"mul i64 %group, {stride}"))
        scratch = self._pointer(len(arguments) + len(self.constants))
        for buffer in buffers:
            if buffer.data is None:
                self.names[buffer] = self._step("i8", scratch, self.scratch)
                self.scratch += -(-self._bytes(buffer) // 64) * 64
        self._steps(b.top)

    def text(self) -> str:
        head = "define internal void @group(ptr %pointers, i64 %group) noinline nounwind alignstack(64) {\nentry:"
        return "\n".join([head, *self.lines, "ret void\n}", self.machine.entry_point(), *self.declarations])

    def _buffers(self, block: Block) -> Any:
        for step in block.steps:
            if step in self.needed and type(step) is Block:
                yield from self._buffers(step)
            elif step in self.needed and step.op in ("load", "lookup", "store"):
                yield step.detail[0]

    def _bytes(self, buffer: Buffer) -> int:
        count = buffer.size * (self.lanes if buffer.varies else 1)
        if count >= 2**31:
            raise Unsupported(f"an array of {buffer.size} entries")
        return count * buffer.dtype.itemsize

    def _pointer(self, number: int) -> str:
        return self.emit(f"load ptr, ptr {self._step('ptr', '%pointers', number)}")

    def emit(self, instruction: str) -> str:
        name = f"%v{next(self.counter)}"
        self.lines.append(f"{name} = {instruction}")
        return name

    def shared(self, instruction: str) -> str:
        """A pure instruction, unless it is in this block or one around it already."""
        for scope in self.scopes:
            if instruction in scope:
                return scope[instruction]
        self.scopes[-1][instruction] = self.emit(instruction)
        return self.scopes[-1][instruction]

    def call(self, result: str, name: str, *args: tuple[str, Any]) -> str:
        self.declarations[f"declare {result} @{name}({', '.join(kind for kind, _ in args)})"] = None
        instruction = f"call {result} @{name}({', '.join(f'{kind} {arg}' for kind, arg in args)})"
        return self.emit(instruction) if result != "void" else self.lines.append(instruction) or ""

    def vector(self, element: str, varies: bool = True) -> str:
        return f"<{self.width} x {element}>" if varies else element

    def _listed(self, element: str, items: Any) -> str:
        return f"<{', '.join(f'{element} {item}' for item in items)}>"

    def _uniform(self, element: str, item: Any, varies: bool = True) -> str:
        return self._listed(element, [item] * self.width) if varies else str(item)

    def operand(self, value: Value, part: int, varies: bool) -> str:
        element = _element(value.dtype)
        if value.op == "const":
            return self._uniform(element, _literal(value.detail), varies)
        if value.varies or not varies:
            return self.names[value][part if value.varies else 0]
        kind = self.vector(element)
        first = self.shared(f"insertelement {kind} poison, {element} {self.names[value][0]}, i32 0")
        return self.shared(
            f"shufflevector {kind} {first}, {kind} poison, {self.vector('i32')} zeroinitializer"
        )

    def _parts(self, value: Value) -> range:
        return self.parts if value.varies else range(1)

    def _steps(self, block: Block) -> None:
        for step in block.steps:
            if step not in self.needed:
                continue
            if type(step) is Block:
                self._block(step)
            else:
                method = getattr(self, f"_{step.op}", self._arithmetic)
                self.names[step] = [method(step, part) for part in self._parts(step)]

    def _block(self, block: Block) -> None:
        number = next(self.counter)
        joins = [value for value in (*block.carries, *block.results) if value in self.needed]

        def incoming(values: Sequence[Value]) -> list[str]:
            parts = ((join, part) for join in joins for part in self._parts(join))
            return [
                f"[{self.operand(values[join.detail[1]], part, join.varies)}, %{self.label}]"
                for join, part in parts
            ]

        for join in joins:
            self.names[join] = [f"%v{next(self.counter)}" for _ in self._parts(join)]
        firsts = incoming(block.firsts)
        targets = f"label %inside{number}, label %after{number}"
        self.lines += f"br i1 {self.operand(block.enter, 0, False)}, {targets}", f"inside{number}:", ""
        head, self.label = len(self.lines) - 1, f"inside{number}"
        self.scopes.append({})
        self._steps(block)
        nexts = incoming(block.nexts)
        self.scopes.pop()
        leave = (
            f"br i1 {self.operand(block.again, 0, False)}, {targets}"
            if block.is_loop
            else f"br label %after{number}"
        )
        self.lines += leave, f"after{number}:"
        self.label = f"after{number}"
        named = [(join, name) for join in joins for name in self.names[join]]
        for (join, name), first, following in zip(named, firsts, nexts, strict=True):
            phi = f"{name} = phi {self.vector(_element(join.dtype), join.varies)} {first}, {following}"
            if join.op == "carry":
                self.lines[head] += phi + "\n"
            else:
                self.lines.append(phi)

    def _arithmetic(self, value: Value, part: int) -> str:
        op, source, varies = value.op, value.args[-1].dtype, value.varies
        args = [
            self.operand(arg, part, varies and (op != "select" or i > 0 or arg.varies))
            for i, arg in enumerate(value.args)
        ]
        kind, sign = self.vector(_element(source), varies), {"f": "f", "i": "s"}.get(source.kind, "u")
        if op == "select":
            return self.emit(
                f"select {self.vector('i1', value.args[0].varies)} {args[0]}, {kind} {args[1]}, {kind} {args[2]}"
            )
        if op in ("convert", "bitcast"):
            target = self.vector(_element(value.dtype), varies)
            return (
                args[0]
                if target == kind
                else self.emit(f"{_conversion(op, source, value.dtype)} {kind} {args[0]} to {target}")
            )
        if op == "neg":
            return self.emit(
                f"fneg {kind} {args[0]}" if sign == "f" else f"sub {kind} zeroinitializer, {args[0]}"
            )
        if op in COMPARISONS:
            op = (
                f"fcmp {'u' if op == 'ne' else 'o'}{op}"
                if sign == "f"
                else f"icmp {sign * (op not in ('eq', 'ne'))}{op}"
            )
        elif op in ("abs", "ctlz") and sign != "f":
            return self.call(kind, f"llvm.{op}.{_mangled(kind)}", (kind, args[0]), ("i1", 0))
        elif op in ("min", "max", "ctpop", *_FLOAT_INTRINSICS):
            name = _FLOAT_INTRINSICS.get(op, op if op == "ctpop" else sign + op)
            return self.call(kind, f"llvm.{name}.{_mangled(kind)}", *((kind, arg) for arg in args))
        elif op == "shr":
            op = "ashr" if sign == "s" else "lshr"
        elif sign == "f" or op in ("div", "rem"):
            op = sign + op
        return self.emit(f"{op} {kind} {', '.join(args)}")

    def _ldexp(self, value: Value, part: int) -> str:
        """x 2^n, for a whole n of at most 250 either way. It is exact, so both ways give the same bits."""
        x, power = (self.operand(arg, part, value.varies) for arg in value.args)
        floats, ints = self.vector("float", value.varies), self.vector("i32", value.varies)
        if value.varies and self.width == 16:
            args = (floats, x), (floats, power), (floats, x), ("i16", -1), ("i32", 4)
            return self.call(floats, "llvm.x86.avx512.mask.scalef.ps.512", *args)
        shifted = self.emit(
            f"fadd {floats} {power}, {self._uniform('float', _literal(np.float32(1.5 * 2**23 + 254)), value.varies)}"
        )
        both = self.emit(f"bitcast {floats} {shifted} to {ints}")  # its low bits are the sum of two exponents
        half = self.emit(f"lshr {ints} {both}, {self._uniform('i32', 1, value.varies)}")
        for exponent in half, self.emit(f"sub {ints} {both}, {half}"):
            bits = self.emit(f"shl {ints} {exponent}, {self._uniform('i32', 23, value.varies)}")
            x = self.emit(f"fmul {floats} {x}, {self.emit(f'bitcast {ints} {bits} to {floats}')}")
        return x

    def _call(self, value: Value, part: int) -> str:
        args, kind = [self.operand(arg, part, value.varies) for arg in value.args], self.vector("float")
        if not value.varies:
            return self.call("float", value.detail, *(("float", arg) for arg in args))
        result = "poison"
        for lane in range(self.width):
            numbers = [("float", self.emit(f"extractelement {kind} {arg}, i32 {lane}")) for arg in args]
            result = self.emit(
                f"insertelement {kind} {result}, float {self.call('float', value.detail, *numbers)}, i32 {lane}"
            )
        return result

    def _any(self, value: Value, _part: int) -> str:
        kind, (either, *others) = self.vector("i1"), self.names[value.args[0]]
        for other in others:
            either = self.emit(f"or {kind} {either}, {other}")
        return self.emit(f"icmp ne i{self.width} {self.emit(f'bitcast {kind} {either} to i{self.width}')}, 0")

    def _step(self, element: str, pointer: str, by: Any) -> str:
        return self.shared(f"getelementptr {element}, ptr {pointer}, i64 {by}") if by else pointer

    def _address(self, value: Value, part: int) -> str:
        """A pointer, or one for each lane if the index varies."""
        (buffer, offset, _), base = value.detail, value.args[0]
        element, lanes = _in_memory(buffer.dtype), self.lanes if buffer.varies else 1
        pointer, offset = self.names[buffer], offset * lanes + part * self.width * buffer.varies
        if not base.varies:
            if base.op != "const":
                index = self.shared(f"sext i32 {self.operand(base, 0, False)} to i64")
                pointer = self._step(f"[{lanes} x {element}]", pointer, index)
            return self._step(element, pointer, offset)
        ints, index = self.vector("i32"), self.operand(base, part, True)
        if buffer.varies:
            index = self.shared(f"mul {ints} {index}, {self._uniform('i32', lanes)}")
            index = self.shared(f"add {ints} {index}, {self._listed('i32', range(self.width))}")
        return self.emit(
            f"getelementptr {element}, ptr {self._step(element, pointer, offset)}, {ints} {index}"
        )

    def _gather(self, element: str, pointers: str) -> str:
        kind, address = self.vector(element), self.vector("ptr")
        args = (address, pointers), ("i32", 1), (self.vector("i1"), self._uniform("i1", 1)), (kind, "poison")
        return self.call(kind, f"llvm.masked.gather.{_mangled(kind)}.{_mangled(address)}", *args)

    def _from_memory(self, value: Value, loaded: str) -> str:
        return (
            self.emit(f"icmp ne {self.vector('i8', value.varies)} {loaded}, zeroinitializer")
            if value.dtype == BOOL
            else loaded
        )

    def _load(self, value: Value, part: int) -> str:
        element, address = _in_memory(value.dtype), self._address(value, part)
        if value.args[0].varies:
            return self._from_memory(value, self._gather(element, address))
        return self._from_memory(
            value, self.emit(f"load {self.vector(element, value.varies)}, ptr {address}, align 1")
        )

    def _store(self, value: Value, part: int) -> None:
        new, *mask = (self.operand(arg, part, value.varies) for arg in value.args[1:])
        kind, flags, address = (
            self.vector(_in_memory(value.dtype), value.varies),
            self.vector("i1", value.varies),
            self._address(value, part),
        )
        if value.dtype == BOOL:
            new = self.emit(f"zext {flags} {new} to {kind}")
        if value.args[0].varies:
            args = (
                (kind, new),
                (self.vector("ptr"), address),
                ("i32", 1),
                (flags, mask[0] if mask else self._uniform("i1", 1)),
            )
            self.call("void", f"llvm.masked.scatter.{_mangled(kind)}.{_mangled(self.vector('ptr'))}", *args)
            return
        if mask:
            new = self.emit(
                f"select {flags} {mask[0]}, {kind} {new}, {kind} {self.emit(f'load {kind}, ptr {address}, align 1')}"
            )
        self.lines.append(f"store {kind} {new}, ptr {address}, align 1")

    def _lookup(self, value: Value, part: int) -> str:
        """Each lane's entry of a short shared table: by permuting registers if possible, as gathers are slow."""
        count, element, width = value.detail[2], _in_memory(value.dtype), self.width
        table, index = self._address(value, 0), self.operand(value.args[1], part, True)
        ints, flags = self.vector("i32"), self.vector("i1")
        permute = self.machine.permute(width)
        if not permute or value.dtype.itemsize != 4 or count > width * width // 2:
            pointers = self.emit(f"getelementptr {element}, ptr {table}, {ints} {index}")
            return self._from_memory(value, self._gather(element, pointers))
        result = ""
        for start in range(0, count, width):
            inside = self._listed("i1", (int(start + lane < count) for lane in range(width)))
            args = (
                ("ptr", self._step("i32", table, start)),
                ("i32", 1),
                (flags, inside),
                (ints, "zeroinitializer"),
            )
            entries = self.call(ints, f"llvm.masked.load.{_mangled(ints)}.p0", *args)
            found = self.call(ints, permute, (ints, entries), (ints, index))
            is_here = start and self.shared(f"icmp sge {ints} {index}, {self._uniform('i32', start)}")
            result = (
                self.emit(f"select {flags} {is_here}, {ints} {found}, {ints} {result}") if start else found
            )
        return self.emit(f"bitcast {ints} {result} to {self.vector(element)}")


def _conversion(op: str, source: np.dtype, target: np.dtype) -> str:
    if op == "bitcast":
        return op
    if source.kind == "f" and target.kind == "f":
        return "fpext" if source == FLOAT else "fptrunc"
    if source.kind == "f":
        return "fptosi" if target.kind == "i" else "fptoui"
    if target.kind == "f":
        return "sitofp" if source.kind == "i" else "uitofp"
    return "trunc" if target.itemsize < source.itemsize else "sext" if source.kind == "i" else "zext"
