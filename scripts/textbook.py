"""Exp3 and linear Exp3 as a user writes them from the book, without the kit."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

import jaxbandit as jb
from jaxbandit.actions import ActionSet


class Exp3(jb.SingleRunPolicy):
    def init(self, actions: ActionSet, horizon: int) -> tuple:
        k = actions.dimension
        return jnp.zeros(k), np.sqrt(2 * np.log(k) / (horizon * k))

    def act(self, state: tuple, key: Array, round: Array) -> Array:
        totals, eta = state
        return jax.random.choice(key, len(totals), p=jax.nn.softmax(-eta * totals))

    def update(self, state: tuple, arm: Array, loss: Array, round: Array) -> tuple:
        totals, eta = state
        return totals.at[arm].add(loss / jax.nn.softmax(-eta * totals)[arm]), eta


class LinearExp3(jb.SingleRunPolicy):
    def init(self, actions: ActionSet, horizon: int) -> tuple:
        (k, d), design = actions.vertices.shape, jb.optimal_design(actions)
        eta = np.sqrt(np.log(k) / (3 * d * horizon))
        return jnp.zeros(d), actions.vertices, np.bincount(design.indices, design.weights, k), eta, eta * d

    def probabilities(self, state: tuple) -> Array:
        totals, points, design, eta, gamma = state
        return (1 - gamma) * jax.nn.softmax(-eta * (points @ totals)) + gamma * design

    def act(self, state: tuple, key: Array, round: Array) -> Array:
        P = self.probabilities(state)
        return jax.random.choice(key, len(P), p=P)

    def update(self, state: tuple, index: Array, loss: Array, round: Array) -> tuple:
        totals, points, *tuning = state
        Q = points.T @ (self.probabilities(state)[:, None] * points)
        return totals + jnp.linalg.solve(Q, points[index]) * loss, points, *tuning
