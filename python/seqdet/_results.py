"""Instances and pages, which cross to and from the native module as lines of JSON Lines."""

import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal, TypeAlias

from PIL import Image

from . import _native
from ._inputs import ImageInput, convert_input

Point: TypeAlias = tuple[float, float]
ReadingOrder: TypeAlias = Literal["auto", "rows", "columns"]


@dataclass(frozen=True)
class Character:
    """A character and its four corners, clockwise from the top left as it is read."""

    text: str
    quad: tuple[Point, ...]


@dataclass(frozen=True, kw_only=True)
class Instance:
    """A word or an object. Coordinates are pixels of the upright image. Fields are those of seqdet's JSON Lines."""

    text: str | None = None
    label: str | None = None
    point: Point | None = None
    score: float | None = None
    rect: tuple[float, float, float, float] | None = None
    polygon: tuple[Point, ...] = ()
    bezier: tuple[Point, ...] | None = None
    chars: tuple[Character, ...] = ()
    line: int | None = None
    paragraph: int | None = None

    def __repr__(self) -> str:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        shown = (f"{name}={value!r}" for name, value in values.items() if name != "chars" and value not in (None, ()))
        return f"Instance({', '.join(shown)})"


class Page(list[Instance]):
    """The instances in one image, or on one page of a document."""

    path: Path | None
    """The file, unless the input was in memory."""
    number: int | None
    """The page number, from 1. A single image has none."""
    size: tuple[int, int]
    """The width and height that the coordinates refer to."""

    @property
    def text(self) -> str:
        """The words in reading order."""
        return format_text(self)

    @property
    def counts(self) -> Counter[str]:
        """How many instances have each `label`. An absent class has the count 0."""
        return Counter(instance.label for instance in self if instance.label is not None)


def format_text(instances: Iterable[Instance], reading_order: ReadingOrder | None = None) -> str:
    """The words in reading order, as `seqdet run --format text` prints them."""
    return _native.format_text(encode_instances(instances), reading_order)


def draw(image: ImageInput, instances: Iterable[Instance]) -> Image.Image:
    """A copy of `image` with `instances` drawn. If they are a `Page` of a document, that page is drawn on."""
    page_number = instances.number if isinstance(instances, Page) else None
    size, pixels = _native.draw(convert_input(image), page_number, encode_instances(instances))
    return Image.frombytes("RGB", size, pixels)


def encode_instances(instances: Iterable[Instance]) -> str:
    return json.dumps(list(instances), default=vars)


def decode_page(line: str) -> Page:
    record = json.loads(line)
    page = Page(Instance(**decode_fields(instance)) for instance in record["instances"])
    page.path = None if record["image"] == "<memory>" else Path(record["image"])
    page.number = record.get("page")
    page.size = (record["width"], record["height"])
    return page


def decode_fields(instance: dict[str, Any]) -> dict[str, Any]:
    """Replaces JSON's lists by tuples, and characters by `Character`."""
    for name in instance.keys() & {"point", "rect"}:
        instance[name] = tuple(instance[name])
    for name in instance.keys() & {"polygon", "bezier"}:
        instance[name] = tuple(map(tuple, instance[name]))
    characters = instance.get("chars", ())
    instance["chars"] = tuple(Character(char["text"], tuple(map(tuple, char["quad"]))) for char in characters)
    return instance
