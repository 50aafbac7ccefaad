"""Checks for mistakes that JAX lets pass in users' code, added to its jaxpr.

A failed check poisons the value that it concerns. Poison flows with the value, and is a fault only if it
reaches an output, so code may compute nonsense that `jnp.where` then discards.
"""

from jaxbandit.tracing.guards.interpreter import guarded, name_of_guarded

__all__ = ["guarded", "name_of_guarded"]
