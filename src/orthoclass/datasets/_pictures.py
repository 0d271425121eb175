"""From a picture of any size and mode to an array of one shape."""

from pathlib import Path
from typing import IO, TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from PIL.Image import Image


def read_picture(file: Path | IO[bytes], shape: tuple[int, ...]) -> NDArray[np.uint8]:
    """Read an image file, upright as its camera recorded, and fit it to the shape."""
    from PIL import Image, ImageOps

    with Image.open(file) as picture:
        return fitted(ImageOps.exif_transpose(picture), shape)


def fitted(picture: "Image", shape: tuple[int, ...]) -> NDArray[np.uint8]:
    """Resize the largest central part that has the right proportions, in colour or in grey."""
    from PIL import Image, ImageOps

    if picture.mode.startswith("I"):  # 16 bits of grey, which Pillow would clip and not scale
        picture = Image.fromarray((np.asarray(picture) >> 8).clip(0, 255).astype(np.uint8))
    elif picture.mode == "P":  # Pillow warns if a palette loses its transparency in one step
        picture = picture.convert("RGBA")
    picture = picture.convert("RGB" if shape[2:] == (3,) else "L")
    resized = ImageOps.fit(picture, (shape[1], shape[0]), Image.Resampling.BILINEAR)
    return np.asarray(resized).reshape(shape)
