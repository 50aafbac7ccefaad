"""A scalar program's memory, loops and branches as LLVM's text."""

from collections.abc import Iterator, Sequence
from typing import Any

from jaxbandit.backends.instructions import Instructions, in_memory, listed, mangled
from jaxbandit.backends.machines import Machine
from jaxbandit.backends.nodes import Unsupported
from jaxbandit.backends.scalars import BOOL, Block, Buffer, Builder, Value, needed

LINE = 64  # bytes in a cache line. Buffers and the stack start on one, so that no vector straddles two

MAX_INTERLEAVED = 400  # steps, or about three ciphers. More would not fit in the registers

_HEAD = f"define internal void @group(ptr %pointers, i64 %group) noinline nounwind alignstack({LINE}) {{"


def _ciphers_first(block: Block, steps: list[Any]) -> list[Any]:
    """A cipher is one long chain that waits for no run's state. Interleaved, a few take the time of one."""
    depths: dict[Value, int] = {}

    def is_ready(value: Value) -> bool:
        return (
            value in depths or value.block.depth < block.depth or (value.op == "carry" and not value.varies)
        )

    for step in steps:
        is_arithmetic = type(step) is Value and step.op not in ("load", "lookup", "store", "call")
        if is_arithmetic and step.dtype.kind in "iu" and all(map(is_ready, step.args)):
            depths[step] = step.varies + max((depths.get(arg, 0) for arg in step.args), default=0)
    if sum(step.varies for step in depths) > MAX_INTERLEAVED:
        return steps
    return sorted(depths, key=depths.__getitem__) + [step for step in steps if step not in depths]


class Assembly(Instructions):
    """The function `group`, which plays one group of lanes.

    Its pointers are to the `arguments`, then the `constants`, then `scratch` bytes of working memory.
    `arguments` says of each whether every group has its own, one after another.
    """

    def __init__(self, b: Builder, machine: Machine, arguments: dict[Buffer, bool], outputs: Any) -> None:
        super().__init__(min(b.lanes, machine.width))
        self.machine, self.lanes, self.label, self.scratch = machine, b.lanes, "entry", 0
        self.needed = needed(b.top, outputs)
        buffers = [buffer for buffer in dict.fromkeys(self._buffers(b.top)) if buffer not in arguments]
        self.constants = [buffer for buffer in buffers if buffer.data is not None]
        for i, buffer in enumerate([*arguments, *self.constants]):
            stride = self._bytes(buffer) * arguments.get(buffer, False)
            self.names[buffer] = self._moved("i8", self._pointer(i), self.emit(f"mul i64 %group, {stride}"))
        scratch = self._pointer(len(arguments) + len(self.constants))
        for buffer in buffers:
            if buffer.data is None:
                self.names[buffer] = self._moved("i8", scratch, self.scratch)
                self.scratch += -(-self._bytes(buffer) // LINE) * LINE
        self._steps(b.top)

    def text(self) -> str:
        ending = "ret void\n}", self.machine.entry_point(), *self.declarations
        return "\n".join([_HEAD, "entry:", *self.lines, *ending])

    def _buffers(self, block: Block) -> Iterator[Buffer]:
        for step in block.steps:
            if step in self.needed and type(step) is Block:
                yield from self._buffers(step)
            elif step in self.needed and step.op in ("load", "lookup", "store"):
                yield step.detail[0]

    def _bytes(self, buffer: Buffer) -> int:
        count = buffer.size * (self.lanes if buffer.varies else 1)
        if count >= 2**31:
            raise Unsupported(f"an array of {buffer.size} entries, which is too many to index")
        return count * buffer.dtype.itemsize

    def _pointer(self, number: int) -> str:
        return self.emit(f"load ptr, ptr {self._moved('ptr', '%pointers', number)}")

    def _moved(self, element: str, pointer: str, by: Any) -> str:
        return self.once(f"getelementptr {element}, ptr {pointer}, i64 {by}") if by else pointer

    def _parts(self, value: Value) -> range:
        return range(self.lanes // self.width if value.varies else 1)

    def _steps(self, block: Block) -> None:
        for step in _ciphers_first(block, [step for step in block.steps if step in self.needed]):
            if type(step) is Block:
                self._block(step)
            else:
                write = getattr(self, f"write_{step.op}", self.write_arithmetic)
                self.names[step] = [write(step, part) for part in self._parts(step)]

    def _block(self, block: Block) -> None:
        inside, after = f"inside{next(self.counter)}", f"after{next(self.counter)}"
        live = [value for value in (*block.carries, *block.results) if value in self.needed]
        self.names |= {value: [f"%v{next(self.counter)}" for _ in self._parts(value)] for value in live}
        joins = [(value, part) for value in live for part in self._parts(value)]

        def incoming(values: Sequence[Value]) -> list[str]:
            return [f"[{self.operand(values[x.detail[1]], i, x.varies)}, %{self.label}]" for x, i in joins]

        def branch(test: Value) -> str:
            return f"br i1 {self.operand(test, 0, False)}, label %{inside}, label %{after}"

        firsts = incoming(block.firsts)
        self.lines += branch(block.enter), f"{inside}:"
        head, self.label = len(self.lines) - 1, inside
        self.scopes.append({})
        self._steps(block)
        nexts = incoming(block.nexts)
        self.scopes.pop()
        self.lines += branch(block.again) if block.is_loop else f"br label %{after}", f"{after}:"
        self.label = after
        for (value, part), first, following in zip(joins, firsts, nexts, strict=True):
            phi = f"\n{self.names[value][part]} = phi {self.kind(value, value.varies)} {first}, {following}"
            self.lines[head if value.op == "carry" else -1] += phi

    def _address(self, value: Value, part: int) -> str:
        """A pointer, or one for each lane if the index varies."""
        (buffer, offset, _), base = value.detail, value.args[0]
        element, lanes = in_memory(buffer.dtype), self.lanes if buffer.varies else 1
        pointer, offset = self.names[buffer], offset * lanes + part * self.width * buffer.varies
        if not base.varies:
            if base.op != "const":
                index = self.once(f"sext i32 {self.operand(base, 0, False)} to i64")
                pointer = self._moved(f"[{lanes} x {element}]", pointer, index)
            return self._moved(element, pointer, offset)
        ints, index = self.vector("i32"), self.operand(base, part, True)
        if buffer.varies:
            index = self.once(f"mul {ints} {index}, {self.uniform('i32', lanes)}")
            index = self.once(f"add {ints} {index}, {listed('i32', range(self.width))}")
        return self._spread(element, self._moved(element, pointer, offset), index)

    def _spread(self, element: str, pointer: str, index: str) -> str:
        return self.emit(f"getelementptr {element}, ptr {pointer}, {self.vector('i32')} {index}")

    def _loaded(self, value: Value, address: str, is_gather: bool) -> str:
        kind, pointers = self.vector(in_memory(value.dtype), value.varies), self.vector("ptr")
        if is_gather:
            every_lane = self.vector("i1"), self.uniform("i1", 1)
            args = (pointers, address), ("i32", 1), every_lane, (kind, "poison")
            loaded = self.call(kind, f"llvm.masked.gather.{mangled(kind)}.{mangled(pointers)}", *args)
        else:
            loaded = self.emit(f"load {kind}, ptr {address}, align 1")
        return self.emit(f"icmp ne {kind} {loaded}, zeroinitializer") if value.dtype == BOOL else loaded

    def write_load(self, value: Value, part: int) -> str:
        return self._loaded(value, self._address(value, part), value.args[0].varies)

    def write_store(self, value: Value, part: int) -> None:
        (new, *mask), address = self.operands(value, part, 1), self._address(value, part)
        kind, flags = self.vector(in_memory(value.dtype), value.varies), self.vector("i1", value.varies)
        if value.dtype == BOOL:
            new = self.emit(f"zext {flags} {new} to {kind}")
        if value.args[0].varies:
            pointers, active = self.vector("ptr"), mask[0] if mask else self.uniform("i1", 1)
            name = f"llvm.masked.scatter.{mangled(kind)}.{mangled(pointers)}"
            args = (kind, new), (pointers, address), ("i32", 1), (flags, active)
            self.lines.append(self.calling("void", name, *args))
            return
        if mask:
            old = self.emit(f"load {kind}, ptr {address}, align 1")
            new = self.emit(f"select {flags} {mask[0]}, {kind} {new}, {kind} {old}")
        self.lines.append(f"store {kind} {new}, ptr {address}, align 1")

    def write_lookup(self, value: Value, part: int) -> str:
        """Each lane's entry of a short shared table, by permuting registers if it can: gathers are slow."""
        count, element, width = value.detail[2], in_memory(value.dtype), self.width
        table, index = self._address(value, 0), self.operand(value.args[1], part, True)
        ints, flags, permute = self.vector("i32"), self.vector("i1"), self.machine.permute(width)
        if not permute or value.dtype.itemsize != 4 or count > width * width // 2:
            return self._loaded(value, self._spread(element, table, index), True)
        result = ""
        for start in range(0, count, width):
            pointer = self._moved("i32", table, start)
            inside = listed("i1", (int(start + lane < count) for lane in range(width)))
            args = ("ptr", pointer), ("i32", 1), (flags, inside), (ints, "zeroinitializer")
            entries = self.call(ints, f"llvm.masked.load.{mangled(ints)}.p0", *args)
            found = self.call(ints, permute, (ints, entries), (ints, index))
            if start:
                is_here = self.once(f"icmp sge {ints} {index}, {self.uniform('i32', start)}")
                found = self.emit(f"select {flags} {is_here}, {ints} {found}, {ints} {result}")
            result = found
        return self.emit(f"bitcast {ints} {result} to {self.vector(element)}")
