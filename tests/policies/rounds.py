"""Looking inside each round of many runs."""

import numpy as np

import jaxbandit as jb
from jaxbandit.study.experiment import Experiment
from jaxbandit.study.traces import trace_runs


def trace(policy, actions, losses, runs=16):
    """What `jb.trace` shows, as (runs, rounds, ...) arrays."""
    traces = trace_runs(Experiment(policy, actions, jb.LossSequence(losses), None, runs, 0), range(runs))
    return {name: np.stack([each.variables[name].data for each in traces]) for name in traces[0]}


def sums_before(values):
    return np.cumsum(values, axis=1) - values
