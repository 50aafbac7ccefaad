"""Compile for an H100 on a machine without one, and read what the compiled program launches.

This needs `jax[cuda13]` installed and JAX_PLATFORMS=cpu. Nothing is run, so it gives no timings.
"""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
from jax.experimental import topologies

DEVICE = {
    "core_count": 132,
    "fpus_per_core": 128,
    "clock_rate_ghz": 1.98,
    "threads_per_warp": 32,
    "threads_per_block_limit": 1024,
    "threads_per_core_limit": 2048,
    "registers_per_block_limit": 2**16,
    "registers_per_core_limit": 2**16,
    "block_dim_limit_x": 2**31 - 1,
    "block_dim_limit_y": 2**16 - 1,
    "block_dim_limit_z": 2**16 - 1,
    "shared_memory_per_block": 48 * 1024,
    "shared_memory_per_block_optin": 227 * 1024,
    "shared_memory_per_core": 228 * 1024,
    "l2_cache_size": 50 * 2**20,
    "device_memory_size": 79 * 2**30,
    "memory_bandwidth": 3_352_320_000_000,
}
TARGET = (
    "gpu_device_info { "
    + " ".join(f"{name}: {value}" for name, value in DEVICE.items())
    + ' cuda_compute_capability { major: 9 } } platform_name: "CUDA"'
    + " runtime_version { major: 13 } dnn_version_info { major: 9 minor: 12 }"
    + ' device_description_str: "NVIDIA H100 80GB HBM3"'
)


class Launches(NamedTuple):
    """What one call of a compiled program does."""

    kernels: int  # in all, with each loop's counted once for every pass
    host_waits: int  # loops and branches for which the host must wait on the device
    library_calls: set[str]


def compile_for_h100(function: Callable[..., Any], *arguments: Any, donated: int) -> str:
    """Run XLA's whole GPU pipeline for arguments of these shapes, and give the optimised program."""
    topology = topologies.get_topology_desc("h100", "cuda", target_config=TARGET, topology="1x1x1")
    sharding = jax.sharding.SingleDeviceSharding(topology.devices[0])
    shapes = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=sharding), arguments)
    return (
        jax.jit(function, donate_argnums=donated)
        .lower(*shapes)
        .compile({"xla_gpu_autotune_level": 0})
        .as_text()
        or ""
    )


def launches(program: str) -> Launches:
    """Count the launches of an optimised program."""
    bodies = dict(re.findall(r"^(ENTRY|%?[\w.\-]+) [^\n]*\{\n(.*?)^\}", program, re.M | re.S))

    def kernels(body: str) -> int:
        count = len(re.findall(r" (?:fusion|copy|custom-call|sort)\(", body))
        for line in re.findall(r"^.* (?:while|call)\(.*$", body, re.M):
            trips = re.findall(r'known_trip_count":\{"n":"(\d+)', line) or [1]
            count += int(trips[0]) * kernels(bodies[re.findall(r"(?:body|to_apply)=(%?[\w.\-]+)", line)[0]])
        return count

    branches = re.findall(r"^.* (?:while|conditional)\(.*$", program, re.M)
    waits = sum("known_trip_count" not in line for line in branches)
    return Launches(kernels(bodies["ENTRY"]), waits, set(re.findall(r'custom_call_target="([^"]+)', program)))
