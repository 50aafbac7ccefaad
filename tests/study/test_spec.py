import sys

import pytest

import jaxbandit as jb
from jaxbandit.actions.base import ActionSet
from jaxbandit.inputs.fields import component
from jaxbandit.study.experiment import Experiment
from jaxbandit.study.spec import read_actions, read_spec

SPEC = """\
runs = 8
seed = 3

[actions]
kind = "FiniteSet"
points = "data/actions.csv"

[adversary]
kind = "LossSequence"
losses = [[0.5, 0.0], [0.0, 0.25]]

[[policies]]
kind = "LinearExp3"

[[policies]]
kind = "LinearExp3"
name = "bold"
learning_rate = 0.125
"""


@pytest.fixture
def write(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/actions.csv").write_text("x,y\n1,0\n0,1\n")

    def write(text):
        (tmp_path / "spec.toml").write_bytes(text.encode())
        return tmp_path / "spec.toml"

    return write


@pytest.mark.parametrize("text", [SPEC, "\ufeff" + SPEC.replace("\n", "\r\n")], ids=["plain", "windows"])
def test_a_spec_is_the_same_experiment_as_python(write, text):
    policies = {"LinearExp3": jb.LinearExp3(), "bold": jb.LinearExp3(learning_rate=0.125)}
    actions, adversary = jb.FiniteSet([[1, 0], [0, 1]]), jb.LossSequence([[0.5, 0], [0, 0.25]])
    experiment = read_spec(write(text))
    assert experiment.fingerprint == Experiment(policies, actions, adversary, seed=3).fingerprint
    assert experiment.runs == 8


def test_an_export_is_a_kind_and_nested_kinds_are_built_first(write, monkeypatch):
    @component
    class Inside(jb.FiniteSet):
        body: ActionSet

    exports = [*dir(jb), "Inside"]
    monkeypatch.setattr(jb, "Inside", Inside, raising=False)
    monkeypatch.setattr(jb, "__dir__", lambda: exports)
    text = """[actions]
    kind = "Inside"
    points = "data/actions.csv"
    body = {kind = "Box", lower = [0, 0], upper = [1, 2]}
    """
    assert read_actions(write(text)).body.upper.tolist() == [1, 2]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("runs", "run", "unknown key 'run'; did you mean 'runs'"),
        ("runs = 8", "runs = true", "runs"),
        ("runs = 8", "runs = 8 8", "not valid TOML.*line 1"),
        ('"FiniteSet"', '"finite_set"', r"\[actions\]: unknown kind 'finite_set'; did you mean 'FiniteSet'"),
        ('"LossSequence"', '"Box"', r"\[adversary\]: unknown kind 'Box'; choose from: .*LossSequence"),
        ('kind = "FiniteSet"', "", r"\[actions\]: expected one table with a `kind`"),
        ("actions.csv", "absent.csv", r"\[actions\]: FiniteSet: points: .*absent.csv: cannot be read"),
        ("0.25", "nan", r"\[adversary\]: LossSequence: losses: row 2, column 2 is NaN"),
        ("learning_rate", "learningrate", "number 2: .*did you mean 'learning_rate'"),
        ("0.125", "-1", "number 2: .*learning_rate"),
        ('name = "bold"', "", "number 2: two policies are named 'LinearExp3'"),
        ('name = "bold"', "name = 3", "number 2: name must be text"),
        ('name = "bold"', "horizon = 2", "move `horizon` above the first table"),
        (SPEC[SPEC.index("[[policies]]") :], "", r"no \[\[policies\]\] table"),
    ],
)
def test_mistakes_name_their_place(write, old, new, message):
    with pytest.raises(jb.InputError, match=rf"spec\.toml: .*{message}"):
        read_spec(write(SPEC.replace(old, new)))


def test_a_study_and_users_code_beside_the_spec(write, tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, "beside", raising=False)
    (tmp_path / "beside.py").write_text(
        "import jaxbandit as jb\n"
        "class Mine(jb.Exp3): pass\n"
        "def arms(k, random): return jb.Arms(k), jb.Bernoulli(losses=random.uniform(size=k))\n"
        "def halved(estimate): return estimate / 2\n"
    )
    text = """horizon = 1000
        runs = {se = 0.5, max_runs = 5000}
        problem = "beside:arms"
        instances = 2
        record = ["action_shares"]
        [sweep]
        problem.k = [2, 3]
        exploration = {linspace = [0.1, 0.3, 3]}
        [[policies]]
        kind = "beside:Mine"
        learning_rate = 0.25
        [[policies]]
        kind = "LinearExp3"
        estimator = "beside:halved"
    """
    experiment = read_spec(write(text))
    assert (experiment.grid.shape, experiment.target_se) == ((2, 3, 2), 0.5)
    last = experiment.grid.cells["Mine"][1, 2, 1]
    assert (last.problem.actions.k, last.tuned.parameters["exploration"]) == (3, 0.3)
    assert experiment.policies["LinearExp3"].estimator(3.0) == 1.5
    for right, wrong, message in [
        ("beside:Mine", "beside:Yours", "cannot import 'beside:Yours'"),
        ("beside:Mine", "beside:arms", "not a subclass of SingleRunPolicy"),
        ("beside:halved", "beside.py", "not an import path"),
        ("[sweep]", "[sweep]\nseed = 1", "move `seed` above"),
    ]:
        with pytest.raises(jb.InputError, match=message):
            read_spec(write(text.replace(right, wrong)))


def test_a_spec_says_that_ids_are_a_header(write, tmp_path):
    (tmp_path / "data/ratings.csv").write_text("12,47\n4.5,1.0\n2.0,3.5\n")
    spec = SPEC.replace("[[0.5, 0.0], [0.0, 0.25]]", "LOSSES\nrescale = true")
    with pytest.raises(jb.InputError, match=r"could be a header or data.*\{file = \.\.\., header = true\}"):
        read_spec(write(spec.replace("LOSSES", '"data/ratings.csv"')))
    experiment = read_spec(write(spec.replace("LOSSES", '{file = "data/ratings.csv", header = true}')))
    assert experiment.adversary.losses.tolist() == [[4.5, 1], [2, 3.5]]


def test_a_spec_writes_a_tuple_node_as_a_list(write, tmp_path):
    (tmp_path / "grid.txt").write_text("(0, 0) (0, 1) {}\n(0, 1) (1, 1) {}\n")
    text = '[actions]\nkind = "Paths"\nedges = "grid.txt"\nsource = [0, 0]\ntarget = [1, 1]'
    assert read_actions(write(text)).edges == (((0, 0), (0, 1)), ((0, 1), (1, 1)))
