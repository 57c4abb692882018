#!/usr/bin/env python3
"""Draws trays of seeds, and writes a click on each to clicks.csv. docs/counting.md trains on them. Needs Pillow."""

import argparse
import csv
import math
import random
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from PIL import Image, ImageChops, ImageDraw, ImageFilter

Point = tuple[float, float]
Color = tuple[int, ...]


@dataclass(frozen=True)
class Species:
    """A class of seed. Its length and width are fractions of --length."""

    name: str
    frequency: float
    length: float
    width: float
    color: Color


SPECIES = [Species("wheat", 0.8, 1.0, 0.48, (196, 156, 92)), Species("vetch", 0.2, 0.72, 0.6, (150, 112, 72))]
# The fraction of seeds that are dropped beside an earlier one, and so often touch it.
CLUMP_PROBABILITY = 0.35
# The standard deviation of a click from the seed's centre, as a fraction of --length.
CLICK_ERROR = 0.04
SUPERSAMPLING = 4


@dataclass(frozen=True)
class Seed:
    species: Species
    center: Point
    length: float
    width: float
    angle: float

    def list_axis_points(self) -> list[Point]:
        """The centres of three discs of the seed's width that approximate its outline."""
        offset = max(self.length - self.width, 0) / 2
        x, y = self.center
        return [(x + step * math.cos(self.angle), y + step * math.sin(self.angle)) for step in (-offset, 0, offset)]

    def overlaps(self, other: "Seed") -> bool:
        distance = min(math.dist(a, b) for a in self.list_axis_points() for b in other.list_axis_points())
        return distance < 0.45 * (self.width + other.width)


def sample_seeds(rng: random.Random, size: tuple[int, int], count: int, length: float) -> list[Seed]:
    """Up to `count` seeds that may touch but hardly overlap."""
    seeds: list[Seed] = []
    grid: defaultdict[tuple[int, int], list[Seed]] = defaultdict(list)
    for _ in range(50 * count):
        if len(seeds) == count:
            break
        x, y = rng.uniform(0, size[0]), rng.uniform(0, size[1])
        if seeds and rng.random() < CLUMP_PROBABILITY:
            x, y = (coordinate + rng.gauss(0, 0.8 * length) for coordinate in rng.choice(seeds).center)
        species = rng.choices(SPECIES, [each.frequency for each in SPECIES])[0]
        scale = length * rng.uniform(0.85, 1.15)
        width = scale * species.width * rng.uniform(0.9, 1.1)
        seed = Seed(species, (x, y), scale * species.length, width, rng.uniform(0, math.pi))
        column, row = int(x / length / 1.2), int(y / length / 1.2)
        neighbors = (other for dx in (-1, 0, 1) for dy in (-1, 0, 1) for other in grid[column + dx, row + dy])
        if 1 <= x < size[0] - 1 and 1 <= y < size[1] - 1 and not any(map(seed.overlaps, neighbors)):
            seeds.append(seed)
            grid[column, row].append(seed)
    return seeds


def draw_noise(rng: random.Random, size: tuple[int, int], period: int, minimum: int) -> Image.Image:
    """Smooth grey noise from `minimum` to 255 that varies over `period` pixels."""
    coarse_size = (size[0] // period + 2, size[1] // period + 2)
    coarse = Image.frombytes("L", coarse_size, rng.randbytes(coarse_size[0] * coarse_size[1]))
    coarse = coarse.point(lambda level: minimum + level * (255 - minimum) // 255)
    return coarse.resize(size, Image.Resampling.BICUBIC).convert("RGB")


def draw_seed(rng: random.Random, image: Image.Image, seed: Seed) -> None:
    """Pastes a shaded ellipse with its shadow."""
    side = math.ceil(1.5 * seed.length) + 2
    left, top = (round(coordinate - side / 2) for coordinate in seed.center)
    sprite = Image.new("RGBA", (side * SUPERSAMPLING,) * 2)
    cos, sin = math.cos(seed.angle), math.sin(seed.angle)

    def draw_ellipse(length: float, width: float, shift: float, color: Color) -> None:
        angles = (index * math.pi / 12 for index in range(24))
        outline = ((length / 2 * math.cos(angle), width / 2 * math.sin(angle)) for angle in angles)
        x, y = seed.center[0] - left + shift, seed.center[1] - top + shift
        points = [
            ((x + u * cos - v * sin) * SUPERSAMPLING, (y + u * sin + v * cos) * SUPERSAMPLING) for u, v in outline
        ]
        ImageDraw.Draw(sprite).polygon(points, fill=color)

    brightness = rng.uniform(0.8, 1.15)
    color = [level * brightness * rng.uniform(0.95, 1.05) for level in seed.species.color]
    draw_ellipse(seed.length, seed.width, 0.08 * seed.length, (0, 0, 0, 90))
    for fraction, gain in [(1.0, 0.7), (0.85, 0.88), (0.65, 1.0), (0.35, 1.1)]:
        shaded = tuple(min(round(level * gain), 255) for level in color)
        draw_ellipse(seed.length * fraction, seed.width * fraction, -0.05 * seed.length * (1 - fraction), shaded)
    if seed.species.name == "wheat" and rng.random() < 0.5:
        draw_ellipse(0.8 * seed.length, 0.1 * seed.width, 0, tuple(round(0.6 * level) for level in color))
    sprite = sprite.reduce(SUPERSAMPLING)
    image.paste(sprite, (left, top), sprite)


def draw_tray(rng: random.Random, size: tuple[int, int], seeds: list[Seed], length: float) -> Image.Image:
    """The seeds among chaff and dust, on a textured surface under uneven light."""
    level = rng.randint(70, 235)
    image = Image.new("RGB", size, tuple(level + rng.randint(-18, 18) for _ in range(3)))
    image = ImageChops.multiply(image, draw_noise(rng, size, max(round(length / 2), 2), 225))
    pen = ImageDraw.Draw(image)
    for _ in range(len(seeds)):
        x, y = rng.uniform(0, size[0]), rng.uniform(0, size[1])
        color = tuple(round(level * rng.uniform(0.9, 1.1)) for level in rng.choice(SPECIES).color)
        if rng.random() < 0.5:
            end = (x + rng.gauss(0, length), y + rng.gauss(0, length))
            pen.line([(x, y), end], fill=color, width=max(round(length / 12), 1))
        else:
            pen.circle((x, y), length * rng.uniform(0.04, 0.13), fill=color)
    for seed in seeds:
        draw_seed(rng, image, seed)
    image = ImageChops.multiply(image, draw_noise(rng, size, 900, 175))
    image = image.filter(ImageFilter.BoxBlur(length * rng.uniform(0.0, 0.03)))
    return ImageChops.multiply(image, draw_noise(rng, size, 2, 238))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output_directory", type=Path)
    parser.add_argument("--count", type=int, default=20, help="images")
    parser.add_argument("--seed", type=int, default=0, help="of the random numbers")
    parser.add_argument("--size", type=int, nargs=2, default=[2400, 1800], metavar=("WIDTH", "HEIGHT"))
    parser.add_argument("--objects", type=int, nargs=2, default=[200, 700], metavar=("MIN", "MAX"), help="an image")
    parser.add_argument("--length", type=float, default=25, help="of a wheat seed, in pixels")
    args = parser.parse_args()
    rng = random.Random(args.seed)
    size = (args.size[0], args.size[1])
    args.output_directory.mkdir(parents=True)
    with (args.output_directory / "clicks.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["image", "x", "y", "label"])
        for index in range(args.count):
            name = f"{index:04}.jpg"
            seeds = sample_seeds(rng, size, rng.randint(*args.objects), args.length)
            draw_tray(rng, size, seeds, args.length).save(args.output_directory / name, quality=90)
            for seed in seeds:
                click = (rng.gauss(coordinate, CLICK_ERROR * args.length) for coordinate in seed.center)
                x, y = (min(max(coordinate, 0), limit - 1) for coordinate, limit in zip(click, size, strict=True))
                writer.writerow([name, f"{x:.1f}", f"{y:.1f}", seed.species.name])


if __name__ == "__main__":
    main()
