#!/usr/bin/env python3
"""Draws codes in letter tiles, with a click on each code: a domain to try fine-tuning on. Needs Pillow 10.1.

tiles.py OUT [--count N] [--seed N] [--anywhere]
"""

import argparse
import csv
import random
from pathlib import Path

from PIL import Image, ImageDraw, ImageFilter, ImageFont

WIDTH, HEIGHT = 320, 180
SUPERSAMPLING = 4
# Each letter's score is printed in the corner of its tile, and is not part of the text.
SCORES = {"A": 1, "B": 3, "D": 2, "E": 1, "F": 4, "G": 2, "H": 4, "K": 5, "M": 3, "P": 3, "R": 1, "T": 1, "X": 8}
Colour = tuple[int, int, int]
Click = tuple[float, float, str]
BOARD_COLOURS: list[Colour] = [(30, 100, 70), (120, 80, 50), (150, 40, 45), (110, 125, 150)]
# The background and the foreground of a tile.
TILE_COLOURS: list[tuple[Colour, Colour]] = [((240, 220, 175), (40, 30, 20)), ((30, 30, 35), (235, 235, 225))]


def draw_tile(letter: str, side: int, rng: random.Random) -> Image.Image:
    """Returns a slightly rotated RGBA tile of `side` pixels."""
    background, foreground = rng.choice(TILE_COLOURS)
    tile = Image.new("RGBA", (side, side))
    draw = ImageDraw.Draw(tile)
    draw.rounded_rectangle((0, 0, side - 1, side - 1), 0.12 * side, background)
    draw.text((0.42 * side, 0.46 * side), letter, foreground, ImageFont.load_default(0.75 * side), "mm")
    draw.text((0.82 * side, 0.76 * side), str(SCORES[letter]), foreground, ImageFont.load_default(0.4 * side), "mm")
    return tile.rotate(rng.uniform(-12, 12), Image.Resampling.BILINEAR, expand=True)


def draw_board(rng: random.Random, click_rng: random.Random | None) -> tuple[Image.Image, list[Click]]:
    """Returns rows of codes, and a click on each: at its centre, or anywhere on it if `click_rng` is given."""
    image = Image.new("RGB", (SUPERSAMPLING * WIDTH, SUPERSAMPLING * HEIGHT), rng.choice(BOARD_COLOURS))
    side = rng.uniform(22, 32)
    pitch = 1.15 * side
    clicks = []
    for row in range(int((HEIGHT - 8) / (1.6 * side))):
        left, y = rng.uniform(4, 40), 4 + (row + 0.5) * 1.6 * side
        while left + (length := rng.randint(2, 5)) * pitch < WIDTH:
            text = "".join(rng.choices(list(SCORES), k=length))
            for index, letter in enumerate(text):
                tile = draw_tile(letter, round(SUPERSAMPLING * side), rng)
                x = left + (index + 0.5) * pitch
                corner = (round(SUPERSAMPLING * x - tile.width / 2), round(SUPERSAMPLING * y - tile.height / 2))
                image.paste(tile, corner, tile)
            along, down = (click_rng.uniform(0.1, 0.9), click_rng.uniform(-0.25, 0.25)) if click_rng else (0.5, 0.0)
            clicks.append((left + along * length * pitch, y + down * side, text))
            left += (length + rng.uniform(1.0, 1.6)) * pitch
    return image.reduce(SUPERSAMPLING).filter(ImageFilter.GaussianBlur(rng.uniform(0.0, 0.7))), clicks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("out", type=Path, help="a directory that does not exist yet")
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--anywhere", action="store_true", help="click anywhere in a code, not on its centre")
    args = parser.parse_args()
    if args.out.exists():
        parser.error(f"{args.out} exists already")
    args.out.mkdir(parents=True)
    rng = random.Random(args.seed)
    click_rng = random.Random(args.seed) if args.anywhere else None
    with (args.out / "clicks.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["image", "x", "y", "text"])
        for name in (f"{index:04}.jpg" for index in range(args.count)):
            image, clicks = draw_board(rng, click_rng)
            image.save(args.out / name, quality=85)
            writer.writerows((name, round(x, 1), round(y, 1), text) for x, y, text in clicks)


if __name__ == "__main__":
    main()
