"""Which devices to use, and how to compile for them."""

import os
from collections.abc import Callable
from functools import cache
from typing import Any

import jax

from jaxbandit.errors import InputError

_CPU_OPTIONS = {
    "xla_cpu_prefer_vector_width": 512,
    "xla_disable_hlo_passes": ",".join(
        [
            "cse_barrier_expander",  # in jaxlib 0.10 it drops `Tile.keep`'s barriers before fusion
            "small-while-loop-hoisting",  # it cannot compile those barriers
            "cpu-parallel-task-assigner",  # it splits loops over threads, but tiles have a core each
        ]
    ),
}
_HOW_TO_ADD = {
    "cpu": "JAX_PLATFORMS leaves it out",
    "gpu": "check the driver and JAX_PLATFORMS, and install jaxbandit[cuda]",
    "tpu": "check JAX_PLATFORMS, and install jaxbandit[tpu]",
}
_started_in: set[int] = set()  # the process that has started JAX's threads, which a fork does not copy


def refuse_fork() -> None:
    """JAX would wait for ever in a fork of a process that has used it."""
    if _started_in - {os.getpid()}:
        raise InputError(
            "this process was forked from one that had already simulated, and JAX cannot run in it. Start "
            'it with multiprocessing.get_context("spawn"), or call `simulate` directly: it uses every core'
        )


def available_devices(platform: str | None = None) -> list[Any]:
    """All local devices of this kind; by default, what `jax.default_device` names, or JAX's default kind."""
    refuse_fork()
    _started_in.add(os.getpid())
    if platform is not None:
        if platform not in _HOW_TO_ADD:
            raise InputError(f"device must be 'cpu', 'gpu' or 'tpu', not {platform!r}")
        try:
            return jax.local_devices(backend=platform)
        except RuntimeError:
            raise InputError(f"JAX finds no {platform.upper()} here: {_HOW_TO_ADD[platform]}") from None
    chosen = jax.default_device.value
    if chosen is None or isinstance(chosen, str):
        return jax.local_devices(backend=chosen)
    return [chosen]


@cache
def compile_for(
    platform: str, function: Callable[..., Any], static: tuple[int, ...] = (), donated: tuple[int, ...] = ()
) -> Any:
    """`jax.jit` with the options that tile arithmetic needs on this kind of device."""
    options = _CPU_OPTIONS if platform == "cpu" else None
    # A program runs where its arguments are. One that read none of them would run on the first device.
    return jax.jit(
        function, static_argnums=static, donate_argnums=donated, keep_unused=True, compiler_options=options
    )
