import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import jaxbandit as jb
from jaxbandit.errors import InputError
from jaxbandit.inputs.arrays import as_array
from jaxbandit.inputs.files import paths_relative_to

ROWS = [[1, 2], [3, 4]]


@pytest.mark.parametrize("convert", [list, np.array, jnp.array, pd.DataFrame, np.asfortranarray])
def test_containers_become_read_only_floats(convert):
    array = as_array(convert(ROWS), 2, "points")
    assert array.tolist() == ROWS
    assert array.dtype == np.float64
    assert array.flags.c_contiguous
    assert not array.flags.writeable


def test_the_callers_array_is_not_shared():
    given = np.ones(2)
    array = as_array(given, 1, "lower")
    given[0] = 5
    assert array.tolist() == [1, 1]


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ([[1, 2], [np.nan, 4]], "row 2, column 1 is NaN"),
        ([[1, -np.inf]], "row 1, column 2 is infinite"),
        ([[1, None]], "row 1, column 2 is None"),
        ([[1, 2], [3, "four"]], "row 2, column 2 is 'four'"),
        (np.array([[1j]]), "not a real number"),
        (np.ma.masked_equal(ROWS, 3), "row 2, column 1 is NaN"),
        (pd.DataFrame({"a": [1, None], "b": [2, 3]}, dtype="Int64"), "row 2, column 1"),
        (pd.DataFrame({"x": [1, 2], "y": [3, "4"]}), "row 2, column 2 is '4'"),
        ({"file": "a.csv", "heder": True}, "did you mean 'header'"),
        ({"file": "a.csv", "header": 0}, "a line counted from 1"),
        ({"file": "a.npy", "index": True}, "does not apply"),
        ([[1, 2], [3]], "row 2 has length 1"),
        ([], "empty"),
        ([1, 2], r"expected a matrix \(2 axes\), not shape \(2,\)"),
        ("absent.csv", "absent.csv: cannot be read"),
    ],
)
def test_mistakes_name_the_field_and_the_place(value, message):
    with pytest.raises(InputError, match=f"^points: .*{message}"):
        as_array(value, 2, "points")


@pytest.mark.parametrize("text", ["0.5,2,3\n", "0.5\n2\n3\n"])
def test_a_vector_is_one_row_or_one_column(tmp_path, text):
    (tmp_path / "b.csv").write_text(text)
    assert as_array(tmp_path / "b.csv", 1, "b").tolist() == [0.5, 2, 3]


def test_relative_paths_follow_the_folder_only_inside_the_block(tmp_path):
    np.save(tmp_path / "rows.npy", ROWS)
    with paths_relative_to(tmp_path):
        assert as_array("rows.npy", 2, "points").tolist() == ROWS
    with pytest.raises(InputError, match="cannot be read"):
        as_array("rows.npy", 2, "points")


def test_pickled_and_truncated_npy_files_are_refused(tmp_path):
    path = tmp_path / "rows.npy"
    np.save(path, np.array(ROWS, dtype=object))
    with pytest.raises(InputError, match=r"rows\.npy: not a complete"):
        as_array(path, 2, "points")
    np.save(path, ROWS)
    path.write_bytes(path.read_bytes()[:-8])
    with pytest.raises(InputError, match=r"rows\.npy: not a complete"):
        as_array(path, 2, "points")


def test_an_npz_file_gives_its_only_array_or_the_named_one(tmp_path):
    path = tmp_path / "rows.npz"
    np.savez_compressed(path, ROWS)
    assert as_array(path, 2, "points").tolist() == ROWS
    np.savez(path, losses=np.eye(2), points=ROWS, pickled=np.array(ROWS, dtype=object))
    assert as_array(jb.Table(path, array="points"), 2, "points").tolist() == ROWS
    with pytest.raises(InputError, match=r"it holds losses, points, pickled\. Say which"):
        as_array(path, 2, "points")
    with pytest.raises(InputError, match=r"not a complete \.npz"):
        as_array(jb.Table(path, array="pickled"), 2, "points")


def test_a_gzipped_table_is_read_whole_or_not_at_all(tmp_path, monkeypatch):
    path = tmp_path / "rows.csv.gz"
    pd.DataFrame(ROWS).to_csv(path)
    assert as_array(path, 2, "points").tolist() == ROWS
    path.write_bytes(path.read_bytes()[:-8])
    with pytest.raises(InputError, match="cannot be read"):
        as_array(path, 2, "points")
    pd.DataFrame(ROWS * 1000).to_csv(path, index=False)
    monkeypatch.setattr("jaxbandit.inputs.files.MAX_TEXT_BYTES", 1000)
    with pytest.raises(InputError, match="unpacked, it is over the limit"):
        as_array(path, 2, "points")


def test_a_dataframe_loses_its_labels_and_totals_as_a_file_does():
    frame = pd.DataFrame(ROWS, columns=["x", "y"])
    labelled = frame.assign(userId=[16, 17], day=pd.date_range("2024", periods=2), note=["a", "b"])
    assert as_array(labelled, 2, "points").tolist() == ROWS
    with_total = pd.concat([frame, frame.sum().to_frame("Total").T])
    assert as_array(with_total, 2, "points").tolist() == ROWS
    assert as_array(jb.Table(with_total, totals=False), 2, "points").tolist() == [*ROWS, [4, 6]]
    years = pd.DataFrame({"year": [2020, 2021, 2024], "x": [0.5, 0.25, 1]})
    with pytest.raises(InputError, match="could be an index or data"):
        as_array(years, 2, "points")
    assert as_array(jb.Table(years, index="year"), 1, "b").tolist() == [0.5, 0.25, 1]


def test_tables_with_the_same_columns_in_another_order_are_refused(tmp_path):
    (tmp_path / "points.csv").write_text("name,price,size\na,1,0\nb,0,1\n")
    actions, losses = jb.FiniteSet(tmp_path / "points.csv"), pd.DataFrame({"size": [0.5], "price": [0.25]})
    with pytest.raises(jb.InputError, match="column 1 is 'price' in points, but 'size' in losses"):
        jb.simulate(jb.Uniform(), actions, jb.LossSequence(losses))
    result = jb.simulate(jb.Uniform(), actions, jb.LossSequence(losses[["price", "size"]]), runs=64)
    assert result.summary()["uniform"].item() == 0.125
