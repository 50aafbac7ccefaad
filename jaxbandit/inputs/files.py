"""Where users' files are, and their contents as text or as NumPy's arrays."""

import contextlib
import contextvars
import gzip
import os
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jaxbandit.errors import InputError
from jaxbandit.inputs.limits import MAX_TEXT_BYTES, check_numbers

_FOLDER = contextvars.ContextVar("folder", default=Path())


@contextlib.contextmanager
def paths_relative_to(folder: Path) -> Iterator[None]:
    """Within the block, arrays given as relative paths are looked for in `folder`."""
    token = _FOLDER.set(folder)
    try:
        yield
    finally:
        _FOLDER.reset(token)


def base_folder() -> Path:
    return _FOLDER.get()


def located(path: str | os.PathLike[str]) -> Path:
    return base_folder() / os.path.expanduser(path)  # noqa: PTH111  # pathlib's raises on ~nobody


def read_text(path: Path) -> str:
    try:
        if (size := path.stat().st_size) > MAX_TEXT_BYTES:
            raise InputError(f"it has {size:,} bytes, and the limit for text is {MAX_TEXT_BYTES:,}")
        if path.suffix.lower() != ".gz":
            return path.read_text(encoding="utf-8-sig")
        with gzip.open(path, "rt", encoding="utf-8-sig") as file:
            text = file.read(MAX_TEXT_BYTES)
            if file.read(1):
                raise InputError(f"unpacked, it is over the limit for text of {MAX_TEXT_BYTES:,} bytes")
            return text
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"cannot be read: {getattr(error, 'strerror', None) or error}") from None
    except UnicodeDecodeError:
        raise InputError("not UTF-8 text; save it as UTF-8, which spreadsheets call 'CSV UTF-8'") from None


def read_numpy(path: Path, name: str | None) -> NDArray[Any]:
    """The array of a `.npy` file, or the one called `name` in a `.npz` file."""
    try:
        if path.suffix.lower() == ".npy":
            check_numbers(path.stat().st_size // 8, "a file of this size")
            # Mapping it checks the header's shape against the file's length, and allocates nothing.
            return np.lib.format.open_memmap(path, mode="r")
        with zipfile.ZipFile(path) as archive:
            members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
            if name is None and len(members) == 1:
                (name,) = members
            if name not in members:
                raise InputError(
                    f'it holds {", ".join(members) or "nothing"}. Say which: Table(..., array="NAME") '
                    'in Python, or {file = ..., array = "NAME"} in a spec'
                )
            check_numbers(members[name].file_size // 8, "an array of this size")
            with archive.open(members[name]) as file:
                return np.lib.format.read_array(file)
    except InputError:
        raise
    except (ValueError, OverflowError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"not a complete {path.suffix} file of numbers ({error})") from None
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from None
