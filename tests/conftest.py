import signal

import jax
import pytest

# Silent broadcasting would mix up the axis of runs with the others.
jax.config.update("jax_numpy_rank_promotion", "raise")


@pytest.fixture
def keyboard():
    """A shell starts its background jobs with Ctrl-C ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)
