"""The one format of manifests, tiles and checkpoints: a line with a checksum, a line of JSON, raw arrays."""

import hashlib
import json
import math
import warnings
from typing import Any

import numpy as np

from jaxbandit.errors import InputError
from jaxbandit.results.storage import Place

FORMAT_VERSION = 1
_ARRAY = "$array"


class DamagedError(InputError):
    """A file does not match its checksum."""


def pack(tree: Any) -> bytes:
    """JSON data with NumPy arrays in it. An array that comes twice is stored once."""
    arrays: list[np.ndarray] = []
    places: dict[int, Any] = {}
    end = 0

    def place(value: Any) -> Any:
        nonlocal end
        if not isinstance(value, np.ndarray):
            return value.item() if isinstance(value, np.generic) else float(value)
        if id(value) not in places:
            places[id(value)] = {_ARRAY: [value.dtype.str, value.shape, end]}
            arrays.append(np.ascontiguousarray(value).reshape(-1).view(np.uint8))
            end += value.nbytes
        return places[id(value)]

    body: list[Any] = [f"jaxbandit {FORMAT_VERSION}\n{json.dumps(tree, default=place)}\n".encode(), *arrays]
    checksum = hashlib.sha256()
    for part in body:
        checksum.update(part)
    return b"".join([f"{checksum.hexdigest()} ".encode(), *body])


def unpack(content: bytes, place: Place) -> Any:
    if hashlib.sha256(memoryview(content)[65:]).hexdigest().encode() + b" " != content[:65]:
        raise DamagedError(f"{place} is damaged or truncated")
    first = content.index(b"\n") + 1
    if (version := content[65:first].split()[-1].decode()) != str(FORMAT_VERSION):
        raise InputError(
            f"{place} has format version {version}, and this jaxbandit reads version {FORMAT_VERSION}; "
            "upgrade jaxbandit"
        )
    second = content.index(b"\n", first) + 1

    def array(table: dict[str, Any]) -> Any:
        if table.keys() != {_ARRAY}:
            return table
        dtype, shape, offset = table[_ARRAY]
        # `frombuffer` refuses arrays of objects. The copy is aligned, and lets the file's bytes go.
        return np.frombuffer(content, dtype, math.prod(shape), second + offset).reshape(shape).copy()

    return json.loads(content[first:second], object_hook=array)


def read_if_sound(place: Place, content: bytes | None) -> Any:
    """What a file that can be made again holds, or None if it is missing or damaged."""
    try:
        return None if content is None else unpack(content, place)
    except DamagedError as error:
        warnings.warn(f"{error}, so it is passed over and its runs are played again", stacklevel=2)
        return None
