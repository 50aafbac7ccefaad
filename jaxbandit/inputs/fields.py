"""The types of a component's fields."""

from typing import Annotated, Any

import numpy as np
import pydantic

from jaxbandit.errors import InputError
from jaxbandit.inputs.arrays import Floats, as_array
from jaxbandit.inputs.component import component
from jaxbandit.inputs.messages import unknown

__all__ = [
    "Count",
    "Floats",
    "Matrix",
    "Natural",
    "NonNegative",
    "Positive",
    "Probability",
    "Seed",
    "Vector",
    "as_array",
    "component",
    "words",
]


def _array_field(ndim: int) -> pydantic.PlainValidator:
    return pydantic.PlainValidator(lambda value, info: as_array(value, ndim, info.field_name or "array"))


def _plain_number(value: Any) -> Any:
    """Unwrap NumPy and JAX scalars, and refuse booleans, which Python would take for 0 and 1."""
    if getattr(value, "shape", None) == ():
        value = np.asarray(value).item()
    if isinstance(value, bool):
        raise InputError(f"expected a number, not {value}")
    return value


def words(*choices: str) -> pydantic.BeforeValidator:
    """For a field that takes one of these words or a file: any other bare word is a misspelling."""

    def check(value: Any) -> Any:
        if isinstance(value, str) and value.isalpha() and value not in choices:
            raise InputError(unknown("choice", value, choices))
        return value

    return pydantic.BeforeValidator(check)


_NUMBER = pydantic.BeforeValidator(_plain_number)

Vector = Annotated[Floats, _array_field(1)]
Matrix = Annotated[Floats, _array_field(2)]
Count = Annotated[int, pydantic.Field(ge=1, lt=2**63), _NUMBER]
Natural = Annotated[int, pydantic.Field(ge=0, lt=2**63), _NUMBER]
Seed = Natural
NonNegative = Annotated[float, pydantic.Field(ge=0, allow_inf_nan=False), _NUMBER]
Positive = Annotated[float, pydantic.Field(gt=0, allow_inf_nan=False), _NUMBER]
Probability = Annotated[float, pydantic.Field(ge=0, le=1, allow_inf_nan=False), _NUMBER]
