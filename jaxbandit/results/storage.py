"""Files on a disk or at a URL, written atomically, and the result file: netCDF with a format version."""

import contextlib
import errno
import io
import os
import time
import uuid
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from jaxbandit.errors import InputError

FORMAT_VERSION = 1
VERSION_ATTRIBUTE = "jaxbandit_format"
OUTAGE_SECONDS = 120  # how long a store that does not answer is waited for
RETRY_SECONDS = 1
_MISSING = FileNotFoundError, NotADirectoryError


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` if the block succeeds, so no reader sees half a file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


@dataclass(frozen=True)
class Place:
    """A file or folder, at a path or an fsspec URL. Every failure is an `OSError` that names it."""

    url: str
    filesystem: Any
    path: str

    @classmethod
    def of(cls, given: "str | os.PathLike[str] | Place") -> "Place":
        import fsspec
        from fsspec.implementations.cached import CachingFileSystem

        if isinstance(given, Place):
            return given
        if not isinstance(given, str | os.PathLike) or not (url := os.fspath(given)):
            raise InputError(f"expected a path or a URL, not {given!r}")
        if "://" not in url:
            return cls(url, fsspec.filesystem("file"), Path(url).expanduser().absolute().as_posix())
        try:
            filesystem, path = fsspec.url_to_fs(url)
        except (ImportError, ValueError) as error:
            raise InputError(f"{url}: {error}. The extras `s3` and `gcs` add s3:// and gs://") from None
        if isinstance(filesystem, CachingFileSystem):
            raise InputError(
                f"{url}: a cache would hide what other jobs write; give the URL after `::` alone"
            )
        return cls(url, filesystem, path)

    def __str__(self) -> str:
        return self.url

    def __truediv__(self, name: str) -> "Place":
        return Place(f"{self.url.rstrip('/')}/{name}", self.filesystem, f"{self.path.rstrip('/')}/{name}")

    @property
    def is_local(self) -> bool:
        return "file" in np.atleast_1d(self.filesystem.protocol)

    def is_file(self) -> bool:
        # `isfile` would take an outage for a missing file.
        found = self._try("read", self.filesystem.info)
        return found is not None and found["type"] == "file"

    def names(self) -> list[str]:
        """What the folder holds now, in order, without the scratch files of unfinished writes."""
        listed = self._try("list", lambda path: self.filesystem.ls(path, detail=False)) or []
        paths = (path.rstrip("/") for path in listed)
        names = (path.rpartition("/")[2] for path in paths if path != self.path)
        return sorted(name for name in names if not name.startswith("."))

    def read(self) -> bytes | None:
        return self._try("read", self.filesystem.cat_file)

    def write(self, content: bytes) -> None:
        def attempt(path: str) -> None:
            if self.is_local:
                with replacing(Path(path)) as scratch:
                    scratch.write_bytes(content)
                return
            # Object stores have no folders, and show an object only once it is whole.
            if not self.filesystem.async_impl:
                self.filesystem.makedirs(path.rpartition("/")[0], exist_ok=True)
            self.filesystem.pipe_file(path, content)

        self._try("write", attempt, harmless=())

    def remove(self) -> None:
        self._try("remove", self.filesystem.rm_file)

    def _try(self, verb: str, action: Callable[[str], Any], harmless: Any = _MISSING) -> Any:
        """`action(path)`, or None after a `harmless` error. An outage of the network is waited out."""
        deadline = None
        while True:
            try:
                self.filesystem.invalidate_cache()  # other jobs write here too
                return action(self.path)
            except harmless:
                return None
            except Exception as error:  # each cloud's client has errors of its own
                message = f"cannot {verb} {self}: {getattr(error, 'strerror', None) or error}"
                is_late = deadline is not None and time.monotonic() > deadline
                if is_late or not self.filesystem.async_impl or _is_refusal(error):
                    raise OSError(message) from error
            if deadline is None:
                deadline = time.monotonic() + OUTAGE_SECONDS
                warnings.warn(f"{message}. Trying again for {OUTAGE_SECONDS} s", stacklevel=2)
            time.sleep(RETRY_SECONDS)


def _is_refusal(error: Exception) -> bool:
    """Whether a store's error is one that waiting does not mend."""
    return (
        isinstance(error, PermissionError | FileNotFoundError | NotImplementedError | TypeError | ValueError)
        or getattr(error, "errno", None) == errno.EINVAL
        or "credentials" in str(error).lower()
    )


def as_netcdf(data: xr.Dataset) -> bytes:
    # Checksums make HDF5 refuse damaged numbers instead of returning them.
    checked = [name for name, array in data.data_vars.items() if array.dtype.kind == "f" and array.ndim]
    # In memory first, because HDF5 can neither reach a URL nor recover from a full disk.
    buffer: Any = io.BytesIO()
    # `to_netcdf` would ask a Dask client, if there is one, for a lock that cannot name a buffer.
    with xr.backends.H5NetCDFStore.open(buffer, mode="w", lock=False) as store:
        data.dump_to_store(store, encoding={name: {"fletcher32": True} for name in checked})
    return buffer.getvalue()


def read_dataset(path: Place) -> xr.Dataset:
    """The whole dataset, in memory, with the file closed again."""
    if not path.is_file():
        raise InputError(f"{path}: no such result file")
    # Given a path, HDF5 would lock the file, which some file systems cannot do.
    source: Any = io.BytesIO(path.read() or b"")
    try:
        data = xr.load_dataset(source, engine="h5netcdf", phony_dims="sort")
    except (OSError, ValueError, KeyError, RuntimeError) as error:
        raise InputError(f"{path} is damaged, truncated or not a jaxbandit result ({error})") from None
    version = data.attrs.get(VERSION_ATTRIBUTE)
    if version is None or "regret" not in data:
        raise InputError(f"{path} is a netCDF file, but not a jaxbandit result")
    if version != FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version}, and this jaxbandit reads version {FORMAT_VERSION}; "
            "upgrade jaxbandit"
        )
    # Counts come back as NumPy scalars, which `json` refuses.
    data.attrs.update(
        {key: value.item() for key, value in data.attrs.items() if isinstance(value, np.generic)}
    )
    return data.drop_encoding()
