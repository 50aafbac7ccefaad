import networkx as nx
import numpy as np
import pandas as pd
import pytest

import jaxbandit as jb

NAMED = [("Oslo", "Den Haag"), ("Den Haag", "Rome"), ("Oslo", "Rome")]
NUMBERED = [(0, 2), (2, 1), (0, 1)]
WRITERS = {
    "bare": lambda edges, path: pd.DataFrame(edges).to_csv(path, index=False, header=False),
    "indexed": lambda edges, path: pd.DataFrame(edges).to_csv(path),
    "header": lambda edges, path: pd.DataFrame(edges, columns=["From", "To"]).to_csv(
        path, sep=";", index=False
    ),
    "reversed": lambda edges, path: (
        pd.DataFrame(edges, columns=["source", "target"]).iloc[:, ::-1].to_csv(path)
    ),
    "titled": lambda edges, path: path.write_text(
        "Roads,,\n,,\n" + pd.DataFrame(edges, columns=["from", "to"]).assign(km=2.5).to_csv(index=False)
    ),
    "spaces": lambda edges, path: pd.DataFrame(edges).to_csv(path, sep=" ", index=False, header=False),
}


@pytest.mark.parametrize("edges", [NAMED, NUMBERED])
@pytest.mark.parametrize("writer", WRITERS)
def test_a_file_gives_the_edges_that_were_saved(tmp_path, edges, writer):
    WRITERS[writer](edges, tmp_path / "edges.csv")
    paths = jb.Paths(tmp_path / "edges.csv", *edges[-1])
    assert paths.edges == tuple(edges)
    assert paths.vertices.tolist() == [[1, 1, 0], [0, 0, 1]]


@pytest.mark.parametrize(("save", "name"), [(np.savetxt, "edges.txt"), (np.save, "edges.npy")])
def test_numpy_files(tmp_path, save, name):
    save(tmp_path / name, NUMBERED)
    assert jb.Paths(tmp_path / name, 0, 1).edges == tuple(NUMBERED)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("7,1,2\n8,2,3\n", "could be the nodes"),
        ("s,a,b\na,t,c\n", "could be the nodes"),
        ("Oslo,Bern\nBERN,Rome\nOslo,Rome\n", "two spellings"),
        ("s,a\n# note\n,t\na,t\n", "line 3 must name two nodes"),
        ("here,there\ns,t\n", "could be a header"),
        ("source,target\nsource,a\na,target\n", "could be a header or an edge"),
        ("1,t\n1,s\n", "did you mean '1'"),
    ],
)
def test_mistakes_are_named(tmp_path, text, message):
    (tmp_path / "edges.csv").write_text(text)
    with pytest.raises(jb.InputError, match=message):
        jb.Paths(tmp_path / "edges.csv", 1, "t")


@pytest.mark.parametrize("separator", ",\t ")
def test_pandas_default_header_is_never_taken_for_an_edge(tmp_path, separator):
    edges, path = [(0, 2), (2, 1), (1, 3), (2, 3)], tmp_path / "edges.csv"
    pd.DataFrame(edges).to_csv(path, index=False, sep=separator)
    with pytest.raises(jb.InputError, match=r"line 1 \(0, 1\) could be a header or an edge"):
        jb.Paths(path, 0, 3)
    assert jb.Paths(jb.Table(path, header=True), 0, 3).edges == tuple(edges)
    assert jb.Paths(jb.Table(path, header=False), 0, 3).edges == ((0, 1), *edges)
    pd.DataFrame(NAMED).to_csv(path, index=False, sep=separator)
    assert jb.Paths(path, "Oslo", "Rome").edges == tuple(NAMED)


def test_columns_say_which_are_the_nodes(tmp_path):
    (tmp_path / "roads.csv").write_text("road,a,b\n7,1,2\n8,2,3\n")
    assert jb.Paths(jb.Table(tmp_path / "roads.csv", columns=["b", "a"]), 3, 1).edges == ((2, 1), (3, 2))


def written(write):
    return lambda graph, path: write(graph, path) or path


GRAPHS = {
    "graph": lambda graph: graph,
    "edges": lambda graph: graph.edges,
    "edges with data": lambda graph: graph.edges(data=True),
    "edges with weights": lambda graph: graph.edges(data="weight"),
}
EXPORTS = {
    "list with data": lambda graph, path: list(graph.edges(data=True)),
    "DataFrame": lambda graph, path: nx.to_pandas_edgelist(graph),
    "write_edgelist": written(nx.write_edgelist),
    "with commas": written(lambda graph, path: nx.write_edgelist(graph, path, delimiter=",")),
    "write_weighted_edgelist": written(nx.write_weighted_edgelist),
}


def grid(kind, names):
    graph = kind(list(nx.grid_2d_graph(3, 3).edges))
    nx.set_edge_attributes(graph, 0.5, "weight")
    nx.set_edge_attributes(graph, "a, b", "note")
    nodes = sorted(graph)
    labels = {"tuples": nodes, "integers": range(9), "letters": "abcdefghi"}[names]
    return nx.relabel_nodes(graph, dict(zip(nodes, labels, strict=True))), labels[0], labels[8]


def assert_same_routes(paths, graph):
    routes = [{frozenset(paths.edges[at]) for at in np.flatnonzero(point)} for point in paths.vertices]
    expected = nx.all_simple_paths(graph, paths.source, paths.target)
    assert len(routes) == (6 if graph.is_directed() else 12)
    assert all(set(map(frozenset, nx.utils.pairwise(nodes))) in routes for nodes in expected)


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph])
@pytest.mark.parametrize("form", GRAPHS)
def test_a_networkx_graph_says_whether_it_is_directed(form, kind):
    graph, *ends = grid(kind, "tuples")
    assert_same_routes(jb.Paths(GRAPHS[form](graph), *ends), graph)
    with pytest.raises(jb.InputError, match=r"but the graph is (un)?directed"):
        jb.Paths(GRAPHS[form](graph), *ends, directed=not graph.is_directed())


@pytest.mark.parametrize("names", ["tuples", "integers", "letters"])
@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph])
@pytest.mark.parametrize("form", EXPORTS)
def test_what_networkx_exports_needs_its_direction(tmp_path, form, kind, names):
    graph, *ends = grid(kind, names)
    edges = EXPORTS[form](graph, tmp_path / "graph.txt")
    assert_same_routes(jb.Paths(edges, *ends, directed=graph.is_directed()), graph)
    with pytest.raises(jb.InputError, match="one-way or two-way"):
        jb.Paths(edges, *ends)


@pytest.mark.parametrize("edges", [[(0, 1), (1, 2), (0, 2)], [(0, 1), (1, 0), (1, 2), (0, 2), (2, 1)]])
def test_direction_is_not_asked_if_it_is_plain_or_makes_no_difference(tmp_path, edges):
    nx.write_edgelist(nx.DiGraph(edges), tmp_path / "graph.txt.gz")
    assert len(jb.Paths(tmp_path / "graph.txt.gz", 0, 2).vertices) == 2


def test_plain_pairs_of_an_undirected_graph_are_not_taken_as_one_way():
    graph = nx.florentine_families_graph()
    with pytest.raises(jb.InputError, match="one-way or two-way"):
        jb.Paths(list(graph.edges), "Medici", "Guadagni")
    routes = jb.Paths(list(graph.edges), "Medici", "Guadagni", directed=False).vertices
    assert len(routes) == len(list(nx.all_simple_paths(graph, "Medici", "Guadagni")))
