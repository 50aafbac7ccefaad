"""One frozen dataclass as both a constructor and the schema of a spec table."""

import functools
from typing import Any, TypeVar, dataclass_transform

import pydantic

from jaxbandit.errors import InputError
from jaxbandit.inputs.messages import explain

T = TypeVar("T")


@dataclass_transform(frozen_default=True, eq_default=False)
def component(cls: type[T]) -> type[T]:
    """Make a policy, action set or adversary a frozen dataclass that validates its fields.

    A bad argument raises an `InputError` of one line that names the class and the field.
    """
    config = pydantic.ConfigDict(arbitrary_types_allowed=True, extra="forbid")
    built: Any = pydantic.dataclasses.dataclass(cls, frozen=True, eq=False, config=config)
    validate = built.__init__

    @functools.wraps(validate)
    def initialise(self: T, /, *args: Any, **kwargs: Any) -> None:
        try:
            return validate(self, *args, **kwargs)
        except pydantic.ValidationError as error:
            first = error.errors()[0]
            if first["loc"]:
                mistake = InputError(f"{type(self).__name__}: {explain(built, error)}")
            else:  # `__post_init__` raised it, in its own words
                mistake = first["ctx"]["error"]
        # Not in the `except` block: Dask pickles an error's context too, and pydantic's cannot be pickled.
        raise mistake

    built.__init__ = initialise
    return built
