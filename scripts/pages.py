#!/usr/bin/env python3
"""Typesets pages in one and two columns with Pillow, labelled in reading order, to test `hts` on.

pages.py OUT TEXT_FILE FONT... [--count N] [--seed N] [--size WIDTH HEIGHT]
"""

import argparse
import json
import random
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

# In thousandths of the page's width.
MARGIN = 70
FONT_SIZES = (15, 24)


def draw_page(
    words: list[str], font_file: Path, columns: int, page_size: list[int]
) -> tuple[Image.Image, list[dict[str, object]]]:
    """A page, and its words with their ink boxes."""
    page_width, page_height = page_size
    margin = MARGIN * page_width // 1000
    size = random.randint(*FONT_SIZES) * page_width // 1000
    font, leading = ImageFont.truetype(font_file, size), round(size * random.uniform(1.25, 1.5))
    image = Image.new("RGB", (page_width, page_height), "white")
    draw, gutter, at = ImageDraw.Draw(image), 2.5 * size, random.randrange(len(words) - 2000)
    width, line, paragraph = (page_width - 2 * margin - gutter * (columns - 1)) / columns, 0, 0
    labels: list[dict[str, object]] = []
    for column in range(columns):
        left, y = margin + column * (width + gutter), margin + size
        while y < page_height - margin - leading:
            x = left
            for word in words[at : at + random.randint(20, 70)]:
                if x + font.getlength(word) > left + width:
                    if y + leading > page_height - margin:
                        break
                    x, y, line = left, y + leading, line + 1
                draw.text((x, y), word, "black", font, anchor="ls")
                box = draw.textbbox((x, y), word, font, anchor="ls")
                labels.append({"text": word, "rect": box, "line": line, "paragraph": paragraph})
                x, at = x + font.getlength(word + " "), at + 1
            y, line, paragraph = y + leading + size, line + 1, paragraph + 1
    return image, labels


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("text", type=Path)
    parser.add_argument("fonts", type=Path, nargs="+")
    parser.add_argument("--count", type=int, default=30)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--size", type=int, nargs=2, default=[1000, 1300], help="A4 at 300 dpi is 2480 3508")
    args = parser.parse_args()
    (args.out / "images").mkdir(parents=True)
    random.seed(args.seed)
    words = [word for word in args.text.read_text().split() if len(word) < 25]
    with (args.out / "labels.jsonl").open("w") as file:
        for index in range(args.count):
            image, labels = draw_page(words, args.fonts[index % len(args.fonts)], 1 + index % 2, args.size)
            image.save(args.out / f"images/{index:02}.png")
            print(json.dumps({"image": f"images/{index:02}.png", "instances": labels}), file=file)


if __name__ == "__main__":
    main()
