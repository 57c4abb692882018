#!/usr/bin/env python3
"""Checks both layouts on a GPU against the CPU, and times them beside PyTorch.

    gpu.py --seqdet BINARY                 on an NVIDIA GPU, with a binary that was built with `--features cuda`
    gpu.py --seqdet BINARY --only checks   or `anchored` or `flat`, for the times of one layout

Run it with a Python that has torch, torchvision, safetensors and Pillow. The status is 1 if a check fails.
"""

import argparse
import json
import math
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import torch
from paper import Bench
from safetensors import safe_open
from timing import EXACT, ROOT, SEQDET, Command, header, row, timed

sys.path.append(str(ROOT / "scripts/gpu"))
from network import CROP_SIDE, ROW_COUNT, ROW_WIDTH, Network, load_weights
from optimizer import Optimizer

TEXT_MODEL = ROOT / "tasks/models/text.safetensors"
FLAT = {"layout": "flat", "instances": 4, "dropout": 0, "size": 64, "longest": 64}
# The levels of the pyramid of a crop. The first is 1.6 times its size, rounded up to the backbone's stride.
LEVEL_SIDES = [32 * math.ceil(1.6 * CROP_SIDE / 32), *(CROP_SIDE >> level for level in range(3))]
# The images that seqdet encodes together on a GPU.
IMAGE_BATCH_SIZE = 8
# Orthogonalisation amplifies the errors of a gradient's small singular values.
MUON_TOLERANCE = 0.2


@dataclass
class Mode:
    """A precision of the device, and how far its results may be from those of the CPU."""

    name: str
    device: str
    prefix: Command
    score_tolerance: float
    gradient_tolerance: float


def list_modes(device: str) -> list[Mode]:
    if device == "cpu":
        return [Mode("cpu", "cpu", [], 0.02, 0.01)]
    exact = Mode(f"{device}, f32", device, EXACT, 0.005, 0.01)
    half = Mode(f"{device}-half", f"{device}-half", [], 0.05, 0.25)
    return [exact, Mode("cuda, TF32", device, [], 0.05, 0.1), half] if device == "cuda" else [exact, half]


REFERENCE_MODE = Mode("cpu-exact", "cpu-exact", [], 0, 0)


def build_reading(bench: Bench, device: str, images: list[Path]) -> Command:
    flags: Command = ["--task", "spts", "--model", TEXT_MODEL, "--format", "jsonl", "--device", device]
    return [bench.binary, "run", *flags, *images]


def read_words(bench: Bench, mode: Mode) -> dict[tuple[int, str], float]:
    """The score of each word of the fixtures, by its image's index and its text."""
    images = sorted((ROOT / "tests/fixtures/reading").glob("*.png"))
    lines = timed([*mode.prefix, *build_reading(bench, mode.device, images)]).output.splitlines()
    records = enumerate(json.loads(line)["instances"] for line in lines)
    return {(index, word["text"]): word["score"] for index, words in records for word in words}


def train_one_step(bench: Bench, mode: Mode, recipe: dict[str, object], init: Path) -> dict[str, torch.Tensor]:
    """The tensors of the checkpoint."""
    command = bench.build_training(recipe | {"steps": 1}, init, mode.device)
    timed([*mode.prefix, *command])
    return load_weights(Path(str(command[-1])) / "checkpoint.safetensors")


def compute_gradient(bench: Bench, mode: Mode, recipe: dict[str, object], init: Path) -> torch.Tensor:
    """The first step's gradient, which is AdamW's first moment."""
    weights = train_one_step(bench, mode, recipe | {"optimiser": {"method": "adamw"}}, init)
    return torch.cat([weights[name].flatten() for name in sorted(weights) if name.endswith(".sum")])


def compute_muon_update(bench: Bench, mode: Mode, recipe: dict[str, object]) -> torch.Tensor:
    """The change that the first step makes to the text model's filters."""
    before = load_weights(TEXT_MODEL)
    after = train_one_step(bench, mode, recipe | {"optimiser": {"method": "muon", "warm_up": 0}}, TEXT_MODEL)
    return torch.cat([(after[name] - before[name]).flatten() for name in before if name.endswith(".conv.weight")])


def compare_tensors(actual: torch.Tensor, expected: torch.Tensor, tolerance: float) -> str:
    error = float((actual - expected).norm() / expected.norm())
    return f"{'same' if error < tolerance else 'FAILED'}: relative error {error:.0e}"


def run_checks(bench: Bench) -> Iterator[tuple[str, str]]:
    modes = list_modes(bench.device)
    expected_words = read_words(bench, REFERENCE_MODE)
    for mode in modes:
        words = read_words(bench, mode)
        gaps = [abs(score - expected_words[key]) for key, score in words.items() if key in expected_words]
        # Rounding may move a word across the threshold, or change a close vote.
        is_same = len(gaps) >= 0.97 * len(words | expected_words) and sum(gaps) < mode.score_tolerance * len(gaps)
        details = f"{len(gaps)} of {len(expected_words)} words, scores within {max(gaps, default=math.inf):.0e}"
        yield f"Anchored words, {mode.name}", f"{'same' if is_same else 'FAILED'}: {details}"
    bench.load(0, 4)
    recipes: list[tuple[str, dict[str, object], Path]] = [
        ("Anchored", {"batch": 4, "crop": 128}, TEXT_MODEL),
        ("Flat", {"architecture": FLAT, "batch": 2, "crop": 128}, bench.model),
    ]
    for layout, recipe, init in recipes:
        expected = compute_gradient(bench, REFERENCE_MODE, recipe, init)
        for mode in modes:
            actual = compute_gradient(bench, mode, recipe, init)
            yield f"{layout} gradient, {mode.name}", compare_tensors(actual, expected, mode.gradient_tolerance)
    # The products of Muon are `f32` in every mode.
    expected, actual = (compute_muon_update(bench, mode, recipes[0][1]) for mode in (REFERENCE_MODE, modes[0]))
    yield f"Muon's update, {modes[0].name}", compare_tensors(actual, expected, MUON_TOLERANCE)
    yield from bench.against_torch(0)


def time_torch(function: Callable[[], None], device: str, count: int) -> float:
    """The mean seconds of `count` calls of `function`, once it is warm."""
    for call_count in (min(count, 3), count):
        start_time = time.perf_counter()
        for _ in range(call_count):
            function()
        if device == "cuda":
            torch.cuda.synchronize()
    return (time.perf_counter() - start_time) / count


def print_anchored_times(bench: Bench, count: int, batch_size: int) -> None:
    """PyTorch has no decoding pipeline, so reading is compared up to the heatmaps."""
    device = bench.torch_device
    torch.backends.cudnn.benchmark = True
    with safe_open(TEXT_MODEL, "pt") as file:
        network = Network(json.loads(file.metadata()["seqdet.card"]), load_weights(TEXT_MODEL), device)
    autocast = torch.autocast("cuda", torch.bfloat16, enabled=device == "cuda")
    levels = [torch.randint(256, (IMAGE_BATCH_SIZE, side, side, 3), dtype=torch.uint8) for side in LEVEL_SIDES]
    crops = torch.randint(256, (batch_size, CROP_SIDE, CROP_SIDE, 3), dtype=torch.uint8)
    shapes = [(batch_size, network.grid_side**2, 4), (batch_size, ROW_COUNT, ROW_WIDTH)]
    targets = [torch.zeros(shape, device=device) for shape in shapes]
    optimizer = Optimizer(network, {"learning_rate": 0.0})

    def encode_levels() -> None:
        with torch.no_grad(), autocast:
            for images in levels:
                network.encode(network.compute_maps(images.to(device))[0])[1].cpu()

    def take_step() -> None:
        with autocast:
            output = network.compute_loss(crops.to(device), *targets)
        for value in optimizer.parameters:
            value.grad = None
        output.loss.backward()
        optimizer.apply_gradients()
        output.metrics.cpu()

    encoding = time_torch(encode_levels, device, count) / IMAGE_BATCH_SIZE
    training = time_torch(take_step, device, count)
    scenes = bench.directory / "scenes"
    timed([bench.binary, "synth", "--count", 16, "--width", CROP_SIDE, "--height", CROP_SIDE, "--out", scenes])
    images = sorted((scenes / "images").iterdir())

    def compare(name: str, repeated: Callable[[int], Command], work_count: int, torch_seconds: float | None) -> None:
        seconds = bench.marginal(repeated, count, 1).seconds / work_count
        others = (
            ["", ""] if torch_seconds is None else [f"{1e3 * torch_seconds:.2f}", f"{torch_seconds / seconds:.2f}x"]
        )
        row(name, f"{1e3 * seconds:.2f}", *others)

    def compare_device(name: str) -> None:
        def read(times: int) -> Command:
            return build_reading(bench, name, images * times)

        def train(steps: int) -> Command:
            return bench.build_training({"steps": steps, "batch": batch_size, "crop": CROP_SIDE}, TEXT_MODEL, name)

        no_streams = ["--set", "inference.min_peak_score=1"]
        compare(f"The pyramid of an image, on {name}", lambda times: [*read(times), *no_streams], len(images), encoding)
        compare(f"The words of an image, on {name}", read, len(images), None)
        compare(f"A training step on {batch_size} crops, on {name}", train, 1, training)

    header(f"The text model at {CROP_SIDE}x{CROP_SIDE}", "seqdet, ms", "PyTorch", "Ratio")
    for name in bench.list_devices():
        compare_device(name)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seqdet", type=Path, default=SEQDET)
    parser.add_argument("--device", choices=["cuda", "wgpu", "cpu"], default="cuda")
    parser.add_argument("--only", choices=["checks", "anchored", "flat"])
    parser.add_argument("--repeat", type=int, choices=range(1, 1000), default=60, metavar="N")
    parser.add_argument("--batch", type=int, choices=range(1, 1025), default=64, metavar="N", help="of anchored crops")
    args = parser.parse_args()
    has_failed = False
    with tempfile.TemporaryDirectory() as directory:
        bench = Bench(Path(directory), args.device, args.seqdet.resolve())
        if args.only in (None, "checks"):
            header("Check", "Result")
            for name, result in run_checks(bench):
                row(name, result)
                has_failed |= "FAILED" in result
        if args.only in (None, "anchored"):
            print_anchored_times(bench, args.repeat, args.batch)
        if args.only in (None, "flat"):
            bench.print_times(args.repeat)
    return int(has_failed)


if __name__ == "__main__":
    sys.exit(main())
