"""Wall time, and a count of compilations."""

import time
from collections.abc import Callable
from typing import Any, Self

import jax
import jax.monitoring

from jaxbandit.backends.native import COMPILED


def seconds(function: Callable[..., Any], *arguments: Any) -> float:
    start = time.perf_counter()
    jax.block_until_ready(function(*arguments))
    return time.perf_counter() - start


class Compilations:
    """Counts the programs that JAX or the native back end compiles inside a `with` block."""

    def __enter__(self) -> Self:
        self.count = 0
        jax.monitoring.register_event_duration_secs_listener(self._hear)
        return self

    def __exit__(self, *_: object) -> None:
        jax.monitoring.unregister_event_duration_listener(self._hear)

    def _hear(self, event: str, duration: float, **_: object) -> None:
        self.count += event in ("/jax/core/compile/backend_compile_duration", COMPILED)
