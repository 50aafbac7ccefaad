"""The public parts, as the author of a policy uses them, against their formulas in float64."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats
from scipy.optimize import brentq
from scipy.special import softmax

import jaxbandit as jb
from jaxbandit import kit
from tests.helpers import cube
from tests.kit.runs import under_jit

POINTS = np.random.default_rng(0).uniform(-1, 1, (300, 3)) * [1, 10, 0.1] + [0.5, 0, 0]
# Each regulariser's `slope` and its `inverse`.
LOG_BARRIER = (lambda p: 1 / p, lambda x: 1 / x)
TSALLIS = (lambda p: p**-0.5, lambda x: x**-2)


def test_schedules():
    at = jax.jit(jax.vmap(kit.Schedule.at, (None, 0)))
    rounds = np.array([0, 3, 2])
    np.testing.assert_array_equal(at(kit.Schedule.of(0.5), rounds), [0.5, 0.5, 0.5])
    np.testing.assert_array_equal(at(kit.Schedule.of([4, 3, 2, 1]), rounds), [4, 1, 2])
    np.testing.assert_allclose(at(kit.Schedule.anytime(2), rounds), 2 / np.sqrt(rounds + 1), rtol=1e-6)


@pytest.mark.parametrize("arms", [3, 70])
@pytest.mark.parametrize("keeps", [False, True])
def test_exponential_weights_on_arms(arms, keeps):
    estimates = np.linspace(0, 4, arms)

    def play(key, sums):
        P = sums.started(key).add(jnp.float32(estimates)).add_at(1, 2.0).softmax(0).mix(0.2)
        arm = P.draw(key)
        return arm, P.probabilities, P.probability(arm), P.estimating(0.1, baseline=1).estimate(arm, 0.25)

    sums = kit.KeptWeights.changing_by(arms, 0.5, 0.5) if keeps else kit.ArmSums.of(arms, 0.5)
    drawn, chances, chance, estimate = map(np.asarray, under_jit(play, 10_000, sums))
    expected = 0.8 * softmax(-0.5 * (estimates + 2 * np.eye(arms)[1])) + 0.2 / arms
    np.testing.assert_allclose(chances[0], expected, rtol=1e-5)
    np.testing.assert_allclose(chance, expected[drawn], rtol=1e-5)
    np.testing.assert_allclose(estimate, -0.75 / (expected[drawn] + 0.1), rtol=1e-5)
    assert stats.chisquare(np.bincount(drawn, minlength=arms), 10_000 * expected).pvalue > 1e-4


@pytest.mark.parametrize("regulariser", [LOG_BARRIER, TSALLIS], ids=["log barrier", "Tsallis"])
@pytest.mark.parametrize("arms", [1, 2, 4, 16, 64, 256, 1024, 16_384, 10**5])  # steps rise after powers of 4
def test_the_leader_agrees_with_a_root_finder(regulariser, arms):
    """One arm leads, some are near it, and the rest are far behind."""
    slope, inverse = regulariser
    level = slope(1 / arms)  # the hardest cases have most arms about this far behind
    gaps = np.r_[0, np.geomspace(0.01, 30 * level, 16 if arms < 2000 else 4), level, 1.02 * level]
    cases = [
        (count, near, far)
        for count in np.unique(np.geomspace(1, arms, 4).astype(int) - 1)
        for near in gaps
        for far in gaps[gaps >= near]
    ]

    @jax.jit
    def leader(count, near, far):
        theta = jnp.where(jnp.arange(arms) <= count, near, far).at[0].set(0)
        P = kit.ArmSums.of(arms, 1).add(theta).leader(0, slope, inverse)
        return P.urn.total, jnp.stack([P.probability(0), P.probability(arms - 1)])

    for count, near, far in cases:
        theta, counts = np.array([0, near, far]), np.array([1, count, arms - 1 - count])
        shift = brentq(lambda y, x=theta, n=counts: n @ inverse(x + y) - 1, 0.5, 2 * level)
        total, chances = map(np.float64, leader(count, near, far))
        assert abs(total - 1) < 1e-5
        # Float32 rounds the sum, and the leader's chance takes up to sqrt(k) times that error.
        assert abs(chances / inverse(theta[counts > 0][[0, -1]] + shift) - 1).max() < 2e-6 * np.sqrt(arms)


@pytest.mark.parametrize(
    "points", [POINTS[:12], POINTS[:12, :2] @ POINTS[:2], POINTS], ids=["few", "plane", "many"]
)
def test_a_finite_distribution_with_a_bonus(points):
    actions, loss, bonus = jb.FiniteSet(points), np.array([1, 0.1, -3]), np.linspace(0, 3, len(points))
    design = jb.optimal_design(actions)
    basis, dual = design.whitened

    def play(key, weights):
        P = weights.add(jnp.float32(loss @ basis)).softmax(0, jnp.float32(bonus)).mix(0.1)
        drawn = P.draw(key)
        return drawn, P.solve(drawn), (P.probabilities, P.leverages(), P.mean, P.second_moment)

    drawn, solved, rest = under_jit(play, 10_000, kit.FiniteWeights.of(actions, design, 0.3))
    chances, leverages, mean, moment = (np.float64(each[0]) for each in rest)
    expected = 0.9 * softmax(-0.3 * (points @ loss - bonus))
    expected += 0.1 * np.bincount(design.indices, design.weights, len(points))
    inverse = np.linalg.pinv(Q := points.T * expected @ points, rtol=1e-10)
    np.testing.assert_allclose(chances, expected, rtol=1e-5)
    np.testing.assert_allclose(leverages, (points @ inverse * points).sum(axis=1), rtol=1e-4)
    np.testing.assert_allclose(basis @ mean, expected @ points, atol=1e-4)
    np.testing.assert_allclose(basis @ moment @ basis.T, Q, rtol=1e-4, atol=1e-6)
    np.testing.assert_allclose(
        solved @ dual @ points[:9].T, points[drawn] @ inverse @ points[:9].T, rtol=1e-3, atol=1e-4
    )
    assert stats.chisquare(np.bincount(drawn, minlength=len(points)), 10_000 * expected).pvalue > 1e-4


@pytest.mark.parametrize(
    "body",
    [cube(2), jb.Box([0, 1], [2, 1.5]), jb.Ellipsoid([1, 0], [[1, 1], [0, 2]]), jb.Simplex(3)],
    ids=["cube", "box", "ellipsoid", "simplex"],
)
def test_draws_from_a_body_have_the_moments_that_it_states(body):
    design, runs = jb.optimal_design(body), 10_000

    def play(key, weights):
        P = weights.started(jax.random.key(0)).add(jnp.linspace(-1, 2, body.rank)).softmax(0).mix(0.3)
        point = P.whitened(P.draw(key))
        return jnp.append(point - P.mean, jnp.outer(point, point) - P.second_moment)

    errors = np.float64(under_jit(play, runs, kit.BodyWeights.of(body, design, 0.5)))
    assert (abs(errors.mean(axis=0)) < 4 * errors.std(axis=0) / np.sqrt(runs) + 1e-6).all()


def test_the_langevin_kernel_reaches_its_target():
    chart = cube(2).chart

    def settle(key, kernel):
        def move(carry, key):
            return kernel.move(key, *carry, jnp.float32([3, 0]))[:2], None

        return jax.lax.scan(move, (kernel.start(), jnp.zeros((64, 2))), jax.random.split(key, 40))[0][1]

    first, second = np.reshape(under_jit(settle, 32, kit.kernel_for(chart)), (-1, 2)).T
    assert stats.kstest(1 + first, stats.truncexpon(6, scale=1 / 3).cdf).pvalue > 1e-4
    assert stats.kstest(second, stats.uniform(-1, 2).cdf).pvalue > 1e-4


@pytest.mark.parametrize("scale", [1e-36, 1e38])
def test_weights_of_any_size_are_drawn_in_proportion(scale):
    drawn = under_jit(kit.draw, 4000, np.float32([scale, 3 * scale]))
    assert drawn.mean() == pytest.approx(0.75, abs=4 * np.sqrt(3 / 16 / 4000))


def test_the_parts_draw_the_same_when_jax_uses_64_bits():
    def draws(key, finite, costs):
        sums = kit.ArmSums.of(300, 1).add(costs).add_at(0, costs[9])
        kept = kit.KeptWeights.changing_by(300, 1, 1).started(key).add(costs).add_at(0, costs[9])
        distributions = [
            sums.leader(0, *LOG_BARRIER),
            kept.softmax(0).mix(costs[9]),
            finite.add(costs[:3]).softmax(0, costs).mix(costs[9]),
        ]
        return jnp.stack([kit.draw(key, costs[:9]), *(P.draw(key) for P in distributions)])

    shared = finite_weights(), np.linspace(0, 5, 300)
    narrow = np.asarray(under_jit(draws, 200, *shared))
    with jax.enable_x64():
        assert np.mean(np.asarray(under_jit(draws, 200, *shared)) == narrow) > 0.99


def finite_weights():
    return kit.FiniteWeights.of(jb.FiniteSet(POINTS), jb.optimal_design(POINTS), 0.1)


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: kit.ArmSums.of(3, 0.1).add(jnp.ones(1)),
        lambda: kit.ArmSums.of(3, 0.1).add_at(0, jnp.ones(3)),
        lambda: kit.KeptWeights.changing_by(3, 0.1, 0.1).started(None).add_at(0, jnp.ones(3)),
        lambda: kit.draw(jax.random.key(0), jnp.ones((2, 3))),
        lambda: finite_weights().add(jnp.ones(12)),
        lambda: finite_weights().softmax(0, bonus=jnp.ones(1)),
        lambda: finite_weights().softmax(0).solution(jnp.ones(1)),
    ],
)
def test_wrong_shapes_are_refused(mistake):
    with pytest.raises(AssertionError, match="Chex"):
        jax.jit(mistake)()
