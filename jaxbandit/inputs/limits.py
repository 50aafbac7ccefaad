"""The limits on size that several parts share. docs/limits.md lists every limit."""

import math

from jaxbandit.errors import InputError

# In any one array on the host: 4 GiB of float64.
MAX_NUMBERS = 2**29
# Sums and differences of entries must be finite too.
MAX_ENTRY = 1e300
# The most actions that are ever listed.
MAX_POINTS = 2**21
# Set-up factors (d, d) matrices. Arms need none, and count as points.
MAX_DIMENSION = 2**12
# Finding a polytope's facets, or a hull's vertices, compares every pair of rows.
MAX_COMPARED_ROWS = 2**14
# A line of text takes about 100 bytes while it is read, however short it is.
MAX_TEXT_BYTES = 2**30
MAX_LINES = 2**24


def check_numbers(count: int, what: str, advice: str = "") -> None:
    """Refuse to make an array of more than `MAX_NUMBERS` entries."""
    if count > MAX_NUMBERS:
        raise InputError(
            f"{what} needs {count:,} numbers ({8 * count / 1e9:,.1f} GB), and the limit is {MAX_NUMBERS:,}"
            + (advice and f": {advice}")
        )


def check_dimension(dimension: int) -> None:
    if dimension > MAX_DIMENSION:
        raise InputError(f"the actions have {dimension:,} coordinates, and the limit is {MAX_DIMENSION:,}")


def check_listable(count: int, dimension: int, what: str) -> None:
    """Refuse to list more than `MAX_POINTS` actions, or more than fit in 1 GiB."""
    limit = min(MAX_POINTS, 2**27 // max(dimension, 1))
    if count > limit:
        size = f"{count:,}" if count < 10**15 else f"about 10^{round(math.log10(count))}"
        raise InputError(f"listing {what} needs {size} points, and the limit is {limit:,}")
