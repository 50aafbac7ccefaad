"""Seeded degenerate polytopes, and what SciPy's `linprog` says of each."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.optimize import linprog

import jaxbandit as jb


class Problem(NamedTuple):
    """The x with `balance @ x == supply` and `lower <= x <= upper`. Infinite limits never bind."""

    balance: np.ndarray
    supply: np.ndarray
    lower: np.ndarray
    upper: np.ndarray

    def best(self, loss):
        bounds = np.column_stack([self.lower, self.upper])
        solution = linprog(loss, A_eq=self.balance, b_eq=self.supply, bounds=bounds)
        assert solution.success, solution.message
        return solution.x

    def extremes(self):
        """The (d, d) points with the least of each coordinate, and those with the most."""
        return [np.array([self.best(sign * axis) for axis in np.eye(len(self.lower))]) for sign in (1, -1)]


def incidence(edges, nodes):
    """The matrix that takes flows on the edges to what leaves each node."""
    tails, heads = np.transpose(edges)
    return np.eye(nodes)[:, tails] - np.eye(nodes)[:, heads]


def flow(random):
    """Flows on a graph with dead ends, closed edges and capacities, some of which are saturated."""
    nodes, has_cycles = random.integers(4, 10), random.random() < 0.4
    stops = [0, *np.flatnonzero(random.random(nodes - 2) < 0.4) + 1, nodes - 1]
    route = list(pairwise(stops))
    pairs = [(i, j) for i in range(nodes) for j in range(nodes) if i < j or (has_cycles and i > j)]
    edges = route + [pairs[k] for k in random.choice(len(pairs), random.integers(2, 2 * nodes))]
    upper = random.choice([0, 0.3, 0.5, 1, 1, 2 if has_cycles else np.inf], len(edges))
    upper[: len(route)] = random.choice([0.7, 1, 1.5], len(route))
    demand = min(1, upper[: len(route)].min())
    supply = demand * (np.eye(nodes)[0] - np.eye(nodes)[-1])
    return Problem(incidence(edges, nodes), supply, np.zeros(len(edges)), upper)


def transport(random):
    """Plans with zero margins and forbidden cells. The margins agree only up to rounding."""
    rows, columns = random.integers(2, 6, size=2)
    plan = random.random((rows, columns)) * (random.random((rows, columns)) < 0.5)
    plan *= np.outer(random.random(rows) < 0.85, random.random(columns) < 0.85)
    plan = np.ceil(100 * plan) / random.choice([1, 7, 100])
    balance = np.vstack([np.kron(np.eye(rows), np.ones(columns)), np.kron(np.ones(rows), np.eye(columns))])
    forbidden = (plan.ravel() == 0) & (random.random(plan.size) < 0.4)
    return Problem(balance, balance @ plan.ravel(), np.zeros(plan.size), np.where(forbidden, 0, np.inf))


def metabolism(random):
    """Steady states with blocked reactions, a limited uptake, and loops that run to the default limit."""
    species = random.integers(3, 10)
    reactions = species + random.integers(2, 9)
    balance = np.zeros((species, reactions))
    for column in balance.T:
        involved = random.choice(species, random.choice([1, 2, 2, 3]), replace=False)
        column[involved] = (
            random.choice([1, 1, 1, 2, 0.5, 1.496], len(involved)) * [1, -1, -1][: len(involved)]
        )
    limit = random.choice([1e3, 1e3, 1e4, 1e6])
    lower, upper = -limit * (random.random(reactions) < 0.4), limit * (random.random(reactions) < 0.9)
    uptakes = (np.count_nonzero(balance, axis=0) == 1) & (random.random(reactions) < 0.7)
    lower[uptakes], upper[uptakes] = -limit, 10
    problem = Problem(balance, np.zeros(species), lower, upper)
    if random.random() < 0.5:  # a demand for maintenance, which leaves zero outside
        most = problem.best(-np.eye(reactions)[0])[0]
        lower[0] = min(8.39, np.floor(most / 2)) if most > 2 else lower[0]
    return problem


def written(problem, random):
    """The arguments of a `Polytope` as a user might write them, and the unit of each coordinate."""
    d, infinity = len(problem.lower), random.choice([np.inf, 1e6, 1e9, 1e30])
    normals = np.vstack([-np.eye(d), np.eye(d)])
    limits = np.append(-problem.lower, np.where(np.isinf(problem.upper), infinity, problem.upper))
    if random.random() < 0.3:
        normals, limits = np.vstack([normals, np.ones(d), -np.ones(d)]), np.append(limits, [1e30, 1e9])
    normals, limits = normals[np.isfinite(limits)], limits[np.isfinite(limits)]
    inequalities, equalities = np.column_stack([normals, limits]), np.column_stack(problem[:2])
    if random.random() < 0.3:  # the equalities are only implied
        inequalities, equalities = np.vstack([inequalities, equalities, -equalities]), None
    row_spread, column_spread = random.choice([0, 0, 6], 2)
    units = 10 ** random.uniform(-column_spread, column_spread, d)
    arguments = []
    for rows in [inequalities] if equalities is None else [inequalities, equalities]:
        scaled = random.permutation(rows) * 10 ** random.uniform(-row_spread, row_spread, (len(rows), 1))
        arguments += [scaled[:, :-1] / units, scaled[:, -1]]
    return arguments, units


def draw(seed):
    """A problem, the arguments of its `Polytope`, and the units by which they multiply its coordinates."""
    random = np.random.default_rng(seed)
    problem = (flow, transport, metabolism)[seed % 3](random)
    return problem, *written(problem, random)


def compare_with_linprog(seed):
    """Assert that the seed's polytope has the dimension, rank and best actions that `linprog` finds."""
    problem, arguments, units = draw(seed)
    polytope, d = jb.Polytope(*arguments), len(units)
    least, most = problem.extremes()
    low, high = np.diag(least), np.diag(most)
    # The affine hull is cut out by the balance and by the coordinates that cannot move.
    fixed = high - low < 1e-7
    hull = np.vstack([problem.balance, np.eye(d)[fixed]])
    dimension = d - np.linalg.matrix_rank(hull)
    assert polytope.affine_dimension == dimension
    assert polytope.rank == dimension + (problem.supply.any() or np.abs(low[fixed]).sum() > 1e-7)

    losses = np.random.default_rng(seed).normal(size=(6, d))
    expected = np.vstack([least, most, [problem.best(loss) for loss in losses]])
    losses = np.vstack([np.eye(d), -np.eye(d), losses])
    best, room = polytope.minimise(losses / units) / units, 1e-9 * max(1, np.abs(expected).max())
    np.testing.assert_allclose((best * losses).sum(axis=1), (expected * losses).sum(axis=1), 0, 10 * room)
    np.testing.assert_allclose(best @ problem.balance.T - problem.supply, 0, atol=room)
    assert ((problem.lower - room <= best) & (best <= problem.upper + room)).all()
    assert not best[:, fixed & (np.abs(low) < 1e-7)].any(), "an unusable coordinate is not exactly zero"
    return dimension
