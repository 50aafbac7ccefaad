"""The specs in this folder, at their full size or a quick one."""

import tomllib
from pathlib import Path

from jaxbandit.study.experiment import Experiment
from jaxbandit.study.spec import read_spec

QUICK_RUNS, QUICK_HORIZON = 8, 400


def experiment(name: str, quick: bool) -> Experiment:
    """The quick size has a few short runs, at two values of each swept parameter."""
    path = Path(__file__).with_name(f"{name}.toml")
    if not quick:
        return read_spec(path)
    spec = tomllib.loads(path.read_text("utf-8"))
    sweep = {
        name: values[:2] if isinstance(values, list) else values["geomspace"][:2]
        for name, values in spec.get("sweep", {}).items()
    }
    sweep |= {"horizon": [QUICK_HORIZON // 2, QUICK_HORIZON]} if "horizon" in sweep else {}
    smaller = {"runs": QUICK_RUNS, "horizon": QUICK_HORIZON, "instances": 2, "sweep": sweep}
    return read_spec(path, **{key: value for key, value in smaller.items() if key in spec})
