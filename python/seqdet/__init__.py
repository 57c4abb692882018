"""Reads text and finds objects in photographs and documents.

>>> import seqdet
>>> print(seqdet.Detector("spts").detect("examples/sign.jpg").text)
"""

from ._detector import Detector
from ._errors import ArgumentError, DeviceError, FileError, InputError, MissingFileError, ModelError, SeqdetError
from ._inputs import ImageInput
from ._native import __version__
from ._results import Character, Instance, Page, ReadingOrder, draw, format_text
from ._training import TrainingResult, evaluate, train

__all__ = [
    "ArgumentError",
    "Character",
    "Detector",
    "DeviceError",
    "FileError",
    "ImageInput",
    "InputError",
    "Instance",
    "MissingFileError",
    "ModelError",
    "Page",
    "ReadingOrder",
    "SeqdetError",
    "TrainingResult",
    "__version__",
    "draw",
    "evaluate",
    "format_text",
    "train",
]
