import jax

from jaxbandit.kit.uniform import UniformInBall, UniformInCube


def test_classes_with_like_fields_never_share_a_compiled_program():
    assert jax.tree.structure(UniformInCube(3)) == jax.tree.structure(UniformInCube(3))
    assert jax.tree.structure(UniformInCube(3)) != jax.tree.structure(UniformInBall(3))
