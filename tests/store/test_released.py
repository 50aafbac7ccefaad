"""Folders that version 0.1.0 wrote for released/spec.toml.

`unfinished` is shard 1 of 3 of 4,096 runs. In `locked`, a policy that was added later met a NaN.
"""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import jaxbandit as jb
from tests.store.studies import assert_same, contents, invoke

RELEASED = Path(__file__).with_name("released")


@pytest.fixture
def released(tmp_path):
    return shutil.copytree(RELEASED, tmp_path / "released")


@pytest.mark.filterwarnings("ignore:.*A later one failed")
@pytest.mark.parametrize("name", ["finished", "locked"])
def test_finished_work_opens_whole(name, released):
    folder, saved = released / name, jb.load(RELEASED / "finished" / "result.nc")
    written = pd.read_csv(RELEASED / "finished" / "summary.csv")["mean"].item()
    assert saved.summary()["mean"].item() == pytest.approx(written, rel=1e-15)
    assert_same(jb.load(folder), saved)
    assert invoke("status", folder).stdout.endswith("Every run is stored.\n")
    assert invoke("summary", folder).stdout == f"{saved!r}\n"
    (folder / "result.nc").unlink()
    assert invoke("gather", folder).stdout == f"{saved!r}\n"
    assert_same(jb.load(folder / "result.nc"), saved)


def test_unfinished_work_opens_as_far_as_it_goes(released):
    summary = jb.load(released / "unfinished").summary()
    assert (summary["runs"].item(), summary["mean"].item()) == (1376, pytest.approx(1.8013082034885883))
    assert "cannot be continued" in invoke("status", released / "unfinished").stdout


@pytest.mark.parametrize("name", ["finished", "unfinished", "locked", "alone"])
def test_none_is_continued_or_handed_back_as_new(name, released):
    (released / "alone").mkdir()
    shutil.copy(released / "finished" / "result.nc", released / "alone")
    before = contents(released)
    outcome = invoke("run", released / "spec.toml", "--out", released / name)
    assert (outcome.exit_code, "still opens with `jaxbandit.load`" in outcome.stderr) == (2, True)
    assert contents(released) == before
