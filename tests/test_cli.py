import subprocess
import sys
import warnings
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image, PngImagePlugin
from typer.testing import CliRunner

import jaxbandit as jb
from jaxbandit.cli import app
from jaxbandit.errors import SimulationError, TuningWarning
from jaxbandit.jobs.tasks import Task

SPEC = """\
runs = 8
actions = {kind = "Arms", k = 2}
adversary = {kind = "LossSequence", losses = "losses.csv"}
policies = [{kind = "Exp3", name = "[bold]"}]
"""


def invoke(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False)


def run(spec=SPEC, out="out"):
    Path("spec.toml").write_text(spec)
    return invoke("run", "spec.toml", "--out", out)


def contents():
    return {
        str(path.relative_to("out")): path.read_bytes() for path in Path("out").rglob("*") if path.is_file()
    }


@pytest.fixture(autouse=True)
def _workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("losses.csv").write_text("0.25,0.75\n" * 20)


def forbid_work(patch):
    patch.setattr(Task, "play", lambda *_, **__: pytest.fail("the simulation started"))


def test_run_prints_and_saves_what_simulate_gives():
    outcome = run()
    expected = jb.simulate({"[bold]": jb.Exp3()}, jb.Arms(2), jb.LossSequence([[0.25, 0.75]] * 20), runs=8)
    assert (outcome.exit_code, outcome.stdout) == (0, f"{expected!r}\n")
    assert sorted(name for name in contents() if "/" not in name) == [
        "regret.png",
        "result.nc",
        "summary.csv",
    ]
    assert contents()["regret.png"].startswith(b"\x89PNG")
    assert jb.load("out").data["regret"].equals(expected.data["regret"])
    assert pd.read_csv("out/summary.csv")["mean"][0] == pytest.approx(expected.summary()["mean"].iloc[0])


def test_a_folder_belongs_to_one_experiment(monkeypatch):
    first, more = run(), SPEC.replace("runs = 8", "runs = 9")
    with monkeypatch.context() as patch:
        forbid_work(patch)
        assert run().stdout == first.stdout
    assert run(more).exit_code == 0
    assert jb.load("out").data.sizes["run"] == 9

    before = contents()
    forbid_work(monkeypatch)
    fewer = run()
    assert (fewer.exit_code, "already holds 9 runs" in fewer.stderr) == (2, True)
    Path("losses.csv").write_text("0.25,0.5\n" * 20)
    changed = run(more)
    assert (changed.exit_code, "another experiment" in changed.stderr) == (2, True)
    assert contents() == before


def test_mistakes_exit_with_status_2_before_any_work(monkeypatch):
    forbid_work(monkeypatch)
    for outcome, message in [
        (invoke("run", "absent.toml", "--out", "out"), "absent.toml: cannot be read"),
        (run("runs = "), "not valid TOML"),
        (run(out="losses.csv/out"), "cannot write to the folder"),
        (invoke("design", "absent.csv"), "absent.csv: cannot be read"),
    ]:
        assert outcome.exit_code == 2
        assert outcome.stderr.splitlines()[-1].startswith("error: ")
        assert message in outcome.stderr
    assert not Path("out").exists()


def test_plot_replaces_a_figure_that_it_named_only_if_nobody_has_touched_it():
    run()
    assert [invoke("plot", "out", "regret", "--yscale", s).exit_code for s in ("linear", "symlog")] == [0, 0]
    with Image.open("regret.png") as figure:
        (text := PngImagePlugin.PngInfo()).add_text("jaxbandit", figure.info["jaxbandit"])
        figure.putpixel((0, 0), (255, 0, 0, 255))
        figure.save("regret.png", pnginfo=text)
    for content in Path("regret.png").read_bytes(), b"mine":
        Path("regret.png").write_bytes(content)
        assert "with --out" in invoke("plot", "out", "regret").stderr
        assert Path("regret.png").read_bytes() == content


def test_warnings_and_failures_are_one_line_each(monkeypatch):
    def fail(*_):
        warnings.warn("mostly exploring", TuningWarning, stacklevel=1)
        raise SimulationError("a NaN")

    monkeypatch.setattr(Task, "play", fail)
    outcome = run()
    devices, *rest = outcome.stderr.splitlines()
    assert devices.startswith("Devices: 1 x cpu (")
    assert (outcome.exit_code, set(rest[:-1]), rest[-1]) == (1, {"warning: mostly exploring"}, "error: a NaN")


@pytest.mark.parametrize("file", ["points.csv", "points.toml"])
def test_design_finds_the_three_points_of_quadratic_regression(file):
    Path("points.csv").write_text("".join(f"1,{x},{x * x}\n" for x in (-1, -0.5, 0, 0.5, 1)))
    Path("points.toml").write_text('[actions]\nkind = "FiniteSet"\npoints = "points.csv"')
    lines = invoke("design", file, "--tol", "1e-9").stdout.splitlines()
    support = sorted(line.split() for line in lines[1:4])
    assert [(row[0], row[1], row[3]) for row in support] == [
        ("1", "0.333333", "-1"),
        ("3", "0.333333", "0"),
        ("5", "0.333333", "1"),
    ]
    assert lines[-1] == "certificate: g = 3 (exact); the optimum is the rank, 3"


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "jaxbandit", "--help"]
    outcome = subprocess.run(
        command, capture_output=True, text=True, check=True, cwd=Path(jb.__file__).parents[1]
    )
    imported = {line.rpartition("|")[2].strip() for line in outcome.stderr.splitlines()}
    assert "design" in outcome.stdout
    assert not imported & {"jax", "matplotlib", "numpy", "pydantic"}


def test_version():
    assert invoke("--version").stdout.startswith("jaxbandit 0.")
