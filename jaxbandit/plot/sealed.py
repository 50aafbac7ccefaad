"""Figures whose file the user did not name. Each holds a digest of its pixels, which marks it as ours."""

import contextlib
import hashlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

from PIL import Image, PngImagePlugin

from jaxbandit.errors import InputError
from jaxbandit.results.storage import replacing

_SEAL = "jaxbandit"


@contextlib.contextmanager
def sealed(path: Path) -> Iterator[Path]:
    """Yield a path to draw a PNG at. It becomes `path`, unless that is another's file or has been edited."""
    if path.exists() and not _is_sealed(path):
        raise InputError(f"{path} is already there, and may be yours; name the figure's file with --out")
    with tempfile.TemporaryDirectory() as folder:
        yield (drawn := Path(folder, "figure.png"))
        with Image.open(drawn) as image, replacing(path) as scratch:
            (text := PngImagePlugin.PngInfo()).add_text(_SEAL, _digest(image))
            image.save(scratch, pnginfo=text, dpi=image.info["dpi"])


def _is_sealed(path: Path) -> bool:
    with contextlib.suppress(OSError), Image.open(path) as image:
        return image.info.get(_SEAL) == _digest(image)
    return False


def _digest(image: Image.Image) -> str:
    return hashlib.sha256(image.tobytes()).hexdigest()
