"""A small study, and ways to look at its folder."""

import numpy as np
import xarray as xr
from typer.testing import CliRunner

import jaxbandit as jb
from jaxbandit.cli import app
from tests.helpers import simulate

ARMS, COINS = jb.Arms(3), jb.Bernoulli(losses=[0.2, 0.5, 0.6])
BLOCK = 704  # of 4096 runs


def study(policies=None, runs=4096, **options):
    return simulate(policies or jb.Exp3(), ARMS, COINS, 200, runs, **options)


def assert_same(first, second):
    xr.testing.assert_identical(first.data, second.data)


def invoke(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def mirrored_svd(matrix, *arguments, svd=np.linalg.svd, **options):
    """Another CPU's LAPACK is free to choose these signs, and with them a policy's frame."""
    found = svd(matrix, *arguments, **options)
    return found._replace(U=-found.U, Vh=-found.Vh) if isinstance(found, tuple) else found
