"""Running a model on images and documents."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from . import _native
from ._errors import SeqdetError
from ._flags import format_flags
from ._inputs import FilePath, ImageInput, convert_input
from ._results import Page, ReadingOrder, decode_page


class Detector:
    """A model on a device. Threads may share it, and a pickle of it loads the model again.

    The arguments are the flags of `seqdet run`. `threads` is the number that each call uses; by default, one a core.
    """

    def __init__(
        self,
        task: str = "spts",
        *,
        model: FilePath | None = None,
        device: str = "auto",
        threads: int | None = None,
        min_score: float | None = None,
        max_instances: int | None = None,
        size: int | None = None,
        lexicon: FilePath | None = None,
        reading_order: ReadingOrder | None = None,
    ) -> None:
        self._options: dict[str, Any] = {
            "task": task,
            "model": model and Path(model).absolute(),
            "device": device,
            "threads": threads,
            "min_score": min_score,
            "max_instances": max_instances,
            "size": size,
            "lexicon": lexicon and Path(lexicon).absolute(),
            "reading_order": reading_order,
        }
        self._detector = _native.Detector(format_flags(self._options))

    def __reduce__(self) -> tuple[Callable[[], "Detector"], tuple[()]]:
        return partial(type(self), **self._options), ()

    def __repr__(self) -> str:
        options = (f"{name}={value!r}" for name, value in self._options.items() if value is not None)
        return f"Detector({', '.join(options)})"

    def detect(self, image: ImageInput) -> Page:
        """The instances in one image: a path, a file's bytes, an RGB or grey NumPy array, or a Pillow image."""
        return self.detect_batch([image])[0]

    def detect_batch(self, images: Iterable[ImageInput]) -> list[Page]:
        """One result for each of `images`, which are read in parallel."""
        inputs = list(map(convert_input, [images] if isinstance(images, str | bytes) else images))
        return list(read_results(self._detector.detect(inputs, None, True), None))

    def detect_pages(
        self,
        *sources: ImageInput,
        pages: str | Iterable[int] | None = None,
        on_error: Callable[[SeqdetError], object] | None = None,
    ) -> Iterator[Page]:
        """Streams a result for each page of `sources`: PDF and TIFF files, images, or directories of them.

        `pages` selects page numbers, as a list or as text such as "1-3,7". A page that cannot be read raises
        its error, unless `on_error` is given: then that is called with the error, and reading continues.
        """
        selection = pages if pages is None or isinstance(pages, str) else ",".join(map(str, pages))
        return read_results(self._detector.detect(list(map(convert_input, sources)), selection, False), on_error)


def read_results(results: _native.Results, on_error: Callable[[SeqdetError], object] | None) -> Iterator[Page]:
    try:
        while True:
            try:
                line = next(results)
            except StopIteration:
                return
            except SeqdetError as error:
                if on_error is None:
                    raise
                on_error(error)
            else:
                yield decode_page(line)
    finally:
        results.close()
