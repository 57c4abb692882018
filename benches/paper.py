#!/usr/bin/env python3
"""Checks the paper's model on a device against PyTorch, and times both programs there.

    paper.py                  on an NVIDIA GPU
    paper.py --device cpu     the same without one

It runs the binary that `--seqdet` names. Run it with a Python that has torch, torchvision and Pillow.
The status is 1 if a check fails.
"""

import argparse
import json
import math
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import torch
from timing import EXACT, ROOT, SEQDET, Command, Timing, fastest, header, marginal, row, timed

REFERENCE = ROOT / "benches/reference/spts_torch.py"
SHAPES = [(1333, 1000), (1000, 1180)]
TOLERANCE = 1e-4
INSTANCES, SEGMENT = 20, 27


def multiply_adds(width: int, height: int) -> tuple[float, float]:
    """Of the direct algorithm on one image: in the frozen first layers, and in the rest."""
    area, cells, tokens = width * height / 224**2, math.ceil(width / 32) * math.ceil(height / 32), INSTANCES * SEGMENT
    encoder = cells * (2048 * 256 + 6 * (14 * 256**2 + 2 * 256 * cells))
    decoder = tokens * (256 * (512 + 1100) + 6 * (14 * 256**2 + 256 * (2 * cells + tokens)))
    return 0.79e9 * area, 3.3e9 * area + encoder + decoder


def product_rate(device: str) -> float:
    """The best GFLOP/s of PyTorch's product of large matrices."""
    square, best = torch.rand(2048, 2048, device=device), math.inf
    for _ in range(8):
        start_time = time.perf_counter()
        (square @ square)[0, 0].item()
        best = min(best, time.perf_counter() - start_time)
    return 2e-9 * 2048**3 / best


class Bench:
    """The two programs, and the files that both work on."""

    def __init__(self, directory: Path, device: str = "cpu", binary: Path = SEQDET) -> None:
        self.directory, self.device, self.binary = directory, device, binary
        self.torch_device = "cuda" if device == "cuda" else "cpu"
        self.checkpoint, self.model = directory / "seeded.pth", directory / "seeded.safetensors"
        self.images = [directory / f"{width}x{height}/images/000000.png" for width, height in SHAPES]
        for path, (width, height) in zip(self.images, SHAPES):
            timed([binary, "synth", "--count", 1, "--width", width, "--height", height, "--out", path.parent.parent])

    def list_devices(self) -> list[str]:
        """The names of the device that are timed."""
        return [self.device] if self.device == "cpu" else [self.device, f"{self.device}-half"]

    def torch(self, verb: str, *rest: object) -> Command:
        return [sys.executable, REFERENCE, verb, self.checkpoint, *rest, "--device", self.torch_device]

    def read(self, images: list[Path], device: str) -> Command:
        flags: Command = ["--model", self.model, "--format", "jsonl", "--min-score", 0, "--device", device]
        return [self.binary, "run", *flags, *images]

    def load(self, seed: int, instances: int) -> None:
        timed(self.torch("checkpoint", "--seed", seed))
        self.model.unlink(missing_ok=True)
        timed([self.binary, "import", self.checkpoint, "--out", self.model, "--instances", instances])

    def against_torch(self, seed: int) -> Iterator[tuple[str, str]]:
        """Points, texts and scores of seeded weights."""
        self.load(seed, 5)
        for image, (width, height) in zip(self.images, SHAPES):
            # On the CPU, since PyTorch's convolutions on a GPU round to fewer bits.
            oracle = [*self.torch("run", image, "--instances", 5), "--device", "cpu"]
            expected = [word for word in json.loads(timed(oracle).output)["instances"] if word["text"]]
            exact_device = "cpu-exact" if self.device == "cpu" else self.device
            found = json.loads(timed([*EXACT, *self.read([image], exact_device)]).output)["instances"]
            pairs = list(zip(found, sorted(expected, key=lambda word: -word["score"])))
            gap = max((abs(ours["score"] - theirs["score"]) for ours, theirs in pairs), default=math.inf)
            alike = all(a["text"] == b["text"] and math.dist(a["point"], b["point"]) < 0.1 for a, b in pairs)
            result = "same" if alike and len(found) == len(expected) and gap < TOLERANCE else "FAILED"
            yield f"Seed {seed} at {width}x{height} against PyTorch", f"{result}, scores within {gap:.0e}"

    def build_training(self, recipe: dict[str, object], init: Path, device: str) -> Command:
        """Its last argument is the run's directory."""
        out = Path(tempfile.mkdtemp(dir=self.directory))
        overhead = {"checkpoint_minutes": 60, "validation": {"times": 1, "pictures": 1}}
        (out / "recipe.yaml").write_text(json.dumps(recipe | overhead))
        flags: Command = ["--config", out / "recipe.yaml", "--init", init, "--device", device]
        return [self.binary, "train", "--task", "spts", *flags, "--out", out]

    def train(self, steps: int) -> Command:
        """In mixed precision on a GPU, as PyTorch's step is."""
        # Noise fills each stream with as many instances as PyTorch is given.
        flat = {"layout": "flat", "instances": INSTANCES, "noise": True, "dropout": 0, "size": 64, "longest": 64}
        recipe = {"architecture": flat, "steps": steps, "batch": 2, "crop": 640, "optimiser": {"method": "adamw"}}
        return self.build_training(recipe, self.model, self.list_devices()[-1])

    def torch_reading(self, *flags: object) -> Timing:
        """Its last repetition, by its own clock."""
        timing = timed(self.torch("run", self.images[0], "--instances", INSTANCES, *flags))
        timing.seconds = sum(json.loads(timing.output)["seconds"].values())
        return timing

    def marginal(self, repeated: Callable[[int], Command], times: int, start: int) -> Timing:
        """The times of one more repetition, once a GPU's kernels are compiled."""
        if self.device != "cpu":
            timed(repeated(start + times))
        return marginal(repeated, times, start)

    def print_times(self, repeat: int) -> None:
        self.load(0, INSTANCES)
        rate, image = product_rate(self.torch_device), self.images[0]
        header("The paper's model", "seqdet, s", "PyTorch", "Ratio", "Peak MB", f"GFLOP/s, beside {rate:.0f}")

        def compare(name: str, ours: Timing, theirs: Timing, work: float) -> None:
            ratio, memory = theirs.seconds / ours.seconds, f"{ours.megabytes:.0f} against {theirs.megabytes:.0f}"
            rates = f"{2e-9 * work / ours.seconds:.0f} against {2e-9 * work / theirs.seconds:.0f}"
            row(name, f"{ours.seconds:.3f}", f"{theirs.seconds:.3f}", f"{ratio:.2f}x", memory, rates)

        (alone,), cached = fastest([self.read([image], self.device)], 3), self.torch_reading("--repeat", 3)
        work = sum(multiply_adds(*SHAPES[0]))
        compare("Reading one image, with seqdet's start-up", alone, cached, work)
        for device in self.list_devices():
            ours = self.marginal(lambda times, on=device: self.read([image] * times, on), repeat, 2)  # type: ignore[misc]
            compare(f"One more image of a directory, on {device}", ours, cached, work)
        compare("One image, against `--no-cache`", alone, self.torch_reading("--no-cache"), work)

        ours, (frozen, learned) = self.marginal(self.train, repeat, 1), multiply_adds(640, 640)
        theirs = timed(self.torch("step", "--short", 640, "--instances", INSTANCES, "--repeat", repeat))
        theirs.seconds = json.loads(theirs.output)["seconds_per_step"]
        compare("A training step on 2x640x640", ours, theirs, 2 * (frozen + 3 * learned))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--device", choices=["cuda", "wgpu", "cpu"], default="cuda")
    parser.add_argument("--seqdet", type=Path, default=SEQDET)
    parser.add_argument("--seeds", type=int, choices=range(10), default=3, metavar="N")
    parser.add_argument("--repeat", type=int, choices=range(1, 1000), default=10, metavar="N")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        bench = Bench(Path(directory), args.device, args.seqdet.resolve())
        checks = [check for seed in range(args.seeds) for check in bench.against_torch(seed)]
        header("Check", f"seqdet on {args.device}")
        for check in checks:
            row(*check)
        bench.print_times(args.repeat)
    return int(any("FAILED" in result for _, result in checks))


if __name__ == "__main__":
    sys.exit(main())
