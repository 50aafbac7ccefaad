"""Programs as a whole: their loops, memory and threads, and what they refuse."""

import gc
import time
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import psutil
import pytest
from jax import lax

from jaxbandit.backends.keys import round_key
from jaxbandit.backends.native import (
    Machine,
    Program,
    Unsupported,
    grouped,
    host,
    lanes_for,
    listing,
    runs_last,
)
from tests.backends.comparing import NO_AVX512, RUNS, assert_agree, check, graph_of, natively

NUMBERS = np.arange(RUNS, dtype=np.int32)


def linear_exp3(rounds, points, run, totals, records):
    def probabilities(totals):
        return 0.9 * jax.nn.softmax(-0.01 * (points @ totals)) + 0.1 / len(points)

    def play(round, state):
        totals, records = state
        key = round_key(np.uint32([1, 2]), run, round)
        action = points[jax.random.choice(key, len(points), p=probabilities(totals))]
        moment = jnp.tensordot(probabilities(totals), points[:, :, None] * points[:, None], 1)
        loss = jnp.sin(action[0])
        return totals + jnp.linalg.solve(moment, action) * loss, records.at[round].set(loss)

    return lax.fori_loop(0, rounds, play, (totals, records))


def linear_problem(k, d, rounds=20):
    points = np.float32(np.random.default_rng(0).normal(size=(k, d)))
    return [np.int32(rounds), points], [
        NUMBERS,
        np.zeros((RUNS, d), np.float32),
        np.zeros((RUNS, 320), np.float32),
    ]


@pytest.mark.parametrize(("k", "d"), [(6, 3), (100, 9)])
def test_a_run_depends_on_neither_lanes_nor_other_runs_nor_other_outputs(k, d):
    shared, own = linear_problem(k, d)
    check(linear_exp3, shared, own, 1e-3, 1e-3, others=[{"lanes": 32}, {"machine": NO_AVX512}])
    alone = natively(lambda *args: linear_exp3(*args)[0], shared, [x[7:8] for x in own], lanes=1)
    assert_agree(alone, [natively(linear_exp3, shared, own)[0][7:8]])


def test_equal_work_is_done_once_and_invariants_leave_loops_but_not_branches():
    def function(x, y):
        def step(_, y):
            return (
                lax.cond(y[0] > 0, lambda: y * jnp.log(x), lambda: y) + jnp.exp(y) * jnp.exp(y) + jnp.sqrt(x)
            )

        return lax.fori_loop(0, 9, step, y), jnp.tanh(x)[:0]

    graph = graph_of(
        lambda *args: function(*args)[0], [np.ones(3, np.float32)], [np.ones((1, 3), np.float32)]
    )
    found = [
        (n.op, n.region.depth, n.varies) for n in graph.body.walk() if n.op in ("log", "exp", "sqrt", "tanh")
    ]
    assert sorted(found) == [("exp", 1, True), ("log", 2, False), ("sqrt", 0, False)]


def test_a_product_that_is_used_twice_is_rounded_alike_both_times():
    x = np.float32(np.random.default_rng(0).normal(size=(RUNS, 5)) * 1e12)
    (largest,) = natively(lambda x: (lambda y: (y - y.max()).max())(0.37 * x), [], [x])
    assert not largest.any()


def test_loops_of_a_users_own_vmap_and_loops_that_only_some_runs_could_finish():
    def collatz(n):
        step = lambda s: (jnp.where(s[0] % 2, 3 * s[0] + 1, s[0] // 2), s[1] + 1)  # noqa: E731
        return lax.while_loop(lambda s: s[0] != 1, step, (n, 0))[1]

    check(lambda n: jax.vmap(collatz)(n + jnp.arange(1, 4)), [], [NUMBERS])
    (steps,) = natively(lambda n: lax.cond(n > 0, collatz, lambda _: -1, n), [], [NUMBERS])
    assert steps[[0, 1, 6, 27]].tolist() == [-1, 0, 8, 111]


def test_a_huge_array_is_updated_in_place_through_loops_and_branches():
    size, rounds = 2**20, 3000

    def play(blocks, tree, run):
        def step(t, tree):
            place = (t * 7919 + run) % (size - 8)
            updated = tree.at[place].add(1)
            window = lax.dynamic_slice(tree, [place], [8])  # written after the update, but reads the old tree
            updated = lax.cond(t % 3 == run % 3, lambda x: x.at[-1].add(1), lambda x: x, updated)
            return lax.fori_loop(0, run % 2, lambda _, x: x.at[-2].max(window.sum()), updated)

        return lax.fori_loop(0, blocks, lambda i, x: lax.fori_loop(30 * i, 30 * i + 30, step, x), tree), run

    own = [np.zeros((size, 4), np.int32), NUMBERS[:4]]
    program = Program(graph_of(play, [np.int32(0)], [x.T for x in own]), 4)
    own, start = [grouped(x, 4) for x in own], time.thread_time()
    tree, _ = program([rounds // 30], own, 1)
    assert time.thread_time() - start < 0.1  # a copy in every round would take seconds
    assert tree is own[0]
    assert program.scratch_bytes < 10_000
    assert runs_last(tree)[:-2].sum(0).tolist() == [rounds] * 4
    assert runs_last(tree)[-1].tolist() == [rounds // 3] * 4


def test_outputs_may_swap_and_repeat_the_inputs():
    x = np.float32(np.random.default_rng(0).normal(size=(RUNS, 70)))
    check(lambda x, y: (y, x[::-1], x, x), [], [x, 2 * x])
    program, both = Program(graph_of(lambda x, y: (x + 1, y + 2), [], [x, x]), 1), grouped(x.T, 1)
    assert_agree([runs_last(y).T for y in program([], [both, both], RUNS)], [x + 1, x + 2])
    with pytest.raises(ValueError, match="shapes"):
        program([], [both, both], RUNS + 1)


def test_threads_share_a_program():
    shared, own = linear_problem(100, 9, 300)
    program = Program(graph_of(linear_exp3, shared, own), 8)

    def play(_):
        return program(shared, [grouped(x.T, 8) for x in own], 5)

    with ThreadPoolExecutor(4) as pool:
        for outputs in pool.map(play, range(8)):
            assert_agree(outputs, play(0))


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda x: jnp.linalg.eigvalsh(x), "eigh"),
        (lambda x: x.astype(jnp.bfloat16) * 2, "bfloat16"),
        (lambda x: lax.cond(x[0, 0] > 0, lambda: jax.debug.print("{}", x), lambda: None), "debug"),
        (lambda x: x.at[0].apply(jnp.sin), "scatter"),
    ],
)
def test_what_cannot_be_done_exactly_is_refused_by_name_and_line(function, reason):
    graph = graph_of(function, [], [np.ones((1, 2, 2), np.float32)])
    with pytest.raises(Unsupported, match=rf"{reason}.*test_native.py:{function.__code__.co_firstlineno}:"):
        Program(graph, 4)


@pytest.mark.parametrize("triple", ["aarch64-unknown-linux-gnu", "arm64-apple-darwin"])
def test_compiles_for_arm(triple):
    machine, graph = Machine(triple, features="+neon"), graph_of(linear_exp3, *linear_problem(30, 9))
    code = listing(graph, lanes_for(graph, machine), machine).lower()
    assert "fmla" in code
    assert "fpcr" in code


def test_small_states_get_more_lanes():
    small, large = (graph_of(linear_exp3, *linear_problem(*size)) for size in [(3, 2), (300, 8)])
    assert lanes_for(small) > lanes_for(large) == host().width


def test_machine_code_is_freed_with_its_program():
    graph, process = graph_of(lambda x: jnp.exp(x) + 3, [], [np.ones((1, 3), np.float32)]), psutil.Process()

    def memory_after(programs):
        for _ in range(programs):
            Program(graph, 4)
        gc.collect()
        return process.memory_info().rss

    before = memory_after(10)
    assert memory_after(60) - before < 3e6  # each that is kept takes about half a megabyte
