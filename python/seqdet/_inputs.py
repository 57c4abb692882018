"""Converting Python's kinds of image to the native module's."""

import os
import sys
from pathlib import Path
from typing import Protocol, TypeAlias, runtime_checkable

from PIL import Image, ImageOps


@runtime_checkable
class Array(Protocol):
    """What seqdet uses of a NumPy array."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> object: ...
    def tobytes(self) -> bytes: ...


FilePath: TypeAlias = str | os.PathLike[str]
ImageInput: TypeAlias = FilePath | bytes | bytearray | memoryview | Array | Image.Image
# A path, a file's bytes, or samples with their height, width and channel count.
NativeInput: TypeAlias = Path | bytes | tuple[bytes, tuple[int, int, int]]

SIXTEEN_BIT_MODE = "I;16L" if sys.byteorder == "little" else "I;16B"


def convert_input(image: ImageInput) -> NativeInput:
    if isinstance(image, str | os.PathLike):
        return Path(image)
    if isinstance(image, bytes | bytearray | memoryview):
        return bytes(image)
    if isinstance(image, Image.Image):
        return convert_pillow_image(image)
    if not isinstance(image, Array):
        raise TypeError(f"image must be a path, bytes, a NumPy array or a Pillow image, not {type(image).__name__}")
    if str(image.dtype) not in ("uint8", "uint16") or len(image.shape) not in (2, 3):
        raise TypeError(
            "an array must be uint8 or uint16, of shape (height, width) or (height, width, channels); "
            f"found {image.dtype} of shape {image.shape}"
        )
    height, width, channels = (*image.shape, 1)[:3]
    return image.tobytes(), (height, width, channels)


def convert_pillow_image(image: Image.Image) -> NativeInput:
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I"):
        image = image.convert("I").convert(SIXTEEN_BIT_MODE)
    else:
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    return image.tobytes(), (image.height, image.width, len(image.getbands()))
