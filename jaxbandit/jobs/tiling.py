"""How cells and runs are cut into tiles. Blocks depend on the spec alone, never on the workers."""

import math
from typing import NamedTuple

from jaxbandit.engine.records import MARKS
from jaxbandit.engine.tiles import FIXED_ROUNDS

LANES = 16  # float32 numbers in a cache line, and in the widest CPU register
# Numbers that a tile works on at a time: enough to repay a task's start, or to fill an accelerator.
CPU_NUMBERS = 2**17
ACCELERATOR_NUMBERS = 2**29
MAX_CPU_WIDTH = 1024
MAX_ACCELERATOR_WIDTH = 2**18
CHEAP_WIDTH = 512  # narrower tiles can be shared more widely, but each has its own cost in Python
FEW_TILES = 6  # a job has this many if they are cheap, so that two or three workers get equal shares
# A long job has one tile for each LONG_WORK, or half a minute, and up to MANY_TILES even if they are dear.
LONG_WORK = 2**38
MANY_TILES = 16
ROUND_WORK = 32  # what every round costs besides its footprint, in the same units


class Tiling(NamedTuple):
    """A tile plays `blocks` blocks of runs for each of `cells` cells."""

    # The runs in a block, which is what gets summarised and merged. It is the same on every device.
    block: int
    blocks: int
    cells: int
    platform: str

    @property
    def width(self) -> int:
        return self.block * self.blocks


def choose_tiling(cells: int, runs: int, horizon: int, footprint: int) -> Tiling:
    """The CPU's tiling for `cells` cells of one shape, whose runs each work on `footprint` numbers."""
    narrowest = LANES * (2 if footprint <= 256 and runs > LANES else 1)  # light rounds fill two registers
    widest, total = min(MAX_CPU_WIDTH, max(narrowest, CPU_NUMBERS // footprint)), cells * runs
    cheap = total // min(CHEAP_WIDTH, widest // 2)
    long = min(max(MANY_TILES, cheap), math.ceil(total * horizon * (footprint + ROUND_WORK) / LONG_WORK))
    tiles = max(
        FEW_TILES if cheap >= FEW_TILES else 1, long if long <= MANY_TILES / 2 else max(long, MANY_TILES)
    )
    widest = block = min(widest, max(narrowest, math.ceil(total / tiles))) if tiles > 1 else widest
    if runs < 16 * widest:
        # Few tiles are made equal, and even in number, so that little is padding and two cores share them.
        block = _equal_share(runs, widest, 2 if cells == 1 else 1)
    block = narrowest * math.ceil(block / narrowest)
    return Tiling(block, 1, _equal_share(cells, max(1, widest // block), 2), "cpu")


def accelerator_tiling(
    block: int, cells: int, runs: int, footprint: int, platform: str, memory: int, parts: int
) -> Tiling:
    """As many blocks as fit in half of `memory`, in no fewer tiles than the `parts` that share the work."""
    fitting = memory // 2 // run_bytes(footprint, platform)
    widest, blocks = (
        min(MAX_ACCELERATOR_WIDTH, ACCELERATOR_NUMBERS // footprint, fitting),
        math.ceil(runs / block),
    )
    room = max(1, min(widest // block, math.ceil(cells * blocks / parts)))
    blocks = _equal_share(math.ceil(blocks / parts), room)
    return Tiling(block, blocks, _equal_share(cells, room // blocks), platform)


def run_bytes(footprint: int, platform: str) -> int:
    """About how much memory one run takes: its state, its records, and their working copies."""
    return 4 * (4 * footprint + 3 * MARKS + 3 * FIXED_ROUNDS * (platform != "cpu"))


def size_text(count: float) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:,.1f} MB"


def _equal_share(total: int, most: int, multiple: int = 1) -> int:
    """The size of equal parts of at most `most`, whose number is a multiple of `multiple`."""
    return math.ceil(total / (multiple * math.ceil(total / (multiple * most))))
