"""Linear algebra on the host, on one thread."""

import contextlib
from collections.abc import Iterator
from functools import cache

import scipy.linalg  # noqa: F401 (its BLAS must be loaded before the controller looks)
from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)


@contextlib.contextmanager
def one_thread() -> Iterator[None]:
    """For many small calls. On a busy machine, BLAS threads that wait for each other cost 20 to 50 times."""
    with _controller().limit(limits=1, user_api="blas"):
        yield
