#!/usr/bin/env python3
"""Renders pages and codes with Pillow, and prints how much of them seqdet reads at its defaults.

The first table is word recall by cap height, density and image size. The second is the fraction of random codes
that are read exactly, by length. The images are kept in OUT, and made only if they are missing.
"""

import argparse
import json
import random
import string
from collections.abc import Callable, Sequence
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from PIL import Image, ImageDraw, ImageFont
from timing import SEQDET, header, row, timed

CAP_HEIGHTS = (6, 8, 11, 16, 28, 60)
IMAGE_SIZES = ((640, 480), (1920, 1200), (3840, 2160), (7000, 5000))
# A dense page is filled from a random row downwards, up to this many words.
MAX_WORD_COUNT = 600
SPARSE_WORD_COUNT = 60
CODE_ALPHABETS = (string.digits, string.digits + "abcdef", string.digits + string.ascii_uppercase)
CODE_LENGTHS = ((1, 4), (5, 12), (13, 24), (25, 40))
CODES_PER_PAGE = 15
PAGES_PER_LENGTH = 5

Label = dict[str, Any]
Page = tuple[Image.Image, list[Label]]


def load_font(path: Path, cap_height: float) -> ImageFont.FreeTypeFont:
    _, top, _, bottom = ImageFont.truetype(path, 1000).getbbox("H")
    return ImageFont.truetype(path, cap_height * 1000 / (bottom - top))


def draw_word(image: Image.Image, x: float, y: float, text: str, font: ImageFont.FreeTypeFont) -> Label:
    draw = ImageDraw.Draw(image)
    draw.text((x, y), text, "black", font, anchor="ls")
    return {"text": text, "rect": draw.textbbox((x, y), text, font, anchor="ls")}


def draw_dense_page(image: Image.Image, words: list[str], font: ImageFont.FreeTypeFont) -> list[Label]:
    line_height = round(1.35 * font.size)
    x, y = float(line_height), random.randint(2 * line_height, max(2 * line_height, image.height // 8))
    labels: list[Label] = []
    start = random.randrange(len(words) - MAX_WORD_COUNT)
    for word in words[start : start + MAX_WORD_COUNT]:
        if x + font.getlength(word) > min(image.width - line_height, 100 * font.size):
            x, y = line_height, y + line_height
        if y < image.height - line_height and font.getlength(word) < image.width - 2 * line_height:
            labels.append(draw_word(image, x, y, word, font))
            x += font.getlength(word + " ")
    return labels


def draw_sparse_page(image: Image.Image, words: list[str], font: ImageFont.FreeTypeFont) -> list[Label]:
    """Single words, each at a random position in its own cell of a grid."""
    cell_width = min(image.width, max(round(10 * font.size), image.width // 8))
    cell_height = max(round(2 * font.size), image.height // 10)
    cells = [(x, y) for x in range(image.width // cell_width) for y in range(image.height // cell_height)]
    fitting = [word for word in words if font.getlength(word) < 0.8 * cell_width]
    labels = []
    for column, line in random.sample(cells, min(len(cells), SPARSE_WORD_COUNT)):
        word = random.choice(fitting)
        x = column * cell_width + random.uniform(2, 0.9 * cell_width - font.getlength(word))
        y = line * cell_height + random.uniform(font.size, cell_height - 0.5 * font.size)
        labels.append(draw_word(image, x, y, word, font))
    return labels


def render_page(
    draw_page: Callable[..., list[Label]], size: tuple[int, int], words: list[str], fonts: list[Path], cap_height: int
) -> Page:
    image = Image.new("RGB", size, "white")
    return image, draw_page(image, words, load_font(random.choice(fonts), cap_height))


def render_codes(font_path: Path, lengths: tuple[int, int]) -> Page:
    font = load_font(font_path, random.randint(10, 24))
    line_height = round(1.6 * font.size)
    image = Image.new("RGB", (round(30 * font.size), line_height * (CODES_PER_PAGE + 1)), "white")
    labels = []
    for line in range(CODES_PER_PAGE):
        code = "".join(random.choices(random.choice(CODE_ALPHABETS), k=random.randint(*lengths)))
        labels.append(draw_word(image, font.size, line_height * (line + 1), code, font))
    return image, labels


def measure_recall(labels_path: Path, renders: Sequence[Callable[[], Page]], flags: list[str]) -> float:
    if not labels_path.exists():
        random.seed(labels_path.name)
        lines = []
        for index, render in enumerate(renders):
            image, labels = render()
            name = f"{labels_path.stem}-{index}.png"
            image.save(labels_path.with_name(name), compress_level=1)
            lines.append(json.dumps({"image": name, "instances": labels}) + "\n")
        labels_path.write_text("".join(lines))
    output = timed([SEQDET, "eval", "--data", labels_path, "--format", "json", *flags]).output
    return round(float(json.loads(output)["recall"]), 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags go to `seqdet eval`.")
    parser.add_argument("out", type=Path, metavar="OUT")
    parser.add_argument("--text", type=Path, required=True, help="prose to take the pages' words from")
    parser.add_argument("--fonts", type=Path, nargs="+", default=[], help="for the pages")
    parser.add_argument("--code-fonts", type=Path, nargs="+", default=[], help="fonts that tell 0 from O")
    args, flags = parser.parse_known_args()
    args.out.mkdir(parents=True, exist_ok=True)
    words = [word for word in args.text.read_text().split() if len(word) < 20]

    if args.fonts:
        header("Cap height", *(f"{width}×{height}: sparse, dense" for width, height in IMAGE_SIZES))
        for cap_height in CAP_HEIGHTS:
            cells = []
            for size in IMAGE_SIZES:
                recalls = []
                for density, draw_page in (("sparse", draw_sparse_page), ("dense", draw_dense_page)):
                    render = partial(render_page, draw_page, size, words, args.fonts, cap_height)
                    path = args.out / f"{density}-{cap_height}-{size[0]}.jsonl"
                    recalls.append(measure_recall(path, [render], flags))
                cells.append(", ".join(map(str, recalls)))
            row(cap_height, *cells)

    if args.code_fonts:
        header("Code length", "Read exactly")
        for lengths in CODE_LENGTHS:
            renders = [
                partial(render_codes, font, lengths) for font in islice(cycle(args.code_fonts), PAGES_PER_LENGTH)
            ]
            path = args.out / f"codes-{lengths[1]}.jsonl"
            row(f"{lengths[0]} to {lengths[1]}", measure_recall(path, renders, ["--case-sensitive", *flags]))


if __name__ == "__main__":
    main()
