import numpy as np

import jaxbandit as jb
from jaxbandit.engine.stack import Stack, varying_leaves
from jaxbandit.study.experiment import Experiment


def random_set(random):
    return jb.FiniteSet(random.uniform(-1, 1, (5, 2))), jb.LossSequence(np.full((1000, 2), 0.5))


def test_a_stack_of_different_action_sets_has_one_match_s_footprint():
    experiment = Experiment(jb.LinearExp3(), problem=random_set, instances=3, runs=4)
    matches = list(experiment.group(experiment.grid.distinct_cells, "cpu").matches.values())
    assert Stack.of(matches, varying_leaves(matches)).footprint == matches[0].footprint
