"""Arithmetic as LLVM's text. A value that varies is one vector for each part, or register, of the lanes."""

import itertools
import struct
from collections.abc import Iterable
from typing import Any

import numpy as np

from jaxbandit.backends.scalars import BOOL, COMPARISONS, FLOAT, Value

_INTRINSICS = {"fma": "fmuladd", "abs": "fabs"} | {x: x for x in ("sqrt", "floor", "ceil", "rint", "ctpop")}


def in_memory(dtype: np.dtype) -> str:
    return f"i{8 * dtype.itemsize}" if dtype.kind != "f" else "float" if dtype == FLOAT else "double"


def in_register(dtype: np.dtype) -> str:
    return "i1" if dtype == BOOL else in_memory(dtype)


def mangled(kind: str) -> str:
    """A type, as the names of intrinsics spell it."""
    for long, short in {"<": "v", ">": "", " x ": "", "float": "f32", "double": "f64", "ptr": "p0"}.items():
        kind = kind.replace(long, short)
    return kind


def listed(element: str, items: Iterable[Any]) -> str:
    return f"<{', '.join(f'{element} {item}' for item in items)}>"


def _literal(number: Any) -> str:
    return f"0x{struct.pack('>d', number).hex()}" if number.dtype.kind == "f" else str(int(number))


def _conversion(source: np.dtype, target: np.dtype) -> str:
    if source.kind == "f" and target.kind == "f":
        return "fpext" if source == FLOAT else "fptrunc"
    if source.kind == "f":
        return "fptosi" if target.kind == "i" else "fptoui"
    if target.kind == "f":
        return "sitofp" if source.kind == "i" else "uitofp"
    return "trunc" if target.itemsize < source.itemsize else "sext" if source.kind == "i" else "zext"


class Instructions:
    """`write_<op>(value, part)` writes an operation, and gives the name of its result."""

    def __init__(self, width: int) -> None:
        self.width = width
        self.lines: list[str] = []
        self.declarations: dict[str, None] = {}
        self.names: dict[Any, Any] = {}
        self.scopes: list[dict[str, str]] = [{}]
        self.counter = itertools.count()

    def emit(self, instruction: str) -> str:
        name = f"%v{next(self.counter)}"
        self.lines.append(f"{name} = {instruction}")
        return name

    def once(self, instruction: str) -> str:
        """A pure instruction, unless it is in this block or one around it already."""
        for scope in self.scopes:
            if instruction in scope:
                return scope[instruction]
        return self.scopes[-1].setdefault(instruction, self.emit(instruction))

    def calling(self, result: str, name: str, *args: tuple[str, Any]) -> str:
        self.declarations[f"declare {result} @{name}({', '.join(kind for kind, _ in args)})"] = None
        return f"call {result} @{name}({', '.join(f'{kind} {arg}' for kind, arg in args)})"

    def call(self, result: str, name: str, *args: tuple[str, Any]) -> str:
        return self.emit(self.calling(result, name, *args))

    def vector(self, element: str, varies: bool = True) -> str:
        return f"<{self.width} x {element}>" if varies else element

    def uniform(self, element: str, item: Any, varies: bool = True) -> str:
        return listed(element, [item] * self.width) if varies else str(item)

    def operand(self, value: Value, part: int, varies: bool) -> str:
        element = in_register(value.dtype)
        if value.op == "const":
            return self.uniform(element, _literal(value.detail), varies)
        if value.varies or not varies:
            return self.names[value][part if value.varies else 0]
        kind, ints = self.vector(element), self.vector("i32")
        first = self.once(f"insertelement {kind} poison, {element} {self.names[value][0]}, i32 0")
        return self.once(f"shufflevector {kind} {first}, {kind} poison, {ints} zeroinitializer")

    def operands(self, value: Value, part: int, first: int = 0) -> list[str]:
        return [self.operand(arg, part, value.varies) for arg in value.args[first:]]

    def kind(self, value: Value, varies: bool) -> str:
        return self.vector(in_register(value.dtype), varies)

    def write_arithmetic(self, value: Value, part: int) -> str:
        op, args, kind = value.op, self.operands(value, part), self.kind(value.args[0], value.varies)
        sign = {"f": "f", "i": "s"}.get(value.args[0].dtype.kind, "u")
        if op in ("abs", "ctlz") and sign != "f":
            return self.call(kind, f"llvm.{op}.{mangled(kind)}", (kind, args[0]), ("i1", 0))
        if op in ("min", "max", *_INTRINSICS):
            name = _INTRINSICS.get(op, sign + op)
            return self.call(kind, f"llvm.{name}.{mangled(kind)}", *((kind, arg) for arg in args))
        if op in COMPARISONS and sign == "f":
            op = "fcmp une" if op == "ne" else f"fcmp o{op}"
        elif op in COMPARISONS:
            op = f"icmp {op}" if op in ("eq", "ne") else f"icmp {sign}{op}"
        elif op == "shr":
            op = "ashr" if sign == "s" else "lshr"
        elif sign == "f" or op in ("div", "rem"):
            op = sign + op
        elif op == "neg":
            op, args = "sub", ["zeroinitializer", *args]
        return self.emit(f"{op} {kind} {', '.join(args)}")

    def write_select(self, value: Value, part: int) -> str:
        test, kind = value.args[0], self.kind(value, value.varies)
        which, (yes, no) = self.operand(test, part, test.varies), self.operands(value, part, 1)
        return self.emit(f"select {self.kind(test, test.varies)} {which}, {kind} {yes}, {kind} {no}")

    def write_convert(self, value: Value, part: int) -> str:
        (x,), (source, target) = value.args, (self.kind(y, value.varies) for y in (*value.args, value))
        op = "bitcast" if value.op == "bitcast" or source == target else _conversion(x.dtype, value.dtype)
        return self.emit(f"{op} {source} {self.operand(x, part, value.varies)} to {target}")

    write_bitcast = write_convert

    def write_ldexp(self, value: Value, part: int) -> str:
        """x 2^n, for a whole n of at most 250 either way. It is exact, so both ways give the same bits."""
        (x, power), varies = self.operands(value, part), value.varies
        floats, ints = self.vector("float", varies), self.vector("i32", varies)
        if varies and self.width == 16:
            args = (floats, x), (floats, power), (floats, x), ("i16", -1), ("i32", 4)
            return self.call(floats, "llvm.x86.avx512.mask.scalef.ps.512", *args)
        rounder = self.uniform("float", _literal(np.float32(1.5 * 2**23 + 2 * 127)), varies)
        shifted = self.emit(f"fadd {floats} {power}, {rounder}")
        both = self.emit(f"bitcast {floats} {shifted} to {ints}")  # its low bits are the sum of two exponents
        half = self.emit(f"lshr {ints} {both}, {self.uniform('i32', 1, varies)}")
        for exponent in half, self.emit(f"sub {ints} {both}, {half}"):
            bits = self.emit(f"shl {ints} {exponent}, {self.uniform('i32', 23, varies)}")
            x = self.emit(f"fmul {floats} {x}, {self.emit(f'bitcast {ints} {bits} to {floats}')}")
        return x

    def write_call(self, value: Value, part: int) -> str:
        args, kind, result = self.operands(value, part), self.vector("float"), "poison"
        if not value.varies:
            return self.call("float", value.detail, *(("float", arg) for arg in args))
        for lane in range(self.width):
            numbers = [("float", self.emit(f"extractelement {kind} {arg}, i32 {lane}")) for arg in args]
            number = self.call("float", value.detail, *numbers)
            result = self.emit(f"insertelement {kind} {result}, float {number}, i32 {lane}")
        return result

    def write_any(self, value: Value, _part: int) -> str:
        kind, bits, (either, *others) = self.vector("i1"), f"i{self.width}", self.names[value.args[0]]
        for other in others:
            either = self.emit(f"or {kind} {either}, {other}")
        return self.emit(f"icmp ne {bits} {self.emit(f'bitcast {kind} {either} to {bits}')}, 0")
