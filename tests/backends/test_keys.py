"""Round keys are sound, and `jax.random` draws natively what it draws anywhere."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.stats
from jax import random

from jaxbandit.backends.keys import round_key, threefry
from jaxbandit.backends.native import host, listing
from tests.backends.comparing import RUNS, check, graph_of, natively

STREAM = np.uint32([0x243F6A88, 0x85A308D3])
NUMBERS = np.arange(RUNS, dtype=np.uint32)


def test_threefry_gives_the_published_block():
    key, counter = np.uint32([[0x13198A2E], [0x03707344]]), STREAM[:, None]
    assert np.ravel(threefry(key, counter)).tolist() == [0xC4923A9C, 0x483DF7A0]


def test_bits_are_the_cipher_of_the_run_and_the_round():
    (bits,) = natively(
        lambda stream, run: random.bits(round_key(stream, run, 5), (3,), np.uint32), [STREAM], [NUMBERS]
    )
    blocks = [threefry((STREAM[:1], STREAM[1:] ^ np.uint32(j)), (NUMBERS, np.uint32([5]))) for j in (0, 1)]
    np.testing.assert_array_equal(bits.T, [*blocks[0], blocks[1][0]])


def test_related_keys_give_unrelated_numbers():
    def draws(run):
        key = round_key(STREAM, run, 7)
        keys = [key, *random.split(key, 3), *(random.fold_in(key, i) for i in range(3))]
        keys += [*random.split(keys[1]), random.fold_in(keys[4], 1), random.fold_in(keys[5], 0)]
        keys += [round_key(STREAM, run, 8), round_key(STREAM, run + 1, 7), round_key(STREAM[::-1], run, 7)]
        return jnp.concatenate([random.uniform(key, (4,)) for key in keys])

    runs = 100_000
    (u,) = natively(draws, [], [np.arange(0, 2 * runs, 2, dtype=np.uint32)])
    assert scipy.stats.kstest(u, "uniform").pvalue.min() > 1e-4
    for numbers in u, np.abs(u - 0.5), u * 2**16 % 1:
        assert np.abs(np.corrcoef(numbers.T) - np.eye(u.shape[1])).max() < 4.8 / np.sqrt(runs)


def test_splits_cost_nothing_and_two_words_cost_one_block():
    def draw(stream, run):
        key = random.fold_in(random.split(random.split(round_key(stream, run, run))[1], 3)[2], 9)
        return random.bits(key, (2,), np.uint32)

    code = listing(graph_of(draw, [STREAM], [NUMBERS]), 1, host())
    if host().family == "x86_64":
        assert sum(code.count(rotation) for rotation in ("rol", "ror", "shld")) <= 20


@pytest.mark.parametrize("kind", ["round", "threefry"])
def test_common_draws(kind):
    def draws(run, p):
        key = round_key(STREAM, run, 3) if kind == "round" else random.fold_in(random.key(7), run)
        keys, carried = (
            random.split(key, 70),
            jax.lax.fori_loop(np.uint32(0), run % 3, lambda _, k: random.split(k)[0], key),
        )
        chosen = jnp.where(run % 2 == 0, keys[run], carried)
        return [
            *(
                random.bits(key, (3, 45)),
                random.uniform(chosen),
                random.normal(key, (3,)),
                random.key_data(keys),
            ),
            *(
                random.bernoulli(key, p),
                random.categorical(key, p),
                random.choice(key, 4, p=p),
                random.gumbel(key),
            ),
            *(random.randint(key, (2,), -3, run), random.exponential(key), random.permutation(key, 6)),
            *(jax.vmap(random.uniform)(keys), random.beta(key, p[0], 2.0), random.dirichlet(key, p)),
            *(random.gamma(key, 3 * p), random.uniform(random.key(run)), random.rademacher(key, (2,))),
        ]

    p = np.float32(np.random.default_rng(0).dirichlet([5] * 4, RUNS))
    check(draws, [], [NUMBERS, p], 1e-4, 1e-7, others=[])
