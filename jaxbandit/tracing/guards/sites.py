"""Which line of a user's code an equation came from, and through which functions of JAX."""

import contextlib
import linecache
import os
import re
from pathlib import Path
from typing import Any, NamedTuple

import jax
from jax.extend import core

_JAX = str(Path(jax.__file__).parent) + os.sep
_PACKAGE = str(Path(__file__).parents[2]) + os.sep
_LIBRARY = re.compile(r"_src[/\\](numpy|lax|random|scipy|nn|ops|image|third_party)")


class Site(NamedTuple):
    """Where an equation came from."""

    traceback: Any = None
    frame: tuple[Any, int] | None = None  # code and instruction of the innermost caller outside JAX
    calls: tuple[str, ...] = ()  # the functions of JAX below that caller, outermost first

    def of(self, equation: core.JaxprEqn) -> "Site":
        """The traceback of an equation stops at its own jaxpr, so this site supplies the rest."""
        traceback, calls = equation.source_info.traceback, list[str]()
        frames: Any = traceback.raw_frames() if traceback else ()
        for code, instruction in zip(*frames, strict=True):
            if not code.co_filename.startswith((_JAX, contextlib.__file__)):
                return Site(traceback, (code, instruction), tuple(calls))
            if _LIBRARY.search(code.co_filename) and code.co_name not in ("op", "meth"):
                calls.insert(0, code.co_name.removeprefix("_operator").strip("_"))
        return self._replace(calls=(*self.calls, *calls))

    @property
    def called(self) -> str | None:
        """The function of JAX that the user called, or None if the caller is this package."""
        if self.frame is None or self.frame[0].co_filename.startswith(_PACKAGE):
            return None
        # Indexing an array that was made outside the trace leaves no frame of its own.
        return self.calls[0].replace("rewriting_take", "getitem") if self.calls else ""

    def source(self) -> tuple[Any, int, str]:
        assert self.frame is not None
        code = self.frame[0]
        first, _, last, _ = self.traceback.code_addr2location(*self.frame)
        lines = linecache.getlines(code.co_filename)[first - 1 : last]
        return code, first, " ".join(map(str.strip, lines))

    def message(self, problem: str) -> str:
        code, line, text = self.source()
        return f"{Path(code.co_filename).name}, line {line}{text and f', `{text}`'}: {problem}"

    def chooses_mode(self) -> bool:
        """A jaxpr does not tell `mode="drop"` from the default. Without source, keywords are constants."""
        code, _, text = self.source()
        keyword = re.search(r"\b(mode|fill_value)\s*[=']", text or repr(code.co_consts))
        return self.called != "getitem" and bool(keyword)
