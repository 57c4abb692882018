#!/usr/bin/env python3
"""Times every verb on a usual input and on one ten times as large, and prints a Markdown table.

    wide.py [PART...]       only the rows whose names hold one of these

It draws its own inputs. Run it after `cargo build --release --bins --examples`.
"""

import functools
import json
import random
import string
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from timing import SEQDET, Command, header, row, timed

TASKS = ["spts", "npts", "spts-rect", "spts-bezier", "hts", "voc-point"]
Case = Callable[[int], Command]


def word() -> str:
    return "".join(random.choices(string.ascii_uppercase, k=random.randint(3, 9)))


class Inputs:
    """Files of any size, each made once."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.scenes = functools.cache(self.draw)

    def out(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.directory))

    def draw(self, count: int, width: int = 640, height: int = 480) -> Path:
        out = self.out()
        timed([SEQDET, "synth", "--out", out, "--count", count, "--width", width, "--height", height, "--seed", 4])
        return out

    def image(self, times: int) -> Path:
        """Of so many megapixels, with as many times the words."""
        return self.scenes(1, round(1155 * times**0.5), round(866 * times**0.5)) / "images/000000.png"

    def labels(self, images: int, words: int) -> Path:
        """Made-up words in rows, which also serve as predictions."""
        out = self.out()
        with (out / "labels.jsonl").open("w") as file:
            for index in range(images):
                (out / f"{index}.png").symlink_to(self.image(1))
                corners = [(at % 100 * 11, at // 100 * 8) for at in range(words)]
                instances = [{"text": word(), "rect": [x, y, x + 10, y + 6], "score": 0.9} for x, y in corners]
                print(json.dumps({"image": f"{index}.png", "instances": instances}), file=file)
        return out / "labels.jsonl"

    def lexicon(self, words: int) -> Path:
        path = self.out() / "lexicon.txt"
        path.write_text("\n".join(word() for _ in range(words)))
        return path


def cases(inputs: Inputs) -> dict[str, Case]:
    def reading(*flags: object) -> Case:
        return lambda times: [SEQDET, "run", inputs.image(times), *flags]

    def scoring(images: int, words: int, *flags: object) -> Command:
        labels = inputs.labels(images, words)
        return [SEQDET, "eval", "--data", labels, "--predictions", labels, *flags]

    def comparing(times: int) -> Command:
        flags: Command = ["--val", inputs.scenes(4 * times), "--out", inputs.out(), "--no-train"]
        return [SEQDET, "compare", "--tasks", "spts,spts-rect", *flags]

    return {f"`run --task {task}`, 1 megapixel": reading("--task", task) for task in TASKS} | {
        "`run --draw`, 1 megapixel": lambda times: reading("--draw", inputs.out())(times),
        "The library (`examples/read.rs`), 1 megapixel": lambda times: [
            SEQDET.parent / "examples/read",
            inputs.image(times),
        ],
        "`run`, 500 images of 160x120": lambda times: [SEQDET, "run", inputs.scenes(500 * times, 160, 120)],
        "`eval --predictions`, 1,000 images of 10 words": lambda times: scoring(1000 * times, 10),
        "`eval --predictions`, 10 images of 1,000 words": lambda times: scoring(10, 1000 * times),
        "The same for `spts-rect`": lambda times: scoring(10, 1000 * times, "--task", "spts-rect"),
        "The same for `npts`": lambda times: scoring(10, 1000 * times, "--task", "npts"),
        "The same for `hts`": lambda times: scoring(10, 1000 * times, "--task", "hts"),
        "`eval --report`, 100 images": lambda times: scoring(100 * times, 10, "--report", inputs.out() / "a.html"),
        "`eval --lexicon`, 1,000 words against 90,000": lambda times: scoring(
            100 * times, 10, "--lexicon", inputs.lexicon(90_000)
        ),
        "`inspect`, 1,000 images of 10 words": lambda times: [SEQDET, "inspect", inputs.labels(1000 * times, 10)],
        "`inspect`, 10 images of 1,000 words": lambda times: [SEQDET, "inspect", inputs.labels(10, 1000 * times)],
        "`compare --no-train`, 2 tasks on 4 images": comparing,
    }


def main() -> None:
    random.seed(0)
    header("Usual input", "Seconds", "At ten times", "Growth", "Peak MB")
    with tempfile.TemporaryDirectory() as directory:
        for name, case in cases(Inputs(Path(directory))).items():
            if any(part in name for part in sys.argv[1:] or [""]):
                usual, large = timed(case(1)), timed(case(10))
                growth, memory = large.seconds / usual.seconds, f"{usual.megabytes:.0f}, {large.megabytes:.0f}"
                row(name, f"{usual.seconds:.2f}", f"{large.seconds:.2f}", f"{growth:.1f}x", memory)


if __name__ == "__main__":
    main()
