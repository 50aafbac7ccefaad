import itertools

import numpy as np
import pandas as pd
import pytest

from jaxbandit import Table
from jaxbandit.errors import InputError
from jaxbandit.inputs.arrays import as_array

CLEAN = [[0.5, -0.25, 1.0], [1.0, 0.0, -1.5], [0.125, 0.75, 2.0]]
TEXT = "0.5,-0.25,1\n1,0,-1.5\n0.125,0.75,2\n"
GERMAN = TEXT.replace(",", ";").replace(".", ",")


def with_first_column(*cells, text=TEXT, separator=","):
    return "".join(f"{cell}{separator}{line}\n" for cell, line in zip(cells, text.splitlines(), strict=True))


@pytest.fixture
def read(tmp_path):
    def read(text, **layout):
        path = tmp_path / "table.csv"
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return as_array(Table(path, **layout), 2, "table").tolist()

    return read


FORMS = {
    "clean": TEXT,
    "header": "x,y,z\n" + TEXT,
    "punctuation in names": 'a;b,"c, d",e f\n' + TEXT,
    "BOM and CRLF": "\ufeff" + TEXT.replace("\n", "\r\n"),
    "blank lines and comments": "# made by hand, 2024\n\n" + TEXT.replace("\n", "\n  \n#note\n", 1),
    "tabs": TEXT.replace(",", "\t"),
    "aligned spaces": "  x  y  z\n" + TEXT.replace(",", "   "),
    "spaces after commas": TEXT.replace(",", ", "),
    "typographic minus": TEXT.replace("-", "\N{MINUS SIGN}"),
    "trailing separators": TEXT.replace("\n", ",,\n") + ",,,,\n",
    "decimal commas": GERMAN,
    "Excel's separator line": "sep=;\n" + GERMAN,
    "decimal commas and tabs": GERMAN.replace(";", "\t"),
    "decimal commas in quotes": '"0,5","-0,25",1\n1,0,"-1,5"\n"0,125","0,75",2\n',
    "round numbers": "Round,x,y,z\n" + with_first_column(1, 2, 3),
    "index saved twice": ",Unnamed: 0,x,y,z\n" + with_first_column("0,0", "1,1", "2,2"),
    "an index of two levels": ",,x,y,z\n" + with_first_column("0,0", "0,1", "1,0"),
    "row names": with_first_column("red", "green", "blue"),
    "dates": "Tag;x;y;z\n" + with_first_column("1.2.24", "2.2.24", "3.2.24", text=GERMAN, separator=";"),
    "title": "Losses; first draft, 2024\nx,y,z\n" + TEXT,
    "title and no header": "Losses\n" + TEXT,
    "title from a spreadsheet": "Losses,,\nRounds:,3,\n,,\nx,y,z\n" + TEXT,
    "title above spaces": "The losses\n" + TEXT.replace(",", " "),
    "groups above the names": "Left,,Right\nx,y,z\n" + TEXT,
    "percent comments": "% from MATLAB\n" + TEXT,
    "tickers": "Day,7203,6758,9984\n" + with_first_column("2024-01-04", "2024-01-05", "2024-01-09"),
    "pivot": "userId,12,47,318\n" + with_first_column(16, 17, 20),
    "months": "month,x,y,z\n" + with_first_column("2024-01", "2024-02", "2024-03"),
    "dates as names": "2024-01,2024-02,2024-03\n" + TEXT,
    "a name with no letter": "Y,Z,[\n" + TEXT,
    "monomials": "1,x0,x0^2\n" + TEXT,
    "text on the right": "x,y,z,note\n" + TEXT.replace("\n", ",checked\n"),
    "text on the right and no header": TEXT.replace("\n", ',"two\nlines"\n'),
    "ids on the right": "x,y,z,item_id\n" + TEXT.replace("\n", ",7\n"),
    "a market index": "x,y,Index\n" + TEXT,
    "totals": "round,x,y,z\n" + with_first_column(1, 2, 3) + "Total,1.625,0.5,1.5\n",
    "totals and means": with_first_column(*"abc") + "Sum,1.625,0.5,1.5\nMean,0.54,0.167,0.5\n",
    "totals on top": "name,x,y,z\nAll,1.625,0.5,1.5\n" + with_first_column(*"abc"),
    "R write.csv": '"","V1","V2","V3"\n' + with_first_column('"1"', '"2"', '"3"'),
    "R write.table": ('"V1","V2","V3"\n' + with_first_column('"1"', '"2"', '"3"')).replace(",", " "),
}


@pytest.mark.parametrize("form", FORMS)
def test_saved_forms_equal_the_clean_file(read, form):
    assert read(FORMS[form]) == CLEAN


@pytest.mark.parametrize("index", [True, False])
@pytest.mark.parametrize("style", [{}, {"sep": "\t"}, {"sep": " "}, {"sep": ";", "decimal": ","}])
@pytest.mark.parametrize("shape", [(3, 3), (12, 2), (300, 5)])
def test_pandas_defaults_keep_every_bit(read, shape, style, index):
    values = np.random.default_rng(0).normal(size=shape)
    assert read(pd.DataFrame(values).to_csv(index=index, **style)) == values.tolist()


def test_savetxt_keeps_every_bit(tmp_path):
    values = np.column_stack([np.arange(5), np.random.default_rng(0).normal(size=5)])
    np.savetxt(tmp_path / "table.txt", values, header="x y")
    np.testing.assert_array_equal(as_array(tmp_path / "table.txt", 2, "table"), values)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1,2,3\n4,5,6\n", [[1, 2, 3], [4, 5, 6]]),
        ("0,1\n0.5,0.5\n1,0\n", [[0, 1], [0.5, 0.5], [1, 0]]),
        ("0,1\n", [[0, 1]]),
        ("0,0.3\n1,0\n", [[0, 0.3], [1, 0]]),
        ("x,y\n0,0\n1,1\n2,4\n", [[0, 0], [1, 1], [2, 4]]),
        ("id\n1\n2\n3\n", [[1], [2], [3]]),
        ("mean loss\n0.5\n0.25\n", [[0.5], [0.25]]),
        (",0,1\n0,0,1\n1,1,0\n2,2,2\n", [[0, 1], [1, 0], [2, 2]]),
    ],
)
def test_data_that_resembles_labels_is_kept(read, text, expected):
    assert read(text) == expected


def test_a_vector_of_integers_may_begin_with_zero(tmp_path):
    (tmp_path / "b.csv").write_text("0\n0\n1\n")
    assert as_array(tmp_path / "b.csv", 1, "b").tolist() == [0, 0, 1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y\n1,2\n\n3,nan\n", "line 4, column 2 is 'nan'"),
        ("NaN,NA\n1,2\n", "line 1, column 1 is 'NaN'"),
        ("1,2\n1e999,2\n", "line 2, column 1 is .*, not a finite number"),
        (",0.5\n1,2\n", "line 1, column 1 is empty"),
        ("5,2\n,\n3,4\n", "line 2, column 1 is empty"),
        ('x\n0.5\n""\n0.25\n', "line 3, column 1 is empty"),
        ("x,y\n5,\n7,\n", "line 2, column 2 is empty"),
        ("5,2\n#N/A,2\n3,4\n", "line 2, column 1 is '#N/A'"),
        ("5,2\n#DIV/0!,2\n", "line 2, column 1 is '#DIV/0!'"),
        ("10%,2\n20%,2\n", "line 1, column 1 is '10%'"),
        ("5,2\n3,4,5\n", "line 2 has 3 cells, but line 1 has 2"),
        ("Losses\n5,2\n", "decimal commas.*if it is a title"),
        ("x,y\nkg,m\n5,2\n", "could be more of the header.*header=2"),
        ("x\n0,5\n1,25\n", "decimal commas"),
        ('"x"\n0,5\n1,25\n', "decimal commas"),
        ("The losses\n7 1 0\n3 2 2\n", "could be a header or a title"),
        ("0,5\n0,25\n", "one number with a decimal comma, or two integers"),
        ("x,y\n", "no numbers follow"),
        ("# nothing\n", "no numbers"),
        ("x,y\n1,2\n".encode("utf-16"), "not UTF-8"),
        ("0,1,2\n3,4,5\n", "could be a header or data"),
        ("0,1\n0.5,0.25\n", "could be a header or data"),
        (",0,1\n1,0,0\n1,1,0\n", "could be a header or data"),
        ("0,1\n1,0\n", "could be a header or data"),
        ("0,0.5,0.75\n1,0.25,0.5\n", "could be an index or data"),
        ("0,0.5\n1,0.25\n2,0.5\n", "could be an index or data"),
        ("t,y\n1,0.5\n2,0.25\n3,0.5\n", "could be an index or data"),
        ("0.5,oops,2\n1,2,3\n", "could be a header or data"),
        ("name,x,y\nred,,\nblue,1,2\n", "line 2"),
        ("red,,2\nblue,1,2\n", "line 1, column 2 is empty"),
        ("date,x\n2024-01-01,\n2024-01-02,1\n", "line 2, column 2 is empty"),
        ("x,y\n1,5 kg\n2,7 kg\n", "line 2, column 2 is '5 kg'"),
        ("x,y\n1,yes\n1,no\n0,no\n", "line 2, column 2 is 'yes'"),
        ("x,y\n1,2,3\n4,5,6\n", "the header on line 1 has 2"),
        (",a,b,All\nu,1,2,3\nv,2,2,4\n", "'All' could be totals or data"),
        ("%%MatrixMarket matrix coordinate real general\n2 2 1\n1 1 0.5\n", "Matrix Market"),
        ("1,234\t5\n7\t8\n", "decimals or thousands"),
        ("0,5;1.234\n7;8\n", "may mark thousands"),
    ],
)
def test_bad_and_ambiguous_tables_are_refused(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


RATINGS = [[4, 1, 5], [2, 2, 3], [5, 4, 1], [1, 3, 3], [3, 5, 2]]
STARS = "".join(",".join(map(str, row)) + "\n" for row in RATINGS)
IDS = [101, 205, 207, 340, 512]
BESIDE_IDS = [[first, *row] for first, row in zip(IDS, RATINGS, strict=True)]
DOUBTFUL = {
    "ids above decimals": ("12,47,318\n" + TEXT, "header", CLEAN, [[12, 47, 318], *CLEAN]),
    "ids above integers": ("3,6,11\n" + STARS, "header", RATINGS, [[3, 6, 11], *RATINGS]),
    "ids from 1": ("1,2,3\n" + STARS * 2, "header", RATINGS * 2, [[1, 2, 3], *RATINGS * 2]),
    "ids above a few rows": ("1,2,3\n" + STARS, "header", RATINGS, [[1, 2, 3], *RATINGS]),
    "0,1,2 beside text": ("0,1,2,note\n" + TEXT.replace("\n", ",ok\n"), "header", CLEAN, [[0, 1, 2], *CLEAN]),
    "ids below a title": ("Ratings,,\n12,47,318\n" + STARS, "header", RATINGS, [[12, 47, 318], *RATINGS]),
    "an arm": ("arm,1,0\nleg,0,1\near,1,1\n", "header", [[0, 1], [1, 1]], [[1, 0], [0, 1], [1, 1]]),
    "ids beside ratings": (with_first_column(*IDS, text=STARS), "index", RATINGS, BESIDE_IDS),
    "customers": ("customer,a,b,c\n" + with_first_column(*IDS, text=STARS), "index", RATINGS, BESIDE_IDS),
    "bare sums": (STARS + "15,15,14\n", "totals", RATINGS, [*RATINGS, [15, 15, 14]]),
    "bare means": (STARS + "3,3,2.8\n", "totals", RATINGS, [*RATINGS, [3, 3, 2.8]]),
    "a firm named Total": (with_first_column("Shell", "BP", "Total"), "totals", CLEAN[:2], CLEAN),
}


@pytest.mark.parametrize("case", DOUBTFUL)
def test_a_close_call_is_asked_and_either_answer_is_followed(read, case):
    text, option, if_true, if_false = DOUBTFUL[case]
    with pytest.raises(InputError, match=f"could be .* or data.*{option}=True.*{option} = true.*to false"):
        read(text)
    assert read(text, **{option: True}) == if_true
    assert read(text, **{option: False}) == if_false


def test_ids_of_the_same_size_as_the_data_stand_out_by_their_order(read):
    clicks = np.random.default_rng(0).integers(0, 100, (40, 8))
    frame = pd.DataFrame(clicks, columns=[3, 7, 12, 31, 40, 58, 66, 90])
    with pytest.raises(InputError, match="could be a header or data"):
        read(frame.to_csv(index=False))
    assert read(frame.to_csv(index=False, header=False)) == clicks.tolist()


def test_columns_are_chosen_by_name_or_without_a_header_by_number(read):
    assert read("12,47,318\n" + TEXT, header=True, columns=[318, 12]) == [[z, x] for x, _, z in CLEAN]
    assert read("x,y,z\n" + TEXT, index=["x", "z"]) == read(TEXT, columns=[2]) == [[-0.25], [0], [0.75]]
    assert read("step,x\n5,1\n7,2\n", index=False) == [[5, 1], [7, 2]]
    with pytest.raises(InputError, match="unknown column 'prise'; did you mean 'price'"):
        read("price,y,z\n" + TEXT, columns=["prise"])


def test_a_header_of_several_lines_is_given_by_its_last(read):
    assert read("# note\nx,y,z\n,,kg\n" + STARS, header=3) == RATINGS
    ratings = pd.DataFrame(RATINGS, pd.Index(IDS, name="userId"), pd.Index([12, 47, 318], name="movieId"))
    text = pd.concat({"rating": ratings}, axis=1).to_csv()
    with pytest.raises(InputError, match="header=2"):
        read(text)
    with pytest.raises(InputError, match="header=3"):
        read(text, header=2)
    assert read(text, header=3) == RATINGS


PLAIN = {
    "identity and ones": np.vstack([np.eye(4), np.ones(4)]),
    "cube and centre": [*itertools.product([0, 1], repeat=3), [0.5] * 3],
    "grid": list(itertools.product([1, 2, 3], repeat=3)),
    "constant": [[0.25, 0.75]] * 20,
    "coins": np.random.default_rng(0).integers(0, 2, (100, 5)),
    "integers": np.random.default_rng(0).integers(-9, 10, (30, 4)),
    "counting": np.arange(1, 19).reshape(6, 3),
    "scaled axes": np.diag([100, 10, 1]),
}


@pytest.mark.parametrize("style", [{}, {"fmt": "%g"}, {"fmt": "%g", "delimiter": ","}])
@pytest.mark.parametrize("name", PLAIN)
def test_plain_numbers_are_read_without_a_question(tmp_path, name, style):
    np.savetxt(tmp_path / "table.txt", PLAIN[name], **style)
    np.testing.assert_array_equal(as_array(tmp_path / "table.txt", 2, "table"), PLAIN[name])


def test_pandas_dummies_are_ones_and_zeros(read):
    assert read(pd.get_dummies(["a", "b", "a"]).to_csv(index=False)) == [[1, 0], [0, 1], [1, 0]]


@pytest.mark.parametrize("shape", [(4, 1500), (1500, 4)])
def test_wide_and_long_tables_with_labels(read, shape):
    values = np.random.default_rng(0).uniform(size=shape)
    frame = pd.DataFrame(values, pd.date_range("2020", periods=len(values)).astype(str)).add_prefix("a")
    frame.loc["Total"] = frame.sum()
    assert read(frame.to_csv()) == values.tolist()
    with pytest.raises(InputError, match=f"line {len(values) + 3} has {shape[1] + 2} cells"):
        read(frame.to_csv() + "1," * (shape[1] + 1) + "1\n")
    with pytest.raises(InputError, match="line 2, column 1 is '2020-01-01'"):
        read(frame.rename_axis("day").to_csv(), columns=["day", "a0"])


def test_long_files_are_checked_to_the_end(read):
    rows = "7;3\n" * 45_000
    assert read(rows + "0,5;1\n")[-2:] == [[7, 3], [0.5, 1]]
    with pytest.raises(InputError, match="line 45001, column 2 is empty"):
        read(rows + "5;\n")
