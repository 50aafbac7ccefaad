"""Action sets: validation, span and affine hull, and the best fixed action."""

from jaxbandit.actions.affine import Affine
from jaxbandit.actions.arms import Arms
from jaxbandit.actions.base import ActionSet
from jaxbandit.actions.body import Body
from jaxbandit.actions.box import Box
from jaxbandit.actions.combinatorial import CubeVertices, Paths, Subsets
from jaxbandit.actions.convex import ConvexBody, LpBall
from jaxbandit.actions.ellipsoid import Ball, Ellipsoid
from jaxbandit.actions.finite import Finite, FiniteSet
from jaxbandit.actions.hull import Hull
from jaxbandit.actions.polytope import Polytope
from jaxbandit.actions.simplex import Simplex
from jaxbandit.geometry.chart import Chart
from jaxbandit.geometry.shapes import Cube, Facets, Membership, UnitBall
from jaxbandit.geometry.span import Span

__all__ = [
    "ActionSet",
    "Affine",
    "Arms",
    "Ball",
    "Body",
    "Box",
    "Chart",
    "ConvexBody",
    "Cube",
    "CubeVertices",
    "Ellipsoid",
    "Facets",
    "Finite",
    "FiniteSet",
    "Hull",
    "LpBall",
    "Membership",
    "Paths",
    "Polytope",
    "Simplex",
    "Span",
    "Subsets",
    "UnitBall",
]
