"""A folder's reports follow its result, and its owner's files are never touched."""

import pandas as pd
import pytest

import jaxbandit as jb
from tests.store.studies import assert_same, contents, invoke, study


def test_the_owner_s_files_are_kept(tmp_path):
    names = ["summary.csv", "regret.png", "programs/train.py", "manifests/app.yaml", "tiles/map.bin"]
    for name in (*names, "checkpoints/model.pt", f"checkpoints/{'a' * 32}.bin"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("mine")
    before = contents(tmp_path)
    assert_same(study(out=tmp_path), study())
    outcome = invoke("gather", tmp_path)
    assert (outcome.exit_code, outcome.stderr.count("is kept")) == (0, 2)
    assert contents(tmp_path).items() >= before.items()


@pytest.mark.parametrize("shards", [[None], ["1/2", "0/2"]])
def test_reports_follow_an_extension_unless_they_were_edited(shards, tmp_path):
    study(out=tmp_path)
    invoke("gather", tmp_path)
    (tmp_path / "regret.png").write_text("edited")
    for shard in shards:
        study(runs=5000, out=tmp_path, shard=shard)
    assert pd.read_csv(tmp_path / "summary.csv")["runs"].item() == 5000
    assert jb.load(tmp_path / "result.nc").data.regret.count() == 5000
    assert (tmp_path / "regret.png").read_text() == "edited"


def test_running_a_finished_job_again_rewrites_nothing(tmp_path):
    study(out=tmp_path)
    before = contents(tmp_path), (tmp_path / "result.nc").stat().st_mtime_ns
    study(out=tmp_path)
    assert (contents(tmp_path), (tmp_path / "result.nc").stat().st_mtime_ns) == before


def test_a_result_that_the_owner_saved_is_kept(tmp_path):
    study(out=tmp_path / "job")
    for folder in "job", "alone":
        study(seed=1).save(tmp_path / folder / "result.nc")
    before = contents(tmp_path)
    with pytest.raises(jb.InputError, match="without its job"):
        study(out=tmp_path / "alone")
    with pytest.warns(UserWarning, match=r"result\.nc is kept"):
        extended = study(runs=5000, out=tmp_path / "job")
    assert_same(jb.load(tmp_path / "job"), extended)
    assert contents(tmp_path).items() >= before.items()
