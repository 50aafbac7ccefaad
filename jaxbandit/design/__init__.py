"""The Kiefer-Wolfowitz design, its certificate, and the coordinates that it whitens."""

from jaxbandit.design.choose import given_design, optimal_design, uniform_design
from jaxbandit.design.covering import cover
from jaxbandit.design.measure import CubeDesign, Design
from jaxbandit.design.playing import carried_to, default_design

__all__ = [
    "CubeDesign",
    "Design",
    "carried_to",
    "cover",
    "default_design",
    "given_design",
    "optimal_design",
    "uniform_design",
]
