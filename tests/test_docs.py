"""The examples in the manual and in docstrings run as written."""

import doctest
import importlib
import re
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest

from jaxbandit.study.spec import read_spec

ROOT = Path(__file__).parents[1]
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.M | re.S)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
MODULES = [path for path in sorted(ROOT.glob("jaxbandit/**/*.py")) if ">>>" in path.read_text("utf-8")]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_runs_and_its_links_lead_somewhere(page, tmp_path, monkeypatch):
    text = page.read_text("utf-8")
    monkeypatch.chdir(tmp_path)
    exec("\n".join(EXAMPLE.findall(text)), {"__name__": "__main__"})
    plt.close("all")
    targets = re.findall(r"\]\((?!http)([^)#]+)", EXAMPLE.sub("", text))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("path", MODULES, ids=lambda path: path.stem)
def test_docstring_examples(path):
    module = importlib.import_module(".".join(path.relative_to(ROOT).with_suffix("").parts))
    assert doctest.testmod(module).failed == 0


def test_quickstart_spec_is_the_reference_instance():
    experiment = read_spec(ROOT / "experiments/quickstart.toml")
    bounds = [cell.tuned.bound(np.array([10_000])).item() for cell in experiment.grid.distinct_cells]
    assert bounds == pytest.approx([1154, 4275, 4275], abs=1)
    assert experiment.runs == 2048
