"""Which devices to use."""

import os
from typing import Any

import jax

from jaxbandit.errors import InputError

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
