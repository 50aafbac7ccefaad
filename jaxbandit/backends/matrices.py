"""The rules of factorisations and triangular solves, by the textbook eliminations."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jaxbandit.backends.arrays import (
    BUDGET,
    SMALL,
    Array,
    At,
    Held,
    Like,
    Mutable,
    blank,
    copied,
    derived,
    each,
    repeat,
    transposed,
)
from jaxbandit.backends.elementary import fma
from jaxbandit.backends.nodes import Node
from jaxbandit.backends.rules import rule
from jaxbandit.backends.scalars import FLOAT, Builder, Index, Value


def _each_matrix(x: Mutable, body: Callable[[At, Callable[..., Any]], None]) -> None:
    """`body(batch, loop)`, where `loop` is unrolled if the matrices are held as separate values."""
    loop = functools.partial(repeat, x.b, varies=x.varies, unroll=isinstance(x, Held))
    each(x.b, x.shape[:-2], lambda batch: body(batch, loop), BUDGET, isinstance(x, Held))


def _less_products(
    loop: Any, first: Value, start: Index, stop: Index, factors: Callable[[Index], Any]
) -> Value:
    def step(k: Index, total: Value) -> list[Value]:
        left, right = factors(k)
        return [fma(-left, right, total)]

    return loop(start, stop, step, [first])[0]


@rule("lu")
def _lu(b: Builder, node: Node, x: Array) -> Sequence[Array]:
    is_held, (rows, columns) = x.size <= SMALL, x.shape[-2:]
    a, pivots = copied(x, is_held), blank(b, node.outputs[1], is_held)
    order = copied(Array(b, node.outputs[2], lambda at: b.const(at[-1]), {}, 0), is_held)

    def factor(batch: At, loop: Any) -> None:
        def column(j: Index) -> None:
            def larger(i: Index, best: Value, where: Index) -> list[Value]:
                size = abs(a.at((*batch, i, j)))
                return [(size > best).where(size, best), (size > best).where(i, where)]

            pivot = b.const(loop(j + 1, rows, larger, [abs(a.at((*batch, j, j))), j])[1])
            pivots.set((*batch, j), pivot)

            def exchange(i: Index) -> None:
                def swap(array: Mutable, *k: Index) -> None:
                    upper, lower = array.at((*batch, j, *k)), array.at((*batch, i, *k))
                    array.set((*batch, j, *k), pivot.eq(i).where(lower, upper))
                    array.set((*batch, i, *k), pivot.eq(i).where(upper, lower))

                swap(order)
                loop(0, columns, functools.partial(swap, a))

            def eliminate(i: Index) -> None:
                ratio = a.at((*batch, i, j)) * inverse
                a.set((*batch, i, j), ratio)
                loop(
                    j + 1,
                    columns,
                    lambda k: a.put((*batch, i, k), lambda old: fma(-ratio, a.at((*batch, j, k)), old)),
                )

            loop(j + 1, rows, exchange)
            diagonal = a.at((*batch, j, j))
            inverse = 1 / diagonal.eq(0).where(1, diagonal)  # as in LAPACK, a column of zeros is left alone
            loop(j + 1, rows, eliminate)

        loop(0, min(rows, columns), column)

    _each_matrix(a, factor)
    return a, pivots, order


@rule("cholesky")
def _cholesky(b: Builder, node: Node, x: Array) -> Array:
    a, size = copied(x, x.size <= SMALL), x.shape[-1]

    def factor(batch: At, loop: Any) -> None:
        def left_of(i: Index, j: Index) -> Value:
            return _less_products(
                loop, a.at((*batch, i, j)), 0, j, lambda k: (a.at((*batch, i, k)), a.at((*batch, j, k)))
            )

        def column(j: Index) -> None:
            square = left_of(j, j)
            root = (square > 0).where(b.op("sqrt", square), np.nan)
            a.set((*batch, j, j), root)
            loop(j + 1, size, lambda i: a.set((*batch, i, j), left_of(i, j) * (1 / root)))

        loop(0, size, column)

    def at(index: At) -> Value:
        last = a.at((*index[:-2], size - 1, size - 1))  # NaN if any pivot was not positive, and then all are
        return last.ne(last).where(last, a.at(index))

    _each_matrix(a, factor)
    return derived(node, at, a, cost=2)


@rule("triangular_solve")
def _triangular_solve(b: Builder, node: Node, a: Array, given: Array, **params: bool) -> Array:
    rank, size = len(a.shape), a.shape[-1]
    flip = functools.partial(transposed, order=[*range(rank - 2), rank - 1, rank - 2])
    is_flipped = params["transpose_a"] == params["left_side"]  # x A = b is A' x' = b'
    a, given = flip(a) if is_flipped else a, given if params["left_side"] else flip(given)
    x = copied(given, max(a.size, given.size) <= SMALL, Like(given.shape, FLOAT, node.varies))
    row = (lambda i: i) if params["lower"] != is_flipped else (lambda i: size - 1 - i)

    def solve(batch: At, loop: Any) -> None:
        def entry(j: Index, i: Index) -> None:
            place = (*batch, row(i), j)
            rest = _less_products(
                loop, x.at(place), 0, i, lambda k: (a.at((*batch, row(i), row(k))), x.at((*batch, row(k), j)))
            )
            x.set(place, rest if params["unit_diagonal"] else rest / a.at((*batch, row(i), row(i))))

        loop(0, x.shape[-1], lambda j: loop(0, size, functools.partial(entry, j)))

    _each_matrix(x, solve)
    return x if params["left_side"] else flip(x)
