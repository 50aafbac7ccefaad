"""Every elementwise primitive against JAX, on the numbers where code generators go wrong."""

import itertools

import jax.numpy as jnp
import numpy as np
import pytest
import scipy.special
from jax import lax

from tests.backends.comparing import NO_AVX, NO_AVX512, assert_agree, by_vmap, check, natively

words = str.split

_SIZES = [0, 1.2e-38, 1e-30, 1e-8, 1e-3, 0.3, 0.5, 0.999, 1, 1.5, 2, 2.5, 3, 20, 87, 88.5, 89, 200, 2**23 + 1]
FLOATS = np.float32(
    [np.nan, *(sign * x for x in [*_SIZES, 2**31, 2**32, 1e20, 3e38, np.inf] for sign in (1, -1))]
)
INTS = np.int32([0, 1, -1, 2, -2, 3, 7, -7, 31, 32, 33, 255, 2**24 + 1, 2**31 - 1, -(2**31), -(2**31) + 1])
EDGES = {"float32": FLOATS, "bool": np.array([False, True])}
EDGES |= {name: INTS.astype(name) for name in ("int32", "uint32", "int8", "uint16")}


def pairs(values):
    return [np.array(column) for column in zip(*itertools.product(values, repeat=2), strict=True)]


def exact_operations(x, y):
    names = words("eq ne lt le gt ge max min")
    results = [x.astype(dtype) for dtype in EDGES] + [lax.select(x < y, x, y)]
    if x.dtype != bool:
        names += words("add sub mul div rem")
        results += [lax.sign(x), -x, x**2, x**3, x**0, jnp.abs(x), lax.clamp(x, y, x.dtype.type(3))]
    if x.dtype == np.float32:
        results += [lax.floor(x), lax.ceil(x), lax.round(x), jnp.round(x), lax.is_finite(x), lax.sqrt(x)]
        results += [x.view(np.uint32), x**-2]
    else:
        names += words("bitwise_and bitwise_or bitwise_xor")
        results.append(~x)
    if x.dtype.kind in "iu":
        names += words("shift_left shift_right_logical shift_right_arithmetic")
        results += [lax.clz(x), lax.population_count(x), x // 3, x % 7, x // y, x % y]
        results.append(lax.select_n(x % 3, x, y, x + y) if x.dtype == np.int32 else x)
    return results + [getattr(lax, name)(x, y) for name in names]


@pytest.mark.parametrize("dtype", EDGES)
def test_arithmetic_is_exact(dtype):
    check(
        exact_operations,
        [],
        pairs(EDGES[dtype]),
        atol=1.2e-38,
        others=[{"lanes": 1}, {"machine": NO_AVX512}, {"machine": NO_AVX}],
    )


@pytest.mark.parametrize("dtype", ["float32", "int32", "uint32"])
def test_constants_fold_to_what_the_program_computes(dtype):
    x, y = (column[::29] for column in pairs(EDGES[dtype]))
    folded = natively(lambda _: exact_operations(jnp.asarray(x), jnp.asarray(y)), [], [x[:1]])
    assert_agree([column[0] for column in folded], natively(exact_operations, [], [x, y]))


FUNCTIONS = {
    **{name: getattr(np, name) for name in words("exp exp2 expm1 log log1p tanh sin cos tan sinh cosh cbrt")},
    **{f"a{name}": getattr(np, f"arc{name}") for name in words("sin cos tan sinh cosh tanh")},
    **{"erf": scipy.special.erf, "erfc": scipy.special.erfc, "erf_inv": scipy.special.erfinv},
    **{"logistic": scipy.special.expit, "rsqrt": lambda x: 1 / np.sqrt(x)},
    "lgamma": lambda x: np.where(np.isinf(x), np.inf, scipy.special.gammaln(x)),
}


@pytest.mark.parametrize("options", [{}, {"machine": NO_AVX}], ids=["host", "unfused"])
def test_functions_are_right_to_a_few_roundings(options):
    random = np.random.default_rng(0)
    spread = random.choice([-1, 1], 20_000) * 10 ** random.uniform(-12, 9, 20_000)
    x = np.float32([*FLOATS, *spread, *random.uniform(-1, 1, 20_000), *random.uniform(-90, 90, 20_000)])
    got = natively(lambda x: [getattr(lax, name)(x) for name in FUNCTIONS], [], [x], **options)
    for (name, exact), values in zip(FUNCTIONS.items(), got, strict=True):
        with np.errstate(all="ignore"):
            expected = np.float32(exact(np.float64(x)))
        # Near 1, erf_inv is as sensitive to the rounding of x * x as it is in XLA.
        rtol = 2e-5 if name == "erf_inv" else 6e-7
        np.testing.assert_allclose(values, expected, rtol, 3e-38, err_msg=name)


def test_functions_agree_with_jax_at_the_edges_and_in_every_lane():
    names = words("exp expm1 log log1p tanh sin cos erf_inv logistic rsqrt erf")
    check(lambda x: [getattr(lax, name)(x) for name in names], [], [FLOATS], rtol=1e-5, atol=3e-38)


def test_functions_of_two_numbers():
    random = np.random.default_rng(1)
    more = 10 ** random.uniform(-3, 3, 5000), random.uniform(-12, 12, 5000)
    x, y = (np.float32([*edges, *usual]) for edges, usual in zip(pairs(FLOATS), more, strict=True))
    check(lambda x, y: [lax.pow(x, y), lax.atan2(x, y)], [], [x, y], rtol=1e-6, atol=3e-38)


def test_numbers_below_the_normal_range_count_as_zero_but_only_inside_the_program():
    x = np.float32([1e-40, -1e-40, 1e-20])

    def function(x):
        return x * x, x + x, x > 0, jnp.log(x), 1 / x

    assert_agree(natively(function, [], [x]), by_vmap(function, [], [x]), rtol=1e-6)
    assert (x * x)[2] > 0
