"""What differs between processors: their registers, and how they are told to flush tiny numbers."""

import functools
from dataclasses import dataclass
from typing import Any

import llvmlite.binding as llvm

from jaxbandit.backends.nodes import Unsupported

# Numbers below the normal range are a hundred times slower on some processors, so XLA takes them as 0.
# Each entry reads the mode into %mode, and sets it from MODE: its type, the bits to set, and the code.
_MODES = {
    "x86_64": (
        "i32",
        0x8040,
        "%slot = alloca i32\ncall void @llvm.x86.sse.stmxcsr(ptr %slot)\n%mode = load i32, ptr %slot",
        "store i32 MODE, ptr %slot\ncall void @llvm.x86.sse.ldmxcsr(ptr %slot)",
        "declare void @llvm.x86.sse.stmxcsr(ptr)\ndeclare void @llvm.x86.sse.ldmxcsr(ptr)",
    ),
    "aarch64": (
        "i64",
        1 << 24,
        "%mode = call i64 @llvm.aarch64.get.fpcr()",
        "call void @llvm.aarch64.set.fpcr(i64 MODE)",
        "declare i64 @llvm.aarch64.get.fpcr()\ndeclare void @llvm.aarch64.set.fpcr(i64)",
    ),
}


@dataclass(frozen=True)
class Machine:
    """A processor, in LLVM's terms. `features` is a list such as "+avx2,+fma"."""

    triple: str
    cpu: str = "generic"
    features: str = ""

    @property
    def family(self) -> str:
        return self.triple.split("-")[0].replace("arm64", "aarch64")

    def has(self, feature: str) -> bool:
        return f"+{feature}" in self.features.split(",")

    def without(self, *prefixes: str) -> "Machine":
        """The same machine with some features off, such as all that begin with "avx512"."""
        features = (
            f"-{name[1:]}" if name[1:].startswith(prefixes) else name for name in self.features.split(",")
        )
        return Machine(self.triple, self.cpu, ",".join(features))

    @property
    def width(self) -> int:
        """How many float32 numbers a register holds."""
        return 16 if self.has("avx512f") else 8 if self.has("avx2") else 4

    @property
    def registers(self) -> int:
        return 32 if self.has("avx512f") or self.family == "aarch64" else 16

    def permute(self, width: int) -> str | None:
        """The instruction with which each lane takes any word of a register."""
        return {16: "llvm.x86.avx512.permvar.si.512", 8: "llvm.x86.avx2.permd"}.get(width)

    def target(self) -> Any:
        _start_llvm()
        return llvm.Target.from_triple(self.triple).create_target_machine(
            self.cpu, self.features, opt=2, jit=True
        )

    def entry_point(self) -> str:
        """`play(pointers, groups)`, which calls `group` for each with tiny numbers flushed to 0."""
        if self.family not in _MODES:
            raise Unsupported(f"a processor of the {self.family} family")
        kind, flush, read, write, declarations = _MODES[self.family]
        return f"""
define void @play(ptr %pointers, i64 %groups) nounwind {{
entry:
{read}
%flushing = or {kind} %mode, {flush}
{write.replace("MODE", "%flushing")}
br label %test
test:
%group = phi i64 [0, %entry], [%next, %body]
%more = icmp slt i64 %group, %groups
br i1 %more, label %body, label %done
body:
call void @group(ptr %pointers, i64 %group)
%next = add i64 %group, 1
br label %test
done:
{write.replace("MODE", "%mode")}
ret void
}}
{declarations}"""


@functools.cache
def _start_llvm() -> None:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()


@functools.cache
def host() -> Machine:
    return Machine(
        llvm.get_process_triple(), llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    )
